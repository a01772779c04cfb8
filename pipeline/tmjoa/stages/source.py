"""Which sheet a study runs on: the user's, or that of a generated cohort."""

from pathlib import Path
from typing import Any

from tmjoa.cohort.table import write_csv
from tmjoa.errors import UserError
from tmjoa.params import Modality, Params, PhantomSettings
from tmjoa.stages.study import SOURCE, Study
from tmjoa.store.files import empty_folder, read_json, write_json
from tmjoa.store.hashing import hash_code, hash_values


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
    if params.phantom:
        folder = study.home / "data" / "phantom"
        return _generated_sheet(folder, params.cohort.modality, params.phantom), None
    if not own:
        raise UserError("This study has no sheet yet. Run: tmjoa init . --cohort SHEET")
    return own


def _generated_sheet(folder: Path, modality: Modality, settings: PhantomSettings) -> Path:
    generator = "tmjoa.phantom.cbct" if modality == "cbct" else "tmjoa.phantom.bone_scan"
    stamp = folder / hash_values(hash_code(generator), modality, settings.model_dump())
    sheet = folder / "cohort.csv"
    if not (stamp.exists() and sheet.exists()):
        rows = _generate(empty_folder(folder), modality, settings)
        write_csv(sheet, list(rows[0]), [list(row.values()) for row in rows])
        stamp.touch()
    return sheet


def _generate(folder: Path, modality: Modality, settings: PhantomSettings) -> list[dict[str, Any]]:
    if modality == "cbct":
        from tmjoa.phantom import cbct

        return cbct.write_cohort(folder, **settings.model_dump())
    from tmjoa.phantom import bone_scan

    return bone_scan.write_cohort(
        folder,
        patients=settings.patients,
        seed=settings.seed,
        task="head" if modality == "bone-scan-head" else "body",
    )
