"""Stage `contact`: a page of every box, ready before any training starts."""

from tmjoa.parallel import map_tasks
from tmjoa.report.contact import Tile, thumbnail, write_contact_sheet
from tmjoa.stages.boxes import read_box
from tmjoa.stages.study import Study
from tmjoa.store.files import read_json
from tmjoa.store.shelf import Shelf


def run(study: Study) -> None:
    volumes, places = Shelf.open(study.volumes), read_json(study.inputs / "places.json")

    def tile(case: str) -> Tile:
        place, facts = places[case], volumes.entries[case].facts
        names = filter(None, (place[name] for name in ("patient", "visit", "side")))
        picture = thumbnail(read_box(volumes.checked(case)))
        caption = f"Row {place['line']}: {', '.join(names)}"
        return Tile(picture, caption, facts["source"], facts["confidence"], facts["notes"])

    tiles = map_tasks(tile, list(places), "Drawing the contact sheet")
    write_contact_sheet(
        study.reports / "contact.html",
        tiles,
        flat=len(read_box(volumes.checked(min(places))).voxels) == 1,
        synthetic=any(place["synthetic"] for place in places.values()),
    )
    study.write_metrics("contact", {"pictures": len(tiles)})
