from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.imaging.jaw_builders import CONDYLES, apart_mm, toy_mandible
from tmjoa.errors import UserError
from tmjoa.imaging.label_maps import mandible_in
from tmjoa.imaging.mandible import mandible_points, mask_condyles, shaped_condyles
from tmjoa.imaging.read import read_volume

JAW = toy_mandible()


def assert_found(found, expected):
    assert found.keys() == expected.keys()
    assert all(apart_mm(found[side], expected[side]) < 1.5 for side in expected)


@pytest.mark.parametrize("turn_deg", [(0, 0, 0), (20, 0, 0), (-20, 0, 0), (0, 12, 0), (0, 0, 20)])
def test_the_condyles_are_found_however_the_head_is_turned(turn_deg):
    move = np.eye(4)
    move[:3, :3] = Rotation.from_rotvec(turn_deg, degrees=True).as_matrix()
    mask = replace(JAW, affine=move @ JAW.affine)
    assert_found(mask_condyles(mask, mask), {s: move[:3, :3] @ c for s, c in CONDYLES.items()})


def test_specks_are_ignored():
    voxels = 255 * JAW.voxels
    voxels[76, -3:, :3] = 255
    assert_found(mask_condyles(replace(JAW, voxels=voxels), JAW), CONDYLES)


def test_half_a_mandible_gives_one_centre_without_a_side():
    assert_found(
        mask_condyles(replace(JAW, voxels=JAW.voxels[..., :60]), JAW), {None: CONDYLES["right"]}
    )


def test_a_coronoid_process_does_not_stand_in_for_a_lost_condyle():
    assert_found(mask_condyles(toy_mandible(without="left"), JAW), {"right": CONDYLES["right"]})


def test_the_scans_edge_cuts_a_condyle_off_but_the_masks_does_not():
    assert mask_condyles(*[replace(JAW, voxels=JAW.voxels[:68])] * 2) == {}
    assert_found(mask_condyles(replace(JAW, voxels=JAW.voxels[:75]), JAW), CONDYLES)


def test_an_empty_mask_is_refused():
    with pytest.raises(UserError, match="no mandible"):
        mask_condyles(replace(JAW, voxels=0 * JAW.voxels), JAW)


@pytest.mark.slow
def test_every_condyle_of_the_public_masks(public_data):
    paths = sorted((public_data / "mandibles").iterdir())
    assert len(paths) == 36
    for path in paths:
        labels = read_volume(path)
        mask = mandible_in(labels, labels)
        found, points = mask_condyles(mask, labels), mandible_points(mask)
        assert shaped_condyles(mask, labels) == list(found.values())
        if path.name == "TCGA-CV-A6JY.nrrd":  # this mask has no left ramus
            assert list(found) == ["right"]
        else:
            across = np.subtract(found["left"], found["right"])
            assert 85 < across[0] < 120
            assert np.abs(across[1:]).max() < 15
        for centre in found.values():
            around = points[np.linalg.norm(points - centre, axis=1) < 15] - centre
            assert np.linalg.norm(around, axis=1).min() < 2
            assert 2 < around[:, 2].max() < 9
            assert around[:, 1].max() < 11
