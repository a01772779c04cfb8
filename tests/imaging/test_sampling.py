import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from tests.imaging.scan_builders import points_of
from tmjoa.imaging.sampling import centred_grid, sample
from tmjoa.imaging.volume import Volume

TURNS = [np.eye(4), np.eye(4)]
TURNS[1][:3, :3] = Rotation.from_euler("xyz", [0.2, 0.1, -0.3]).as_matrix()
either_path = pytest.mark.parametrize("turn", TURNS, ids=["aligned", "oblique"])


def cube(voxels, spacing_mm=1.0, **fields):
    return Volume(voxels, centred_grid((0, 0, 0), spacing_mm, len(voxels)), **fields)


@given(
    order=st.permutations([0, 1, 2]),
    steps=st.tuples(*[st.sampled_from([-2.5, -1, -0.3, 0.4, 1, 1.3, 3])] * 3),
    oblique=st.booleans(),
    axis=st.integers(0, 2),
)
def test_a_ramp_is_reproduced_on_any_grid(order, steps, oblique, axis):
    slope, shape, turn = np.eye(3)[axis], (4, 5, 6), TURNS[oblique]
    volume = cube(points_of(centred_grid((0, 0, 0), 1, 40), (40,) * 3) @ slope)
    affine = np.eye(4)
    affine[:3, :3] = np.eye(3)[:, order] * steps
    affine[:3, 3] = -affine[:3, :3] @ (2.1, 2.2, 1.3)
    found = sample(volume, turn @ affine, shape)
    assert found.dtype == np.float32
    # A widened kernel lies up to 0.09 voxels off its centre. An oblique grid is interpolated
    # twice, and the worst corner of any of these is 0.22 off. Both are well short of half a voxel.
    allowed = 0.25 if oblique else 0.09
    np.testing.assert_allclose(found, points_of(turn @ affine, shape) @ slope, atol=allowed)


def test_the_scans_own_grid_gives_its_voxels():
    volume = cube(np.random.default_rng(0).integers(-999, 999, (9, 9, 9), np.int16), 0.3)
    np.testing.assert_array_equal(sample(volume, volume.affine, (9, 9, 9)), volume.voxels)


@either_path
@pytest.mark.parametrize("spacing_mm", [0.7, 2.3])
@pytest.mark.parametrize("fill", [-32768, np.nan])
def test_outside_and_padding_are_nan_and_do_not_bleed(turn, spacing_mm, fill):
    voxels = np.full((20, 20, 20), 100, np.float32 if np.isnan(fill) else np.int16)
    voxels[:, :, 15:] = fill
    grid, shape = turn @ centred_grid((0, 0, 0), spacing_mm, 36), (36,) * 3
    found = sample(cube(voxels, padding=-32768), grid, shape)
    points = points_of(grid, shape)
    depth_mm = np.minimum(10 - np.abs(points).max(axis=3), 5 - points[..., 0])
    assert np.isnan(found[depth_mm < -0.1]).all()
    assert np.isfinite(found[depth_mm > 1.2]).all()
    np.testing.assert_allclose(found[np.isfinite(found)], 100, atol=0.01)
    assert np.isnan(sample(cube(voxels), turn @ centred_grid((99, 0, 0), 1, 4), (4, 4, 4))).all()


@either_path
def test_shrinking_smooths_first(turn):
    checkerboard = (np.indices((60, 60, 60)).sum(axis=0) % 2 * 1000).astype(np.int16)
    found = sample(cube(checkerboard), turn @ centred_grid((0.5, 0.5, 0.5), 4, 7), (7, 7, 7))
    np.testing.assert_allclose(found, 500, atol=10)


@either_path
def test_shrinking_makes_no_copy_of_the_scan(turn):
    volume = cube(np.ones((240, 240, 240), np.int16), 0.25)
    sample(volume, turn, (2, 2, 2))
    tracemalloc.start()
    sample(volume, turn @ centred_grid((0, 0, 0), 2, 30), (30, 30, 30))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < volume.voxels.nbytes / 4
