"""Stage `contact`: a page of every box, ready before any training starts."""

from tmjoa.features.boxes import read_box, read_origin
from tmjoa.parallel import map_tasks
from tmjoa.report.contact import Tile, thumbnail, write_contact_sheet
from tmjoa.store.case_folder import CaseFolder
from tmjoa.study.cohort import Case, Cohort
from tmjoa.study.layout import Study


def run(study: Study) -> None:
    boxes = CaseFolder.open(study.volumes)
    cases = sorted(Cohort.read(study).cases, key=lambda case: case.row.line)

    def tile(case: Case) -> Tile:
        origin, picture = read_origin(boxes, case.key), thumbnail(read_box(boxes, case.key))
        return Tile(picture, case.caption, origin.source, origin.confidence, origin.notes)

    write_contact_sheet(
        study.reports / "contact.html",
        map_tasks(tile, cases, "Drawing the contact sheet"),
        flat=len(read_box(boxes, cases[0].key).voxels) == 1,
        synthetic=any(case.row.synthetic for case in cases),
    )
    study.write_metrics("contact", {"pictures": len(cases)})
