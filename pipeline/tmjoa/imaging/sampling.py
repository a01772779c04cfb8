"""Values of a scan on another grid."""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmjoa.imaging.volume import Volume

# A grid that strays from the scan's axes by less than this over its whole length follows them.
ALIGNED_VOXELS = 0.02
# Voxels are turned into floats this many at a time, so that they stay in the processor's cache.
BLOCK_VOXELS = 1 << 17


def centred_grid(centre_lps: ArrayLike, spacing_mm: float, size: int) -> NDArray[np.float64]:
    """The affine of a cube of `size`^3 voxels on LPS axes whose middle is `centre_lps`."""
    affine = np.diag([spacing_mm, spacing_mm, spacing_mm, 1.0])
    affine[:3, 3] = np.asarray(centre_lps) - spacing_mm * (size - 1) / 2
    return affine


def sample(
    volume: Volume, affine: NDArray[np.float64], shape: tuple[int, ...]
) -> NDArray[np.float32]:
    """The scan's values on a grid of `shape` (k, j, i) whose `affine` maps (i, j, k, 1) to LPS.

    Interpolation is linear, with the kernel widened where the grid is coarser than the scan.
    The result is NaN outside the field and on padding. Only voxels under the grid are read.
    """
    to_source = np.linalg.solve(volume.affine, affine)
    # From here on, indices are in array order on both sides.
    matrix, offset = to_source[2::-1, 2::-1], to_source[2::-1, 3]
    follows = np.abs(matrix).argmax(axis=1)
    steps = matrix[range(3), follows]
    stray = matrix.copy()
    stray[range(3), follows] = 0
    if len(set(follows)) < 3 or (np.abs(stray) @ shape).max() > ALIGNED_VOXELS:
        return _sample_oblique(volume, matrix, offset, shape)
    positions = [offset[a] + steps[a] * np.arange(shape[follows[a]]) for a in range(3)]
    values = _sample_lines(volume, positions, np.abs(steps))
    return np.ascontiguousarray(values.transpose(np.argsort(follows)))


def _sample_oblique(
    volume: Volume, matrix: NDArray[Any], offset: NDArray[Any], shape: tuple[int, ...]
) -> NDArray[np.float32]:
    """Crop and smooth along the scan's own axes, then turn the small result."""
    import SimpleITK as sitk

    corners = np.array(list(product(*[(0, size - 1) for size in shape]))) @ matrix.T + offset
    widths = np.linalg.norm(matrix, axis=1)
    steps = np.maximum(1, widths / 2)
    first = np.maximum(np.floor(corners.min(axis=0)), 0)
    last = np.minimum(np.ceil(corners.max(axis=0)), np.array(volume.voxels.shape) - 1)
    if (last < first).any():
        return np.full(shape, np.nan, np.float32)
    # Cells that tile the crop exactly keep the edge of the field where it is.
    counts = np.ceil((last - first + 1) / steps)
    steps = (last - first + 1) / counts
    first = first - 0.5 + steps / 2
    positions = [first[a] + steps[a] * np.arange(counts[a]) for a in range(3)]
    crop = sitk.GetImageFromArray(_sample_lines(volume, positions, widths))
    transform = sitk.AffineTransform(
        (matrix / steps[:, None])[::-1, ::-1].ravel().tolist(),
        ((offset - first) / steps)[::-1].tolist(),
    )
    size = [int(n) for n in shape[::-1]]
    turned = sitk.Resample(crop, size, transform, sitk.sitkLinear, defaultPixelValue=np.nan)
    return np.asarray(sitk.GetArrayFromImage(turned), np.float32)


def _sample_lines(
    volume: Volume, positions: list[NDArray[Any]], widths: NDArray[Any]
) -> NDArray[np.float32]:
    """Values at every combination of the fractional k, j and i in `positions`."""
    kernels = list(map(_kernel, positions, widths, volume.voxels.shape, strict=True))
    used = [np.flatnonzero(kernel.any(axis=0)) for kernel in kernels]
    values = np.full([len(line) for line in positions], np.nan, np.float32)
    if not all(len(indices) for indices in used):
        return values
    window = tuple(slice(indices[0], indices[-1] + 1) for indices in used)
    crop = np.asarray(volume.voxels[window])
    along_k, along_j, along_i = (k[:, part] for k, part in zip(kernels, window, strict=True))
    in_field = np.outer(along_j.any(axis=1), along_i.any(axis=1))
    for plane, weights in zip(values, along_k, strict=True):
        if (band := np.flatnonzero(weights)).size:
            slab = slice(band[0], band[-1] + 1)
            total, lost = _blend(crop[slab], weights[slab], volume.padding)
            total = along_j @ total @ along_i.T
            if lost is None:
                np.copyto(plane, total, where=in_field)
            else:
                kept = 1 - along_j @ lost @ along_i.T
                np.divide(total, kept, out=plane, where=in_field & (kept > 0.499))
    return values


def _kernel(positions: NDArray[Any], width: float, size: int) -> NDArray[np.float32]:
    """Triangle weights, shape (positions, size). A row sums to 1, or to 0 outside the field."""
    weights = 1 - np.abs(positions[:, None] - np.arange(size)) / max(width, 1.0)
    weights[weights < 1e-5] = 0
    weights[np.abs(positions - (size - 1) / 2) > size / 2 + 1e-5] = 0
    return np.asarray(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9), np.float32)


def _blend(
    slab: NDArray[Any], weights: NDArray[np.float32], padding: float | None
) -> tuple[NDArray[np.float32], NDArray[np.float32] | None]:
    """The weighted sum of the slices' data, and the weight that fell on padding, if any did."""
    total = np.empty(slab.shape[1:], np.float32)
    lost = None
    rows = max(1, BLOCK_VOXELS // slab[:, 0].size)
    for start in range(0, slab.shape[1], rows):
        part = slice(start, start + rows)
        block = slab[:, part].astype(np.float32, order="C").reshape(len(slab), -1)
        empty = None if padding is None else block == np.float32(padding)
        if slab.dtype.kind == "f":
            empty = ~np.isfinite(block) if empty is None else empty | ~np.isfinite(block)
        if empty is not None and empty.any():
            lost = np.zeros_like(total) if lost is None else lost
            np.copyto(block, 0, where=empty)
            np.dot(weights, empty.astype(np.float32), out=lost[part].reshape(-1))
        np.dot(weights, block, out=total[part].reshape(-1))
    return total, lost
