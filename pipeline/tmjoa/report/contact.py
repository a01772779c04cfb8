"""The contact sheet: every case's box, so that a person can check where each was cut."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from tmjoa.imaging.volume import Volume
from tmjoa.report.pages import data_uri, render
from tmjoa.report.pictures import overview
from tmjoa.store.files import write_whole


@dataclass(frozen=True)
class Tile:
    picture: str
    caption: str
    source: str
    confidence: float
    notes: Sequence[str]


def thumbnail(box: Volume) -> str:
    buffer = io.BytesIO()
    height = 128 if len(box.voxels) > 1 else 224
    # JPEG, since a page of 400 noisy scans would be 20 MB as PNG.
    Image.fromarray(overview(box, height, crosshair=True)).save(buffer, "jpeg", quality=80)
    return data_uri("image/jpeg", buffer.getvalue())


def write_contact_sheet(path: Path, tiles: Sequence[Tile], *, flat: bool, synthetic: bool) -> None:
    ordered = sorted(tiles, key=lambda tile: (tile.confidence, not tile.notes))
    page = render(
        "contact.html", title="Contact sheet", tiles=ordered, flat=flat, synthetic=synthetic
    )
    write_whole(path, page.encode())
