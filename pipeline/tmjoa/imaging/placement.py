"""What the user says about where a case lies in its scan."""

from dataclasses import dataclass, replace
from pathlib import Path

from tmjoa.errors import UserError
from tmjoa.imaging.volume import Point, Side

SIDES: tuple[Side, Side] = ("right", "left")


@dataclass(frozen=True)
class Placement:
    """From a row of the sheet, or from the command line. `side` is always the patient's.

    `mirrored`: the stored scan is a mirror image of the patient, so left looks like right.
    """

    side: Side | None = None
    centre_lps: Point | None = None  # in a 2D image: pixel column, pixel row, 0
    landmarks: Path | None = None
    mask: Path | None = None
    mirrored: bool = False
    frame: int | None = None  # counted from 1
    allow_gaps: bool = False  # interpolate slices that are missing through the joint

    def __post_init__(self) -> None:
        if self.side not in (None, *SIDES):
            raise UserError(f"The side must be 'left' or 'right', not {self.side!r}.")
        for name in ("landmarks", "mask"):
            if path := getattr(self, name):  # absolute, for workers that run in another folder
                object.__setattr__(self, name, Path(path).absolute())

    def each_joint(self) -> list[Placement]:
        """A placement that points to no joint in particular stands for both."""
        if self.side or self.centre_lps or self.frame:
            return [self]
        return [replace(self, side=side) for side in SIDES]


@dataclass(frozen=True)
class Missing:
    """A case that must not be scored. `reason` names the cause and the fix."""

    side: Side | None
    reason: str
