"""What a modality tells the rest of the program. Each is one module in `modalities/`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tmjoa.errors import UserError
from tmjoa.imaging.files import TOO_LITTLE_MEMORY
from tmjoa.imaging.placement import Missing, Placement
from tmjoa.imaging.prepared import Prepared
from tmjoa.imaging.volume import Volume
from tmjoa.params import PhantomSettings, ResampleSettings
from tmjoa.registry import Registry

# Is given a scan, its DICOM series if the user chose one, and the cases wanted from it.
Cut = Callable[[Path, str | None, Sequence[Placement], ResampleSettings], list[Prepared | Missing]]


@dataclass(frozen=True)
class PhantomGenerator:
    """Named rather than imported, so that its code is in no box's key."""

    module: str  # its `write_cohort(folder, **options)` returns the cells of a sheet
    options: Callable[[PhantomSettings], Mapping[str, object]]


@dataclass(frozen=True)
class Modality:
    """Every run reads this, so a modality's module imports its readers only when `cut` runs."""

    title: str  # of the study's report
    cut: Cut
    box_voxels: Callable[[ResampleSettings], int]
    method: Callable[[ResampleSettings], str]  # the sentence on `cut` in the report's Methods
    flat: bool = False  # a scan is a 2D image
    per_joint: bool = False  # a case is a joint, and so needs a side
    may_have_side: bool = False  # a case needs no side, but may be mirrored by one that it has
    merges_joints: bool = False  # a case is a visit, which is positive if either joint is
    may_show_text: bool = False  # a box may hold a printed name, so reports show it only if asked
    phantom: PhantomGenerator | None = None
    # A scan as uint8, to click a centre in. None if a case has no centre.
    whole: Callable[[Path, str | None, Placement], Volume] | None = None
    edges: str = ""  # of a 2D box: the patient's side at its left, right, top and bottom

    @property
    def unit(self) -> str:
        """What the report calls a case."""
        return "joint" if self.per_joint else "case"

    @property
    def uses_sides(self) -> bool:
        """Whether a wrong side would turn a scan the wrong way."""
        return self.per_joint or self.may_have_side

    def prepare(
        self,
        path: Path,
        series: str | None,
        placements: Sequence[Placement],
        settings: ResampleSettings,
    ) -> list[Prepared | Missing]:
        """One result per placement, or two if it stands for both joints of a head."""
        try:
            return self.cut(path, series, placements, settings)
        except UserError as error:
            return [Missing(placement.side, str(error)) for placement in placements]
        except MemoryError:
            return [Missing(each.side, f"{path}: {TOO_LITTLE_MEMORY}") for each in placements]


MODALITIES = Registry[Modality]("tmjoa.imaging.modalities", "MODALITY")
