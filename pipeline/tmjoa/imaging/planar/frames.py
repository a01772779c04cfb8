"""The 2D frames in a DICOM file or a picture, and which of them shows a given view."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import pydicom
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from pydicom.misc import is_dicom
from pydicom.pixels.utils import pixel_array

from tmjoa.errors import UserError

Pixels = NDArray[np.float32]
View = Literal["anterior", "posterior", "left lateral", "right lateral"]

MAX_PIXELS = 4096 * 4096  # over all the frames of a file
MAX_FRAMES = 16
LUMA = (0.299, 0.587, 0.114)  # the weights that Pillow gives red, green and blue

# DICOM's context group 26, as SNOMED CT and as the older codes that most cameras still write.
VIEW_CODES: dict[View, tuple[str, str]] = {
    "anterior": ("399321004", "G-5215"),
    "posterior": ("399001007", "G-5216"),
    "left lateral": ("399118008", "G-5223"),
    "right lateral": ("399297009", "G-5222"),
}


@dataclass(frozen=True)
class Frame:
    """One image. `decode()` gives (rows, columns) values as displayed: the larger, the brighter."""

    decode: Callable[[], Pixels]
    eight_bit: bool
    modality: str | None = None  # None for a picture
    view: str | None = None
    pixel_mm: float | None = None


def read_frames(path: Path) -> list[Frame]:
    """List the frames from the header alone, so that a wrong or huge file costs no decoding."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Correct the path.")
    try:
        return _dicom_frames(path) if is_dicom(path) else _picture_frames(path)
    except UserError:
        raise
    except Exception as error:
        raise _damaged(path) from error


def read_pixels(path: Path, frame: Frame) -> Pixels:
    try:
        pixels = frame.decode()
    except Exception as error:  # each decoder has its own exceptions for a file cut short
        raise _damaged(path) from error
    if not np.isfinite(pixels).all():
        raise UserError(f"{path} holds values that are not numbers. Export the image again.")
    if pixels.min() == pixels.max():
        raise UserError(f"{path} is blank: every pixel has the same value. Export it again.")
    return pixels


def choose_frame(path: Path, frames: list[Frame], number: int | None, view: View | None) -> Frame:
    """Return frame `number` (from 1), or else the only one that can be `view`."""
    listing = ", ".join(f"{n}: {f.view or 'no view code'}" for n, f in enumerate(frames, 1))
    if number is not None:
        if not 1 <= number <= len(frames):
            raise UserError(f"{path} has no frame {number} ({listing}). Correct `frame`.")
        return frames[number - 1]
    if len(frames) == 1 and (view is None or frames[0].view is None):
        return frames[0]
    matches = [frame for frame in frames if frame.view == view]
    if view is None or len(matches) != 1:
        raise UserError(
            f"{path} does not mark one frame as the {view or 'wanted'} view ({listing}). "
            "Check the path, or give the frame's number in the sheet's `frame` column."
        )
    return matches[0]


def _dicom_frames(path: Path) -> list[Frame]:
    header = pydicom.dcmread(path, stop_before_pixels=True)
    count, modality = int(header.get("NumberOfFrames") or 1), header.get("Modality") or "unknown"
    if "TOMO" in str(header.get("ImageType")) or (count > 1 and modality in ("CT", "MR", "PT")):
        raise _not_planar(path)
    _check_size(path, count, header.Rows, header.Columns)
    spacing = header.get("PixelSpacing")
    return [
        Frame(
            decode=partial(_decode_dicom, path, header, index),
            eight_bit=header.BitsAllocated <= 8,
            modality=modality,
            view=_view(header, index),
            pixel_mm=(float(spacing[0]) or None) if spacing else None,
        )
        for index in range(count)
    ]


def _view(header: pydicom.Dataset, index: int) -> str | None:
    detectors = header.get("DetectorInformationSequence") or [header]
    vector = np.atleast_1d(header.get("DetectorVector") or 1)
    if index >= len(vector) or not 1 <= vector[index] <= len(detectors):
        return None
    for code in detectors[vector[index] - 1].get("ViewCodeSequence") or []:
        meaning = (code.get("CodeMeaning") or "").lower().removesuffix(" projection")
        views = [view for view, values in VIEW_CODES.items() if code.get("CodeValue") in values]
        return views[0] if views else meaning or None
    return None


def _decode_dicom(path: Path, header: pydicom.Dataset, index: int) -> Pixels:
    if header.file_meta.TransferSyntaxUID.is_compressed:
        import SimpleITK

        # Unlike pydicom, SimpleITK has already inverted MONOCHROME1.
        values = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))[index].astype(np.float32)
    else:
        values = pixel_array(path, index=index).astype(np.float32)
        if header.PhotometricInterpretation == "MONOCHROME1":
            values = 2**header.BitsStored - 1 - values
    return np.asarray(values @ LUMA if values.ndim == 3 else values, np.float32)


def _picture_frames(path: Path) -> list[Frame]:
    try:
        with Image.open(path, formats=("PNG", "JPEG", "TIFF", "BMP")) as picture:
            count, (columns, rows) = getattr(picture, "n_frames", 1), picture.size
            eight_bit = not picture.mode.startswith(("I", "F"))
    except UnidentifiedImageError as error:
        raise _not_planar(path) from error
    _check_size(path, count, rows, columns)
    return [Frame(partial(_decode_picture, path, page), eight_bit) for page in range(count)]


def _decode_picture(path: Path, page: int) -> Pixels:
    with Image.open(path) as pages:
        pages.seek(page)
        picture = ImageOps.exif_transpose(pages)
    if picture.mode.startswith(("I", "F")):
        return np.asarray(picture, np.float32)
    if picture.has_transparency_data:
        paper = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(paper, picture.convert("RGBA"))
    return np.asarray(picture.convert("L"), np.float32)


def _check_size(path: Path, frames: int, rows: int, columns: int) -> None:
    if frames > MAX_FRAMES:
        raise _not_planar(path)
    if frames * rows * columns > MAX_PIXELS:
        raise UserError(f"{path} has over {MAX_PIXELS:,} pixels. Export it at a smaller size.")


def _damaged(path: Path) -> UserError:
    return UserError(f"{path} is truncated or damaged. Copy or export it again.")


def _not_planar(path: Path) -> UserError:
    return UserError(f"{path} is not a 2D image.")
