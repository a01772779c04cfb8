"""Which sheet a study runs on: the user's, or that of a generated cohort."""

import importlib
from pathlib import Path

from tmjoa.cohort.table import write_csv
from tmjoa.errors import UserError
from tmjoa.imaging.modality import MODALITIES, PhantomGenerator
from tmjoa.params import Params, PhantomSettings
from tmjoa.store.code import hash_code
from tmjoa.store.files import empty_folder, read_json, write_json
from tmjoa.store.hashing import hash_values
from tmjoa.study.layout import SOURCE, Study


def point_to(study: Study, sheet: Path, scans: Path | None) -> None:
    places = {"sheet": sheet, "scans": scans}
    write_json(study.home / SOURCE, {k: v and str(v.absolute()) for k, v in places.items()})


def own_source(study: Study) -> tuple[Path, Path | None] | None:
    """The user's sheet, and the folder to search for scans if the sheet has no paths."""
    if not (study.home / SOURCE).exists():
        return None
    places = read_json(study.home / SOURCE)
    return Path(places["sheet"]), places["scans"] and Path(places["scans"])


def find_source(study: Study, params: Params) -> tuple[Path, Path | None]:
    own = own_source(study)
    if params.phantom and own:
        raise UserError(
            f"This study has both a sheet and a synthetic cohort. For the sheet, remove `phantom` "
            f"from params.yaml; for the synthetic cohort, delete {SOURCE.as_posix()}."
        )
    if params.phantom and (generator := MODALITIES[params.cohort.modality].phantom):
        folder = study.home / "data" / "phantom"
        return _generated_sheet(folder, generator, params.phantom), None
    if not own:
        raise UserError("This study has no sheet yet. Run: tmjoa init . --cohort SHEET")
    return own


def _generated_sheet(folder: Path, generator: PhantomGenerator, settings: PhantomSettings) -> Path:
    options = generator.options(settings)
    stamp, sheet = folder / hash_values(hash_code(generator.module), options), folder / "cohort.csv"
    if not (stamp.exists() and sheet.exists()):
        module = importlib.import_module(generator.module)
        rows = module.write_cohort(empty_folder(folder), **options)
        write_csv(sheet, list(rows[0]), [list(row.values()) for row in rows])
        stamp.touch()
    return sheet
