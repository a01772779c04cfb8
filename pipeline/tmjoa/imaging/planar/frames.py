"""One 2D frame out of a DICOM export or a picture, chosen by its view or its number."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import PIL.Image
import PIL.ImageOps
import pydicom
from numpy.typing import NDArray
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import pixel_array

from tmjoa.errors import UserError
from tmjoa.imaging.files import VOLUME_SUFFIXES
from tmjoa.imaging.pixels import decode_frames
from tmjoa.imaging.series import Image, NoDicomError, dicom_images

Pixels = NDArray[np.float32]
View = Literal["anterior", "posterior", "left lateral", "right lateral"]

MAX_PIXELS = 4096 * 4096  # over all the frames of a file
MAX_FRAMES = 16
LUMA = (0.299, 0.587, 0.114)  # the weights that Pillow gives red, green and blue
TOO_LARGE = f"it is past the limit of {MAX_PIXELS:,} pixels; export it at a smaller size"
NOT_PLANAR = (
    "it is a 3D scan or a long series, and this study needs a 2D image; "
    "for volumes, use the cbct or volumes recipe"
)

# DICOM's context group 26, as SNOMED CT and as the SNOMED RT codes that older cameras write.
VIEW_CODES: dict[View, tuple[str, str]] = {
    "anterior": ("399321004", "G-5215"),
    "posterior": ("399001007", "G-5216"),
    "left lateral": ("399118008", "G-5223"),
    "right lateral": ("399297009", "G-5222"),
}


@dataclass(frozen=True)
class Frame:
    """Grey `pixels[row, column]` as stored. `inverted` says that the largest is shown as black."""

    pixels: Pixels
    eight_bit: bool
    has_counts: bool = False
    inverted: bool = False
    view: str | None = None
    pixel_mm: float | None = None
    colours: NDArray[np.uint8] | None = None  # (rows, columns, 3), if the file can hold colour


def read_frame(path: Path, number: int | None, view: View | None) -> Frame:
    """Read frame `number` (from 1), or else the only one that can be `view`.

    Asking for a view asks for a bone scan, so DICOM must then be NM. In a folder or a zip, frames
    count through the files in the order of their names. Call this inside `files.reading`.
    """
    if path.name.lower().endswith(VOLUME_SUFFIXES):
        raise UserError(NOT_PLANAR)
    try:
        with dicom_images(path) as images:
            frame = _dicom_frame(_planar_images(images, bone_scan=bool(view)), number, view)
    except NoDicomError:
        frame = _picture_frame(path, number, view)
    if not np.isfinite(frame.pixels).all():
        raise UserError("some of its pixels are not numbers; export it again")
    if frame.pixels.min() == frame.pixels.max():
        raise UserError("every pixel has the same value; export it again")
    return frame


def _choose(views: Sequence[str | None], number: int | None, view: View | None) -> int:
    listing = ", ".join(f"{n}: {name or 'no view code'}" for n, name in enumerate(views, 1))
    if number is not None:
        if not 1 <= number <= len(views):
            raise UserError(f"it has no frame {number} ({listing}); correct `frame`")
        if view and view in views and views[number - 1] != view and views[number - 1] in VIEW_CODES:
            raise UserError(
                f"frame {number} is the {views[number - 1]} view, and frame "
                f"{views.index(view) + 1} the {view} one that is needed; correct or clear `frame`"
            )
        return number - 1
    if len(views) == 1 and None in (view, views[0]):
        return 0
    if view is None or views.count(view) != 1:
        raise UserError(
            f"it does not mark one frame as the {view or 'wanted'} view ({listing}); "
            "check the path, or give the frame's number as `frame`"
        )
    return views.index(view)


def _planar_images(images: list[Image], bone_scan: bool) -> list[Image]:
    """Leave out what a SPECT/CT export holds beside its planar views."""
    modalities = [str(image.header.get("Modality") or "unknown") for image in images]
    sectional = sum(
        image.frames
        for image, modality in zip(images, modalities, strict=True)
        if modality in ("CT", "MR", "PT")
    )
    planar = [
        image
        for image, modality in zip(images, modalities, strict=True)
        if (modality == "NM" or (not bone_scan and sectional <= 1))
        and "TOMO" not in str(image.header.get("ImageType"))
        and image.frames <= MAX_FRAMES
    ]
    if not planar and bone_scan and sectional <= 1 and "NM" not in modalities:
        raise UserError(
            f"it is not a bone scan: its modality is {modalities[0]}, not NM; "
            "give the NM file, or a PNG, JPEG or TIFF export of it"
        )
    if not 0 < sum(image.frames for image in planar) <= MAX_FRAMES:
        raise UserError(NOT_PLANAR)
    if len({image.header.get("PatientID") for image in planar}) > 1:
        raise UserError("it holds the images of several patients; name one patient's file")
    return planar


def _dicom_frame(images: list[Image], number: int | None, view: View | None) -> Frame:
    frames = [(image, index) for image in images for index in range(image.frames)]
    views = [_view(image.header, index) for image, index in frames]
    chosen = _choose(views, number, view)
    image, index = frames[chosen]
    header = image.header
    if image.frames * header.Rows * header.Columns > MAX_PIXELS:
        raise UserError(TOO_LARGE)
    inverted = header.get("PhotometricInterpretation") == "MONOCHROME1"
    values: NDArray[Any]
    eight_bit, colours = header.BitsStored <= 8, None
    indexed = header.get("PhotometricInterpretation") == "PALETTE COLOR"
    if header.get("SamplesPerPixel", 1) == 1 and not indexed:
        # The decoder negates MONOCHROME1, whose stored values may be the counts.
        values = decode_frames([image])[index] * (-1.0 if inverted else 1.0)
    else:
        rgb = _dicom_colours(image, index, indexed)
        values, colours, eight_bit = rgb @ np.array(LUMA), rgb.round().astype(np.uint8), True
    spacing = header.get("PixelSpacing")
    return Frame(
        values.astype(np.float32),
        eight_bit,
        # Eight bits hold a screen capture's window rather than counts.
        has_counts=header.get("Modality") == "NM" and not eight_bit,
        inverted=inverted,
        view=views[chosen],
        pixel_mm=(float(np.ravel(spacing)[0]) or None) if spacing else None,
        colours=colours,
    )


def _dicom_colours(image: Image, index: int, indexed: bool) -> NDArray[np.float64]:
    """Red, green and blue from 0 to 255. A palette's indices need not be in any order."""
    with image.open() as file:
        dataset = pydicom.dcmread(file)
    if not indexed:
        return np.asarray(pixel_array(dataset, index=index) * (255 / (2**dataset.BitsStored - 1)))
    if "RedPaletteColorLookupTableDescriptor" not in dataset:
        raise UserError("it is in colour (PALETTE COLOR) but lacks its palette; export it in grey")
    rgb = apply_color_lut(decode_frames([image])[index], dataset)[..., :3]
    # Some writers put 8-bit colours in a 16-bit table.
    return np.asarray(rgb / (257 if rgb.max() > 255 else 1))


def _view(header: pydicom.Dataset, index: int) -> str | None:
    detectors = header.get("DetectorInformationSequence") or [header]
    vector = np.ravel(header.get("DetectorVector") or 1)
    if index >= len(vector) or not 1 <= vector[index] <= len(detectors):
        return None
    codes = detectors[vector[index] - 1].get("ViewCodeSequence")
    if not codes:
        return None
    for view, values in VIEW_CODES.items():
        if codes[0].get("CodeValue") in values:
            return view
    return str(codes[0].get("CodeMeaning") or "").lower().removesuffix(" projection") or None


def _picture_frame(path: Path, number: int | None, view: View | None) -> Frame:
    try:
        pages = PIL.Image.open(path, formats=("PNG", "JPEG", "TIFF", "BMP"))
    except PIL.Image.DecompressionBombError as error:
        raise UserError(TOO_LARGE) from error
    except OSError as error:
        raise UserError(
            "no 2D image could be read from it; give DICOM (a file, a folder or a zip), "
            "or one PNG, JPEG, TIFF or BMP file"
        ) from error
    with pages:
        count = getattr(pages, "n_frames", 1)
        if count > MAX_FRAMES:
            raise UserError(NOT_PLANAR)
        pages.seek(_choose([None] * count, number, view))
        if count * pages.width * pages.height > MAX_PIXELS:
            raise UserError(TOO_LARGE)
        picture = PIL.ImageOps.exif_transpose(pages)
    if picture.mode.startswith(("I", "F")):
        return Frame(np.asarray(picture, np.float32), eight_bit=False)
    if picture.has_transparency_data:
        paper = PIL.Image.new("RGBA", picture.size, "white")
        picture = PIL.Image.alpha_composite(paper, picture.convert("RGBA"))
    colours = None if picture.mode in ("1", "L") else np.asarray(picture.convert("RGB"))
    return Frame(np.asarray(picture.convert("L"), np.float32), eight_bit=True, colours=colours)
