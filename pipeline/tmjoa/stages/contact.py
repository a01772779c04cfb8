"""Stage `contact`: a page of every box. It needs no label, split or backbone."""

from tmjoa.features.boxes import Cutter
from tmjoa.imaging.modality import MODALITIES
from tmjoa.imaging.prepared import Origin
from tmjoa.parallel import map_tasks
from tmjoa.params import ResampleSettings
from tmjoa.report.contact import Tile, thumbnail, write_contact_sheet
from tmjoa.study.cohort import Case, Cohort
from tmjoa.study.layout import Study


def run(study: Study, modality: str, settings: ResampleSettings) -> None:
    cutter = Cutter(study.store, modality, settings)
    cases = sorted(Cohort.read(study).shown, key=lambda case: case.row.line)
    outcomes = cutter.outcomes(cases)

    def tile(case: Case) -> Tile:
        if isinstance(outcome := outcomes[case.key], str):
            return Tile("", case.caption, "not found", -1, [outcome])
        origin, picture = outcome.record_as(Origin), thumbnail(cutter.box(outcome))
        return Tile(
            picture, case.caption, origin.source, origin.confidence, origin.notes, origin.centre_lps
        )

    tiles = map_tasks(tile, cases, "Drawing the contact sheet")
    write_contact_sheet(
        study.reports / "contact.html",
        tiles,
        flat=MODALITIES[modality].flat,
        synthetic=any(case.row.synthetic for case in cases),
    )
    study.write_metrics("contact", {"pictures": sum(bool(each.picture) for each in tiles)})
