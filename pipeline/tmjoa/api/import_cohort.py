"""Writing a sheet for a public data set."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from tmjoa.errors import UserError

if TYPE_CHECKING:
    from tmjoa.cohort.importers.imported import Imported

KINDS = ("medmnist", "deep-blue", "tmj-od3d")


def import_cohort(
    kind: str,
    source: Path | str,
    folder: Path | str,
    finding: int | None = None,
    *,
    any_finding: bool = False,
) -> Imported:
    """Write a label sheet for a public data set, as `folder`/cohort.csv.

    Args:
        kind: "medmnist", "deep-blue" or "tmj-od3d".
        source: The downloaded file or folder.
        folder: Where to write the sheet.
        finding: For TMJ-OD3D, the number of the one finding to detect.
        any_finding: For TMJ-OD3D, count flattening or sclerosis alone as disease. The DC/TMD rule,
            which is the default, calls such a joint indeterminate.

    Example:
        >>> imported = tmjoa.import_cohort("medmnist", "breastmnist.npz", "breast")
        >>> tmjoa.init("study", imported.recipe, imported.sheet)
    """
    if kind not in KINDS:
        raise UserError(f"There is no importer {kind!r}. Choose one of: {', '.join(KINDS)}.")
    if (finding is not None or any_finding) and kind != "tmj-od3d":
        raise UserError("Only tmj-od3d has findings to choose from.")
    importer = importlib.import_module(f"tmjoa.cohort.importers.{kind.replace('-', '_')}")
    options = {"finding": finding, "any_finding": any_finding} if kind == "tmj-od3d" else {}
    imported: Imported = importer.import_cohort(Path(source), Path(folder), **options)
    return imported
