"""The normalised cube that a model sees of a scan."""

from collections.abc import Iterable

import numpy as np

from tmjoa.errors import UserError
from tmjoa.imaging.intensity import grey_levels, to_bytes, to_grey
from tmjoa.imaging.sampling import centred_grid, sample
from tmjoa.imaging.volume import Point, Volume

# Grey levels come from this cube around the joint, at 1 mm. Every field of view shows the same
# anatomy there, and at that resolution scanners differ little in noise and sharpness.
LEVELS_MM = 40
# The condylar head and its fossa lie within this distance of the centre.
JOINT_RADIUS_MM = 12.0
# A 40 mm dental field, or a joint at the rim of a large one, leaves up to half of that cube empty.
MAX_EMPTY_SHARE = 0.5


def cut_joint(
    volume: Volume, centre_lps: Point, *, mirror: bool, box_mm: float, spacing_mm: float
) -> Volume:
    """A uint8 cube around a joint, on LPS axes: `voxels[k, j, i]` runs along z, y and x.

    Soft tissue is 51, dense bone 153, and air 0, as is whatever lies outside the field. With
    `mirror`, i runs towards the patient's right. The affine maps into the scan either way.
    The box's only note is a doubt about the box itself.
    """
    _check_centre(volume, centre_lps)
    around = sample(volume, centred_grid(centre_lps, 1.0, LEVELS_MM), (LEVELS_MM,) * 3)
    levels = grey_levels(around)
    size = round(box_mm / spacing_mm)
    affine = centred_grid(centre_lps, spacing_mm, size)
    if mirror:
        affine[0] = [-spacing_mm, 0, 0, affine[0, 3] + spacing_mm * (size - 1)]
    voxels = to_grey(sample(volume, affine, (size,) * 3), levels)
    if voxels.min() == voxels.max():
        raise UserError(f"the box at {_place(centre_lps)} is blank; correct the joint's centre")
    notes: tuple[str, ...] = ()
    if (empty := np.isnan(around).mean()) > MAX_EMPTY_SHARE:
        notes = (
            f"Most of the box lies outside the scanned field ({empty:.0%} of the {LEVELS_MM} mm "
            "around the centre); check that the whole joint is in view.",
        )
    return Volume(voxels, affine, notes=notes, oriented=volume.oriented)


def fit_whole(volume: Volume, size: int) -> Volume:
    """The whole field in a uint8 cube of `size`^3 on LPS axes, with its proportions kept."""
    low, high = volume.bounds_lps
    affine = centred_grid((low + high) / 2, float((high - low).max()) / size, size)
    values = sample(volume, affine, (size,) * 3)
    data = values[np.isfinite(values)]
    if data.size == 0 or data.min() == data.max():
        raise UserError("every voxel has the same value; export the volume again")
    # A sparse mask is nearly all background, which therefore has no say in where white is.
    black = np.quantile(data, 0.005)
    brighter = data[data > black]
    black, white = (black, np.quantile(brighter, 0.995)) if brighter.size else (data.min(), black)
    voxels = to_bytes(values, float(black), float(white))
    return Volume(voxels, affine, notes=volume.notes, oriented=volume.oriented)


def _check_centre(volume: Volume, centre_lps: Point) -> None:
    if np.isnan(sample(volume, centred_grid(centre_lps, 1.0, 1), (1, 1, 1))).all():
        low, high = volume.bounds_lps
        raise UserError(
            f"the joint's centre {_place(centre_lps)} is outside the scanned field, which spans "
            f"{_place(low)} to {_place(high)}; give it in LPS mm (from RAS, negate x and y)"
        )
    to_slice = np.linalg.inv(volume.affine)[2]
    k, slices_per_mm = to_slice @ (*centre_lps, 1), np.linalg.norm(to_slice[:3])
    for below, above in volume.gaps:
        if max(below - k, k - above) < JOINT_RADIUS_MM * slices_per_mm:
            raise UserError(
                f"slices are missing through the joint at {_place(centre_lps)}, leaving a gap of "
                f"{(above - below) / slices_per_mm:.1f} mm; export the whole series again, or "
                "exclude this joint"
            )


def _place(point: Iterable[float]) -> str:
    return "({:.1f}, {:.1f}, {:.1f})".format(*point)
