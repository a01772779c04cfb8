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
from tmjoa.imaging.files import reading
from tmjoa.imaging.identity import scan_identity
from tmjoa.imaging.planar.body import find_body
from tmjoa.imaging.planar.frames import Pixels, View, read_frame
from tmjoa.imaging.planar.head import HEAD_LENGTH_MM, HeadFit, fit_head
from tmjoa.imaging.planar.masks import Mask
from tmjoa.imaging.planar.presence import NO_PATIENT, is_regular, shows_anatomy
from tmjoa.imaging.planar.silhouette import Silhouette, find_silhouette
from tmjoa.imaging.planar.uptake import Uptake, read_uptake
from tmjoa.imaging.volume import Side, Volume

LATERALS: dict[Side, View] = {"left": "left lateral", "right": "right lateral"}

# Millimetres on an adult's head. They scale with the head, since exports have no pixel size.
CROP_MM = 128.0
SMOOTHING_MM = 2.5  # the Gaussian's sigma

BOX_PX = 13
MIN_FIT = 0.45
FACE_OVER_NAPE = 1.6  # uptake, past which a head clearly faces the other way
MIN_HEAD_PX = 32
MIN_HEAD_MM = 110.0
BODY_TALLNESS = 2.3  # height over width: a head and neck stay under it, a whole body over
# Drawn heads fit at over 0.7, and projected CTs that lack the vertex or the jaw at about 0.5.
DOUBTFUL_FIT = 0.55
DOUBTFUL_BODY = 0.4  # confidence: a head and neck of under 6% or over 22% of the stature
MIN_IN_FRAME = 0.5  # of a crop's area
MAX_HIDDEN_PX = 8  # under print; no letter is so small, and the pixels around stand in for them

Box = tuple[float, float, float, float]  # left, top, right and bottom edges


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
    scan_identity: str  # of the source frame
    notes: tuple[str, ...] = ()  # why the crop is doubtful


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
    faces_right = (side == "right") != mirrored
    with reading(path):
        chosen = read_frame(path, frame, LATERALS[side])
        if chosen.view in LATERALS.values() and chosen.view != LATERALS[side]:
            raise UserError(
                f"frame {frame} is the {chosen.view} view, but the joint is the {side} one; "
                "correct `side` or `frame`"
            )
        uptake = read_uptake(chosen)
        head = _find_head(uptake.pixels, faces_right, chosen.pixel_mm)
        rows, columns = uptake.pixels.shape
        joint = _joint(head, centre_px, (rows, columns))
        if head:
            width_px = CROP_MM * head.length_px / HEAD_LENGTH_MM
        else:
            width_px = CROP_MM / chosen.pixel_mm if chosen.pixel_mm else min(rows, columns) / 2
        half = complex(width_px, width_px * shape[0] / shape[1]) / 2
        start, end = joint + (0.5 + 0.5j) - half, joint + (0.5 + 0.5j) + half
        box = start.real, start.imag, end.real, end.imag
        _refuse_print_in(box, uptake.hidden)

    values, affine = _resample(uptake.pixels, box, shape)
    values = ndimage.gaussian_filter(values, SMOOTHING_MM / CROP_MM * shape[1])
    if not faces_right:
        values = values[:, ::-1]
        affine[0] = -affine[0, 0], 0, 0, affine[0, 3] + affine[0, 0] * (shape[1] - 1)
    ratio = None
    if head and chosen.has_counts:
        ratio = _uptake_ratio(uptake, joint, head.parietal_px)
    return Crop(
        # A lesion covers too little of the crop to move its upper quartile.
        image=_window(values, 0, 2.5 * float(np.percentile(values[::4, ::4], 75))),
        affine=affine,
        confidence=head.fit if head and centre_px is None else 1.0,
        source="located" if centre_px is None else "sheet",
        uptake_ratio=ratio,
        pixel_mm=chosen.pixel_mm,
        source_shape=(rows, columns),
        scan_identity=scan_identity(chosen.pixels),
        notes=_head_doubts(head if centre_px is None else None, box, (rows, columns)),
    )


def whole_lateral(path: Path, side: Side, frame: int | None) -> Volume:
    """The view that `crop_head` would cut from, on its own pixels."""
    with reading(path):
        pixels = read_uptake(read_frame(path, frame, LATERALS[side])).pixels
    return Volume(
        _window(pixels, 0, float(np.percentile(pixels[pixels > 0], 99.5)))[None], np.eye(4)
    )


def crop_body(path: Path, *, frame: int | None, shape: tuple[int, int] = (608, 224)) -> Crop:
    """Crop the anterior view from the shoulders to the feet, with the chin blacked out."""
    with reading(path):
        chosen = read_frame(path, frame, "anterior")
        uptake = read_uptake(chosen)
        silhouette = _one_patient(uptake.pixels)
        body = None
        if silhouette and silhouette.tallness > BODY_TALLNESS and not is_regular(silhouette):
            body = find_body(silhouette)
        if silhouette is None or body is None:
            raise UserError(
                "no whole body with its head at the top was found; give one upright whole-body "
                "view, or for views of the skull use the bone-scan-head recipe"
            )
        left, top, right, bottom = body.head
        pixels = uptake.pixels
        pixels[top:bottom, left:right] = uptake.hidden[top:bottom, left:right] = 0
        _refuse_print_in(body.below_shoulders, uptake.hidden)
    # A bladder or an injection site covers far less than a tenth of the body. It is clipped
    # before the resizing, whose filter would ring around it.
    white = float(min(2.5 * np.percentile(silhouette.uptake[silhouette.whole], 90), pixels.max()))
    values, affine = _resample(np.minimum(pixels, white), body.below_shoulders, shape)
    doubt = "the shoulders are not where a body's usually are, so the crop may be wrong; look at it"
    return Crop(
        image=_window(values, 0, white),
        affine=affine,
        confidence=body.confidence,
        source="located",
        uptake_ratio=None,
        pixel_mm=chosen.pixel_mm,
        source_shape=pixels.shape,
        scan_identity=scan_identity(chosen.pixels),
        notes=(doubt,) if body.confidence < DOUBTFUL_BODY else (),
    )


def fit_image(path: Path, *, frame: int | None, shape: tuple[int, int]) -> Crop:
    """Resize a whole image. 8-bit grey values are kept; deeper ones are stretched to 0..255."""
    with reading(path):
        chosen = read_frame(path, frame, None)
    rows, columns = chosen.pixels.shape
    values, affine = _resample(chosen.pixels, (0, 0, columns, rows), shape)
    black, white = (0, 255) if chosen.eight_bit else np.percentile(chosen.pixels, (0.1, 99.9))
    image = _window(values, black, white)
    shown = 255 - image if chosen.inverted else image
    identity = scan_identity(chosen.pixels)
    return Crop(shown, affine, 1.0, "whole", None, chosen.pixel_mm, (rows, columns), identity)


def _one_patient(uptake: Pixels) -> Silhouette | None:
    silhouette = find_silhouette(uptake)
    if not shows_anatomy(uptake, silhouette):
        raise UserError(NO_PATIENT)
    if silhouette and silhouette.has_rival:
        raise UserError("it shows several separate shapes; export one view to each file")
    return silhouette


def _refuse_print_in(box: Box, hidden: Mask) -> None:
    left, top, right, bottom = (max(0, round(edge)) for edge in box)
    rows, columns = np.nonzero(hidden[top:bottom, left:right])
    if rows.size > MAX_HIDDEN_PX:
        middle = rows.size // 2
        raise UserError(
            "text or another mark is printed on the patient inside the crop, near column "
            f"{left + columns[middle]}, row {top + rows[middle]}, and hides the counts; "
            "export it without annotations, or give the NM file of the counts"
        )


def _head_doubts(located: HeadFit | None, box: Box, shape: tuple[int, int]) -> tuple[str, ...]:
    doubts = []
    if located and located.fit < DOUBTFUL_FIT:
        doubts.append(
            f"the head's outline fits poorly ({located.fit:.2f}), so the joint's place is "
            "doubtful; look at the crop, or give `x` and `y`"
        )
    edges = np.reshape(box, (2, 2))
    in_frame = np.ptp(np.clip(edges, 0, shape[::-1]), axis=0).prod() / np.ptp(edges, axis=0).prod()
    if in_frame < MIN_IN_FRAME:
        doubts.append(f"{1 - in_frame:.0%} of the crop lies outside the frame and is left black")
    return tuple(doubts)


def _find_head(uptake: Pixels, faces_right: bool, pixel_mm: float | None) -> HeadFit | None:
    silhouette = _one_patient(uptake)
    if silhouette is None or is_regular(silhouette):
        return None
    if silhouette.tallness > BODY_TALLNESS:
        raise UserError(
            "it looks like a whole-body scan; give a lateral view of the skull, "
            "or use the bone-scan-body recipe"
        )
    smallest_px = max(MIN_HEAD_PX, MIN_HEAD_MM / pixel_mm if pixel_mm else 0)

    def is_head(head: HeadFit) -> bool:
        return head.fit >= MIN_FIT and head.length_px >= smallest_px

    head, turned = (fit_head(silhouette, facing) for facing in (faces_right, not faces_right))
    if is_head(turned) and turned.face_uptake > FACE_OVER_NAPE * head.face_uptake:
        raise UserError(
            f"the head faces {'left' if faces_right else 'right'}, as in the other side's view; "
            "correct `side` or `frame`, or `mirrored` if the image was flipped"
        )
    return head if is_head(head) else None


def _joint(
    head: HeadFit | None, centre_px: tuple[float, float] | None, shape: tuple[int, ...]
) -> complex:
    if centre_px is None:
        if head is None:
            raise UserError(
                "no head seen from the side was found; check the path and `frame`, "
                "or give the joint's column and row as `x` and `y`"
            )
        return head.joint_px
    if not (0 <= centre_px[0] < shape[1] and 0 <= centre_px[1] < shape[0]):
        raise UserError(
            f"the joint at {centre_px} lies outside its {shape[1]} columns and {shape[0]} rows; "
            "give `x` as the column and `y` as the row, in pixels"
        )
    return complex(*centre_px)


def _uptake_ratio(uptake: Uptake, joint_px: complex, parietal_px: complex) -> float | None:
    """Return None where the frame or print cuts a box, or the parietal one is empty."""
    sums = []
    for centre in (joint_px, parietal_px):
        top, left = round(centre.imag) - BOX_PX // 2, round(centre.real) - BOX_PX // 2
        place = np.s_[top : top + BOX_PX, left : left + BOX_PX]
        box = uptake.pixels[place] + uptake.floor
        if min(top, left) < 0 or box.size < BOX_PX**2 or uptake.hidden[place].any():
            return None
        sums.append(float(box.sum()))
    return sums[0] / sums[1] if sums[1] else None


def _resample(
    pixels: Pixels, box: Box, shape: tuple[int, int]
) -> tuple[Pixels, NDArray[np.float64]]:
    """Stretch the box to `shape`, black past the frame."""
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
