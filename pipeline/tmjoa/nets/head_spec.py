"""What rebuilds a head's network. Bundles hold it, so it imports no torch."""

from dataclasses import dataclass

# The feature that keeps each patch's token, and the shares of the blocks after which it is taken.
# Later blocks describe the whole image more than their own patch, and need not run for it.
PATCHES = "patches"
PATCH_DEPTHS = (0.25, 0.5, 0.75)


@dataclass(frozen=True)
class HeadSpec:
    pool: str  # the head's name
    width: int  # of each slice's vector, or of each patch's token
    planes: int = 1
    hidden: int = 0
    dropout: float = 0
