"""Which sheet a study runs on: the user's, or that of a generated cohort."""

import importlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tmjoa.cohort.table import write_csv
from tmjoa.errors import UserError
from tmjoa.imaging.modality import MODALITIES, PhantomGenerator
from tmjoa.params import Params, PhantomSettings
from tmjoa.store.code import hash_code
from tmjoa.store.files import empty_folder, from_json, read_json, write_json
from tmjoa.store.hashing import hash_values
from tmjoa.study.layout import SOURCE, Study
from tmjoa.study.site_cache import home_of_site_cache

PHANTOM_SHEET = Path("data/phantom/cohort.csv")


@dataclass(frozen=True)
class SheetSource:
    sheet: Path
    scans: Path | None = None  # the folder to search, if the sheet has no paths
    study: Path | None = None  # where the study lay when it was pointed at them


def point_to(study: Study, sheet: Path, scans: Path | None) -> None:
    # The study's own path is resolved, so these must be too, short of the sheet's own link.
    source = SheetSource(sheet.parent.resolve() / sheet.name, scans and scans.resolve(), study.home)
    write_json(study.home / SOURCE, source)


def own_source(study: Study) -> SheetSource | None:
    """The user's sheet. A study that was copied or moved along with it reads its own copy."""
    if not (study.home / SOURCE).exists():
        return None
    try:
        saved = from_json(SheetSource, read_json(study.home / SOURCE))
    except ValueError:
        raise UserError(
            f"{SOURCE.as_posix()} is damaged. Run: tmjoa init . --cohort SHEET"
        ) from None
    # Release 0.1.0 left the study's earlier place in DVC's settings alone.
    then = saved.study or home_of_site_cache(study) or study.home

    def nearby(path: Path) -> Path:
        with suppress(ValueError):  # on Windows, no relative path leads to another drive
            moved = Path(os.path.normpath(study.home / os.path.relpath(path, then)))
            if moved.exists():
                return moved
        return path

    return SheetSource(nearby(saved.sheet), saved.scans and nearby(saved.scans), study.home)


def settle_source(study: Study) -> None:
    """Record the sheet as it is found from where the study now lies."""
    if (source := own_source(study)) and source.sheet.exists():
        write_json(study.home / SOURCE, source)


def present_source(study: Study, params: Params) -> SheetSource | None:
    """The source as far as it exists; nothing is generated."""
    if not params.phantom:
        return own_source(study)
    sheet = study.home / PHANTOM_SHEET
    return SheetSource(sheet) if sheet.is_file() else None


def find_source(study: Study, params: Params) -> SheetSource:
    own = own_source(study)
    if params.phantom and own:
        raise UserError(
            f"This study has both a sheet and a synthetic cohort. For the sheet, remove `phantom` "
            f"from params.yaml; for the synthetic cohort, delete {SOURCE.as_posix()}."
        )
    if params.phantom and (generator := MODALITIES[params.cohort.modality].phantom):
        _generate(study.home / PHANTOM_SHEET, generator, params.phantom)
        return SheetSource(study.home / PHANTOM_SHEET)
    if not own:
        raise UserError("This study has no sheet yet. Run: tmjoa init . --cohort SHEET")
    return own


def _generate(sheet: Path, generator: PhantomGenerator, settings: PhantomSettings) -> None:
    options = generator.options(settings)
    stamp = sheet.with_name(hash_values(hash_code(generator.module), options))
    if not (stamp.exists() and sheet.exists()):
        module = importlib.import_module(generator.module)
        rows = module.write_cohort(empty_folder(sheet.parent), **options)
        write_csv(sheet, list(rows[0]), [list(row.values()) for row in rows])
        stamp.touch()
