"""The contact sheet: every case's box, so that a person can check where each was cut."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from tmjoa.imaging.volume import Point, Volume
from tmjoa.report.pages import data_uri, render
from tmjoa.report.pictures import overview
from tmjoa.store.files import write_whole

BRIGHTENING = 0.65  # a gamma


@dataclass(frozen=True)
class Tile:
    picture: str
    caption: str
    source: str
    confidence: float
    notes: Sequence[str]
    centre_lps: Point | None = None


def thumbnail(box: Volume) -> str:
    buffer = io.BytesIO()
    height = 128 if len(box.voxels) > 1 else 224
    picture = overview(box, height, crosshair=True)
    if len(box.voxels) > 1:  # a box keeps its upper range for sclerosis, and so looks dim
        picture = (255 * (picture / 255) ** BRIGHTENING).astype("uint8")
    # JPEG, since a page of 400 noisy scans would be 20 MB as PNG.
    Image.fromarray(picture).save(buffer, "jpeg", quality=80)
    return data_uri("image/jpeg", buffer.getvalue())


def write_contact_sheet(path: Path, tiles: Sequence[Tile], *, flat: bool, synthetic: bool) -> None:
    ordered = sorted(tiles, key=lambda tile: (tile.confidence, not tile.notes))
    page = render(
        "contact.html", title="Contact sheet", tiles=ordered, flat=flat, synthetic=synthetic
    )
    write_whole(path, page.encode())
