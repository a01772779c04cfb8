"""A DICOM series as a volume, with every slice at its true position."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmjoa.errors import UserError
from tmjoa.imaging.limits import check_shape
from tmjoa.imaging.passes import check_one_pass
from tmjoa.imaging.pixels import decode_frames
from tmjoa.imaging.series import Image, choose_series, dicom_images, is_volume
from tmjoa.imaging.stack import stack_slices
from tmjoa.imaging.volume import Volume

AXIAL = (1, 0, 0, 0, 1, 0)
TOWARDS = {
    "L": (1, 0, 0),
    "P": (0, 1, 0),
    "H": (0, 0, 1),
    "R": (-1, 0, 0),
    "A": (0, -1, 0),
    "F": (0, 0, -1),
}
COUNT_KEYWORDS = ("ImagesInAcquisition", "NumberOfSeriesRelatedInstances", "NumberOfSlices")
MAX_SKEW_COSINE = 0.05  # between rows and columns, which DICOM requires to be at right angles


def read_dicom(path: Path, series: str | None) -> Volume:
    """Read the one volume in a folder, a zip or a multi-frame file."""
    with dicom_images(path) as found:
        images = choose_series(found, series)
        header = images[0].header
        shape = (sum(image.frames for image in images), header.Rows, header.Columns)
        if header.get("Modality") == "NM" and "RECON" not in str(header.get("ImageType")):
            raise UserError("it holds the 2D views of a bone scan, and this study needs a 3D scan")
        if shape[0] == 1 and path.is_file():
            raise UserError(
                "it is a single 2D image; if it is one slice of a series, name the folder that "
                "holds the series"
            )
        if not is_volume(images):
            raise UserError("it holds only 2D images or scouts, and this study needs a 3D scan")
        check_shape(shape)
        images.sort(key=lambda image: image.number("InstanceNumber", 0))
        directions, oriented, notes = _directions(images[0])
        normal = np.cross(*directions.T)
        positions, placed, placing_notes = _positions(images, normal)
        axes = directions * _pixel_mm(images)
        voxels = decode_frames(images)
    check_one_pass(images, positions @ normal, voxels)
    notes += placing_notes + _shortfall(images[0], len(voxels))
    volume = stack_slices(Volume(voxels, np.eye(4), notes=notes), axes, positions)
    return replace(volume, oriented=oriented and placed)


def _pixel_mm(images: list[Image]) -> NDArray[np.float64]:
    """The distance to the next column and to the next row."""
    stated = [image.numbers("PixelSpacing", 2, "PixelMeasuresSequence") for image in images]
    spacings = np.array([spacing for spacing in stated if spacing])
    if not spacings.size or spacings.min() <= 0:
        raise UserError("it gives no pixel size (PixelSpacing); export the volume again as CT")
    if not np.allclose(spacings, spacings[0], rtol=0.01):
        raise UserError(
            "its slices differ in PixelSpacing, as two scans would; "
            "move each scan into a folder of its own"
        )
    return np.asarray(spacings[0, ::-1])  # PixelSpacing gives the distance between rows first.


def _directions(image: Image) -> tuple[NDArray[np.float64], bool, tuple[str, ...]]:
    """Unit vectors along a row and down a column, shape (3, 2), if they are sure, and notes."""
    letters = [word[:1] for word in image.header.get("PatientOrientation") or ()]
    lettered = None
    if len(letters) == 2 and set(letters) <= TOWARDS.keys():
        lettered = np.array([TOWARDS[letter] for letter in letters], float).T
    if not any(cosines := image.cosines() or ()):
        axial = np.reshape(AXIAL, (2, 3)).T.astype(float)
        return (axial, False, ()) if lettered is None else (lettered, True, ())
    directions = np.reshape(cosines, (2, 3)).T
    lengths = np.linalg.norm(directions, axis=0)
    if abs(np.dot(*directions.T)) >= MAX_SKEW_COSINE * lengths.prod():
        raise UserError(
            "its ImageOrientationPatient does not give two directions at right angles; "
            "export the scan again"
        )
    directions = directions / lengths
    if lettered is None or (np.sum(lettered * directions, axis=0) > 0.5).all():
        return directions, True, ()
    note = "its PatientOrientation contradicts its ImageOrientationPatient"
    if np.dot(lettered[0], directions[0]) < -0.5:
        return directions, False, (f"{note}, so the patient's left is unknown",)
    return directions, True, (f"{note}, which was followed",)


def _shortfall(image: Image, slices: int) -> tuple[str, ...]:
    """Slices lost from either end leave no gap, so only a count in the header shows them."""
    for keyword in COUNT_KEYWORDS:
        if (counted := image.counter(keyword)) > slices:
            return (f"its header counts {counted:g} slices ({keyword}), and it holds {slices}",)
    return ()


def _positions(
    images: list[Image], normal: NDArray[Any]
) -> tuple[NDArray[np.float64], bool, tuple[str, ...]]:
    """Each frame's first pixel in LPS, whether the file settles their direction, and notes."""
    stated = [image.position(frame) for image in images for frame in range(image.frames)]
    known = np.array([position for position in stated if position], float).reshape(-1, 3)
    normal = normal / np.linalg.norm(normal)
    # Some exporters copy one position into every slice, which places none of them.
    if len(known) == len(stated) and np.ptp(known @ normal) > 1e-3:
        if len(images) > 1 and any(
            image.frames > 1 and "PerFrameFunctionalGroupsSequence" not in image.header
            for image in images
        ):
            raise UserError("its series holds several multi-frame files; name one of them")
        return known, True, ()

    counts = _slice_counts(images)
    if len(known) > 1 and np.ptp(known @ normal) > 1e-3:
        placed = counts[[bool(position) for position in stated]]
        step, origin = np.polyfit(placed, known, 1)
        fitted = origin + np.outer(counts, step)
        if np.abs(origin + np.outer(placed, step) - known).max() > 0.1 * np.linalg.norm(step):
            raise UserError("some slices have no position and the rest are uneven; export it again")
        return fitted, True, (f"{len(stated) - len(known)} slices were placed by their number",)

    first = images[0]
    origin = known[0] if len(known) else np.zeros(3)
    offsets = np.array(first.header.get("GridFrameOffsetVector") or [], float)
    if offsets.size == len(stated):
        return origin + np.outer(offsets - offsets[0], normal), True, ()
    locations = [image.number("SliceLocation", np.nan) for image in images]
    if len(images) == len(stated) and np.ptp(locations) > 0:
        # A location has no stated sign; on axial slices it is z by convention.
        upwards = normal if normal[2] >= 0 else -normal
        heights = np.array(locations, float)
        origin = origin - upwards * (origin @ upwards)
        return origin + np.outer(heights, upwards), abs(normal[0]) < 0.5, ()
    for keyword in ("SpacingBetweenSlices", "SliceThickness"):
        if spacing := first.number(keyword, 0, "PixelMeasuresSequence"):
            note = (
                f"the slices have no positions, so they were stacked {abs(spacing):g} mm apart "
                f"({keyword}) in their stored order; check that the head is not upside down"
            )
            # Stacked the wrong way, axial slices turn the head over but keep its sides.
            return origin + np.outer(counts * spacing, normal), abs(normal[0]) < 0.5, (note,)
    raise UserError(
        "its slices have neither positions nor a spacing, so their distance is unknown; "
        "export it again with ImagePositionPatient"
    )


def _slice_counts(images: list[Image]) -> NDArray[Any]:
    """How many slices from the first each frame is, going by instance numbers."""
    if len(images) == 1:
        return np.arange(images[0].frames)
    numbers = [image.header.get("InstanceNumber") for image in images]
    if None in numbers or len(set(numbers)) == 1 or any(image.frames > 1 for image in images):
        raise UserError(
            "its slices have neither positions nor instance numbers, so their order is unknown; "
            "export it again with ImagePositionPatient"
        )
    counts = np.array(numbers, int) - int(numbers[0])
    return np.asarray(counts // np.gcd.reduce(counts))
