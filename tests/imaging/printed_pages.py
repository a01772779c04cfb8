"""Screen captures of bone scans, with and without what workstations print on them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from tests.imaging.planar_builders import write_nm

FONTS = ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf", "DejaVuSerif.ttf", "DejaVuSansMono.ttf")
WORDS = ("CANARY^NAME", "R", "LT LAT", "ANT 99mTc", "0042 F 54Y\n2024-01-02\nHospital", "L")
MARKS = ("text", "text", "text", "near text", "near text", "scale bar", "ramp", "frame", "banner")
FORMATS = ("png", "png", "jpg", "dcm")


@dataclass(frozen=True)
class Screen:
    """How counts are shown. `white` is in counts."""

    white: float
    on_white: bool = False
    suffix: str = "png"
    zoom: int = 1

    def show(self, counts):
        """Grey values from 0 to 255, bright on black."""
        grey = Image.fromarray(np.minimum(counts * (255 / self.white), 255).astype(np.float32))
        size = (self.zoom * grey.width, self.zoom * grey.height)
        return np.asarray(grey.resize(size, Image.Resampling.BILINEAR))

    def save(self, grey, stem):
        path = stem.with_suffix(f".{self.suffix}")
        shown = (255 - grey if self.on_white else grey).round().astype(np.uint8)
        if self.suffix == "dcm":
            return write_nm(path, shown)
        Image.fromarray(shown).save(path, quality=85)
        return path


def lettering(text, size_px, font=FONTS[0]):
    """The share of each pixel that the ink covers."""
    face = ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", font), size_px)
    canvas = Image.new("L", (12 * size_px, 5 * size_px))
    ImageDraw.Draw(canvas).text((size_px, 0), text, 255, face)
    return np.asarray(canvas.crop(canvas.getbbox())) / 255


def stamp(grey, cover, column, row, ink=255):
    """Print `cover` with its top left corner at the column and row."""
    printed = grey.astype(float)
    part = printed[row : row + cover.shape[0], column : column + cover.shape[1]]
    part += (cover * (ink - part.reshape(cover.shape))).reshape(part.shape)
    return printed


def distance_from_patient(grey, zoom=1):
    smooth = ndimage.gaussian_filter(grey, 2.0 * zoom)
    tissue = np.median(smooth[smooth > 0.25 * np.percentile(smooth, 92)])
    return ndimage.distance_transform_edt(smooth < 0.25 * tissue)


def print_at_random(grey, distance, mark, rng, zoom=1):
    """Return the picture with one mark clear of the patient."""
    rows, columns = grey.shape
    ink = float(rng.choice([255, 255, 200, 120, 60, 35]))
    for _ in range(200):
        size = zoom * int(rng.choice([8, 10, 12, 14, 18, 24, 36, 60]))
        if mark == "frame":
            inset, width = rng.integers(0, 4), rng.integers(1, 4)
            cover = np.pad(
                np.zeros(np.array(grey.shape) - 2 * (inset + width)), width, constant_values=1
            )
            cover *= distance[inset : rows - inset, inset : columns - inset] > 2
            return stamp(grey, cover, inset, inset, ink)
        shade = ink
        if mark == "scale bar":
            cover = np.zeros((6 * size, 7))
            cover[:, :2] = cover[::size] = 1
        elif mark == "ramp":
            cover = np.ones((8 * size, size))
            shade = np.linspace(255, 0, len(cover))[:, None]
        elif mark == "banner":
            name = lettering(WORDS[0], size)[:, : columns - 8]
            cover = np.ones((len(name) + 8, columns))
            shade = stamp(ink * cover, name, 4, 4, 0)
        else:
            cover = lettering(str(rng.choice(WORDS)), size, str(rng.choice(FONTS)))
            cover = np.rot90(cover) if rng.random() < 0.2 else cover
        if cover.shape[0] > rows or cover.shape[1] > columns:
            continue
        origin = [-(side // 2) for side in cover.shape]
        gap = ndimage.minimum_filter(distance, cover.shape, origin=origin)
        gap = gap[: rows - cover.shape[0] + 1, : columns - cover.shape[1] + 1]
        places = np.argwhere((gap >= 2) & (gap < (4 if mark == "near text" else np.inf)))
        if len(places):
            row, column = places[0 if mark == "banner" else rng.integers(len(places))]
            return stamp(grey, cover, column, row, shade)
    return grey
