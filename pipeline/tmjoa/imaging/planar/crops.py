"""The image that a network sees: the jaw joint, the body below the shoulders, or the whole file."""

from dataclasses import dataclass
from math import ceil, floor
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from tmjoa.errors import UserError
from tmjoa.imaging.planar.body import find_body
from tmjoa.imaging.planar.frames import Frame, Pixels, View, choose_frame, read_frames, read_pixels
from tmjoa.imaging.planar.head import HEAD_LENGTH_MM, Head, fit_head
from tmjoa.imaging.planar.silhouette import Silhouette, as_uptake, find_silhouette
from tmjoa.imaging.volume import Side

LATERALS: dict[Side, View] = {"left": "left lateral", "right": "right lateral"}

# Millimetres on an adult's head. They scale with the head, since exports have no pixel size.
CROP_MM = 128.0
SMOOTHING_MM = 2.5  # the Gaussian's sigma

BOX_PX = 13
MIN_FIT = 0.45
FACING_MARGIN = 0.15  # of fit, by which the other direction must win before a view is refused
MIN_HEAD_PX = 32
MIN_HEAD_MM = 110.0
BODY_TALLNESS = 2.0  # height over width: a head and neck stay under it, a whole body over


@dataclass(frozen=True)
class Crop:
    """`image[row, column]` shows pixel `affine @ (column, row, 0, 1)` of the source frame."""

    image: NDArray[np.uint8]
    affine: NDArray[np.float64]
    confidence: float
    source: Literal["sheet", "located", "whole"]
    uptake_ratio: float | None
    pixel_mm: float | None  # of the source frame
    source_shape: tuple[int, int]


def crop_head(
    path: Path,
    *,
    side: Side,
    frame: int | None,
    centre_px: tuple[float, float] | None,
    mirrored: bool,
    shape: tuple[int, int] = (224, 224),
) -> Crop:
    """Crop the joint from the lateral view of `side`, with the face turned to the right.

    `frame` counts from 1. `centre_px` is the joint's (column, row) in the frame as stored. A right
    lateral faces right and a left one left, unless `mirrored` says that the image was flipped.
    """
    chosen, uptake, silhouette = _read_scan(path, frame, LATERALS[side])
    if chosen.view in LATERALS.values() and chosen.view != LATERALS[side]:
        raise UserError(
            f"Frame {frame} of {path} is the {chosen.view} view, but the joint is the {side} one. "
            "Correct `side` or `frame`."
        )
    if silhouette.tallness > BODY_TALLNESS:
        raise UserError(
            f"{path} looks like a whole-body scan. Give a lateral view of the skull, "
            "or use the bone-scan-body recipe."
        )
    faces_right = (side == "right") != mirrored
    head = _find_head(path, silhouette, faces_right, chosen.pixel_mm)
    rows, columns = uptake.shape
    if centre_px is not None:
        joint = complex(*centre_px)
        if not (0 <= joint.real < columns and 0 <= joint.imag < rows):
            raise UserError(
                f"The joint at {centre_px} lies outside {path}, which has {columns} columns and "
                f"{rows} rows. Give `x` as the column and `y` as the row, in pixels."
            )
    elif head:
        joint = head.joint_px
    else:
        raise UserError(
            f"No head seen from the side was found in {path}. Check the path and `frame`, "
            "or give the joint's column and row as `x` and `y`."
        )

    if head:
        width_px = CROP_MM * head.length_px / HEAD_LENGTH_MM
    else:
        width_px = CROP_MM / chosen.pixel_mm if chosen.pixel_mm else min(rows, columns) / 2
    half = complex(width_px, width_px * shape[0] / shape[1]) / 2
    start, end = joint + (0.5 + 0.5j) - half, joint + (0.5 + 0.5j) + half
    values, affine = _resample(uptake, (start.real, start.imag, end.real, end.imag), shape)
    values = ndimage.gaussian_filter(values, SMOOTHING_MM / CROP_MM * shape[1])
    if not faces_right:
        values = values[:, ::-1]
        affine[0] = -affine[0, 0], 0, 0, affine[0, 3] + affine[0, 0] * (shape[1] - 1)
    has_counts = chosen.modality == "NM" and not chosen.eight_bit
    return Crop(
        # A lesion covers too little of the crop to move its upper quartile.
        image=_window(values, 0, 3 * float(np.percentile(values[::4, ::4], 75))),
        affine=affine,
        confidence=head.fit if head and centre_px is None else 1.0,
        source="located" if centre_px is None else "sheet",
        uptake_ratio=_uptake_ratio(uptake, joint, head.parietal_px)
        if head and has_counts
        else None,
        pixel_mm=chosen.pixel_mm,
        source_shape=(rows, columns),
    )


def crop_body(path: Path, *, frame: int | None, shape: tuple[int, int] = (608, 224)) -> Crop:
    """Crop the anterior view from the shoulders to the feet, with the chin blacked out."""
    chosen, uptake, silhouette = _read_scan(path, frame, "anterior")
    body = find_body(silhouette) if silhouette.tallness > BODY_TALLNESS else None
    if body is None:
        raise UserError(
            f"No whole body with its head at the top was found in {path}. Give an upright "
            "whole-body view; for views of the skull, use the bone-scan-head recipe."
        )
    left, top, right, bottom = body.head
    uptake[top:bottom, left:right] = 0
    # Clipped first, or the filter would ring around a hot bladder.
    white = 2.5 * silhouette.bone_level
    values, affine = _resample(np.minimum(uptake, white), body.below_shoulders, shape)
    image = _window(values, 0, white)
    return Crop(image, affine, body.confidence, "located", None, chosen.pixel_mm, uptake.shape)


def fit_image(path: Path, *, frame: int | None, shape: tuple[int, int]) -> Crop:
    """Resize a whole image. 8-bit grey values are kept; deeper ones are stretched to 0..255."""
    chosen = choose_frame(path, read_frames(path), frame, None)
    pixels = read_pixels(path, chosen)
    rows, columns = pixels.shape
    values, affine = _resample(pixels, (0, 0, columns, rows), shape)
    black, white = (0, 255) if chosen.eight_bit else np.percentile(pixels, (0.1, 99.9))
    image = _window(values, black, white)
    return Crop(image, affine, 1.0, "whole", None, chosen.pixel_mm, (rows, columns))


def _read_scan(path: Path, number: int | None, view: View) -> tuple[Frame, Pixels, Silhouette]:
    frames = read_frames(path)
    if frames[0].modality not in ("NM", None):
        raise UserError(
            f"{path} is not a bone scan: its modality is {frames[0].modality}, not NM. "
            "Give the NM file, or a PNG, JPEG or TIFF export of it."
        )
    chosen = choose_frame(path, frames, number, view)
    uptake = as_uptake(read_pixels(path, chosen))
    silhouette = find_silhouette(uptake)
    if silhouette is None:
        raise UserError(f"No patient stands out from the background of {path}. Check the file.")
    if silhouette.runner_up > 0.6:
        raise UserError(f"{path} shows several separate shapes. Export one view to each file.")
    return chosen, uptake, silhouette


def _find_head(
    path: Path, silhouette: Silhouette, faces_right: bool, pixel_mm: float | None
) -> Head | None:
    smallest_px = max(MIN_HEAD_PX, MIN_HEAD_MM / pixel_mm if pixel_mm else 0)
    head, turned = (fit_head(silhouette, facing) for facing in (faces_right, not faces_right))
    if turned.fit > max(head.fit + FACING_MARGIN, MIN_FIT) and turned.length_px >= smallest_px:
        raise UserError(
            f"The head in {path} faces {'left' if faces_right else 'right'}, which makes it the "
            "other side's view. Correct `side` or `frame`, or `mirrored` if the image was flipped."
        )
    return head if head.fit >= MIN_FIT and head.length_px >= smallest_px else None


def _uptake_ratio(counts: Pixels, joint_px: complex, parietal_px: complex) -> float | None:
    """Return None where the frame cuts a box or the parietal one is empty."""
    sums = []
    for centre in (joint_px, parietal_px):
        top, left = round(centre.imag) - BOX_PX // 2, round(centre.real) - BOX_PX // 2
        box = counts[top : top + BOX_PX, left : left + BOX_PX]
        if min(top, left) < 0 or box.size < BOX_PX**2:
            return None
        sums.append(float(box.sum()))
    return sums[0] / sums[1] if sums[1] else None


def _resample(
    pixels: Pixels, box: tuple[float, float, float, float], shape: tuple[int, int]
) -> tuple[Pixels, NDArray[np.float64]]:
    """Stretch the box (left, top, right and bottom pixel edges) to `shape`, black past the frame."""
    left, top, right, bottom = box
    x, y = floor(left), floor(top)
    part = Image.fromarray(pixels).crop((x, y, ceil(right), ceil(bottom)))
    inner = (left - x, top - y, right - x, bottom - y)
    resized = part.resize(shape[::-1], Image.Resampling.BICUBIC, inner)
    across, down = (right - left) / shape[1], (bottom - top) / shape[0]
    affine = np.diag([across, down, 1.0, 1.0])
    affine[:2, 3] = left + (across - 1) / 2, top + (down - 1) / 2
    return np.asarray(resized), affine


def _window(values: Pixels, black: float, white: float) -> NDArray[np.uint8]:
    scaled = (values - black) * (255 / max(white - black, 1e-12))
    return np.clip(scaled, 0, 255).round().astype(np.uint8)
