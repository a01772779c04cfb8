import numpy as np
import pytest

from tests.imaging.scan_builders import CENTRE, small_box, toy_scan
from tmjoa.imaging.slices import cut_slices

PLANES = ["axial", "sagittal", "coronal"]


@pytest.mark.parametrize("mirror", [False, True])
def test_each_pixel_maps_to_its_voxel(mirror):
    box = small_box(toy_scan(noise=50), mirror=mirror)
    slices = cut_slices(box, PLANES, 5, 0.6)
    assert (slices.images.shape, slices.affines.shape) == ((15, 30, 30), (15, 4, 4))
    row, column = np.indices((30, 30))
    pixels = np.stack([column, row, 0 * row, 0 * row + 1], axis=2)
    for image, affine in zip(slices.images, slices.affines, strict=True):
        i, j, k, _ = np.rint(pixels @ np.linalg.solve(box.affine, affine).T).astype(int).T
        np.testing.assert_array_equal(image, box.voxels[k, j, i].T)


def test_slices_face_as_radiologists_view_them():
    axial, sagittal, coronal = cut_slices(small_box(toy_scan()), PLANES, 1, 0.6).affines[:, :3, :2]
    left, back, down = [1, 0, 0], [0, 1, 0], [0, 0, -1]
    assert axial.T.tolist() == [left, back]
    assert sagittal.T.tolist() == [back, down]
    assert coronal.T.tolist() == [left, down]


def test_slices_are_even_over_the_middle_span():
    heights = cut_slices(small_box(toy_scan()), ["axial"], 6, 0.6).affines[:, 2, 3] - CENTRE[2]
    np.testing.assert_allclose(heights, [-7.5, -4.5, -1.5, 1.5, 4.5, 7.5])
