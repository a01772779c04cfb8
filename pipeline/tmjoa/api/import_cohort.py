"""Writing a sheet for a public data set."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from tmjoa.errors import UserError

if TYPE_CHECKING:
    from tmjoa.cohort.importers.imported import Imported

KINDS = ("medmnist", "deep-blue", "tmj-od3d")


def import_cohort(
    kind: str, source: Path | str, folder: Path | str, finding: int | None = None
) -> "Imported":
    """Write `folder`/cohort.csv for the set at `source`. `finding` is TMJ-OD3D's target."""
    if kind not in KINDS:
        raise UserError(f"There is no importer {kind!r}. Choose one of: {', '.join(KINDS)}.")
    if finding is not None and kind != "tmj-od3d":
        raise UserError("Only tmj-od3d has findings to choose from.")
    importer = importlib.import_module(f"tmjoa.cohort.importers.{kind.replace('-', '_')}")
    options = {} if finding is None else {"finding": finding}
    imported: Imported = importer.import_cohort(Path(source), Path(folder), **options)
    return imported
