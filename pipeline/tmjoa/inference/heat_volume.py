"""Heat maps put back where they belong in the scan."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray

from tmjoa.imaging.prepared import Origin
from tmjoa.imaging.sampling import sample
from tmjoa.imaging.volume import Volume
from tmjoa.inference.bundle import RESEARCH_NOTICE
from tmjoa.inference.explain import Explanation

LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])
LEAST_SHEAR = 5e-5  # a cosine between two axes; a tilted gantry gives far more


def write_heat_volume(
    path: Path, origin: Origin, cases: Sequence[Sequence[Explanation]], synthetic: bool
) -> None:
    """Write a NIfTI file over the scan: 0 to 255 in each case's box, 0 elsewhere."""
    blank = _unsheared(Volume(np.zeros(origin.scan_shape, np.uint8), np.array(origin.scan_affine)))
    voxels, affine = blank.voxels, blank.affine
    for explanations in filter(None, cases):
        corners = np.concatenate([_corners(stack) for _, stack in _shown(explanations)])
        indices = np.linalg.solve(affine, corners.T)[:3]
        first = np.clip(np.floor(indices.min(1)), 0, voxels.shape[::-1]).astype(int)
        last = np.clip(np.ceil(indices.max(1)) + 1, 0, voxels.shape[::-1]).astype(int)
        region = voxels[first[2] : last[2], first[1] : last[1], first[0] : last[0]]
        grid = np.column_stack([affine[:, :3], affine @ (*first, 1)])
        np.maximum(region, heat_on(grid, region.shape, explanations), out=region)
    image = nibabel.Nifti1Image(voxels.T, LPS_TO_RAS @ affine)
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = RESEARCH_NOTICE + " Model of synthetic data." * synthetic
    nibabel.save(image, path)


def _unsheared(scan: Volume) -> Volume:
    """ITK opens no sheared grid, so such a scan gives way to a blank one with right angles."""
    turn, shear = np.linalg.qr(scan.affine[:3, :3] / scan.voxel_mm)
    if np.abs(np.triu(shear, 1)).max() < LEAST_SHEAR:
        return scan
    affine = scan.affine.copy()
    affine[:3, :3] = turn * shear.diagonal() * scan.voxel_mm
    indices = np.linalg.solve(affine, _corners(scan).T)[:3]
    first, last = np.rint(indices.min(1) + 0.5), np.rint(indices.max(1) - 0.5)
    affine[:, 3] = affine @ (*first, 1)
    return Volume(np.zeros((last - first + 1).astype(int)[::-1], np.uint8), affine)


def heat_on(
    grid: NDArray[np.float64], shape: tuple[int, ...], explanations: Sequence[Explanation]
) -> NDArray[np.uint8]:
    """One case's heat from 0 to 255, on a grid whose affine maps into the scan."""
    heat = np.sum([w * np.nan_to_num(sample(s, grid, shape)) for w, s in _shown(explanations)], 0)
    return np.asarray(255 * heat / max(heat.max(), 1e-30), np.uint8)


def _shown(explanations: Sequence[Explanation]) -> list[tuple[float, Volume]]:
    shown = [each for each in explanations if not each.record.diffuse] or explanations
    return [(each.share, stack) for each in shown for stack in _stacks(each)]


def _stacks(explanation: Explanation) -> Iterator[Volume]:
    """Each plane's heat maps as a volume whose voxels reach from slice to slice."""
    planes = min(len(explanation.record.slices.planes), len(explanation.heat))
    by_plane = np.split(explanation.heat, planes), np.split(explanation.slices.affines, planes)
    for heat, affines in zip(*by_plane, strict=True):
        affine = affines[0].copy()
        if (across := affines[-1][:, 3] - affine[:, 3]).any():
            affine[:, 2] = across / (len(affines) - 1)
        yield Volume(heat / planes, affine)


def _corners(stack: Volume) -> Any:
    edges = [(-0.5, size - 0.5) for size in stack.voxels.shape[::-1]]
    return np.reshape(np.meshgrid(*edges, 1), (4, -1)).T @ stack.affine.T
