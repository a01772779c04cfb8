"""What rebuilds a head's network. Bundles hold it, so it imports no torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HeadSpec:
    pool: str  # the head's name
    width: int  # of each slice's vector
    planes: int = 1
    hidden: int = 0
    dropout: float = 0
