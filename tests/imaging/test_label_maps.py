from dataclasses import replace

import numpy as np
import pytest

from tests.imaging.jaw_builders import CONDYLES, apart_mm, toy_mandible
from tests.imaging.scan_builders import points_of, write_itk
from tmjoa.errors import UserError
from tmjoa.imaging.label_maps import mandible_in, read_mandible
from tmjoa.imaging.mandible import at_millimetres, mask_condyles
from tmjoa.imaging.read import read_volume
from tmjoa.imaging.volume import Volume

JAW = toy_mandible()
X, Y, Z = np.moveaxis(points_of(JAW.affine, JAW.voxels.shape), -1, 0)
# A plate above both condyles, which ends short of the field's edges.
SKULL = (np.abs(X) < 62) & (np.abs(Y + 20) < 30) & (np.abs(Z - 10) < 3)


def condyles(labels):
    return mask_condyles(mandible_in(labels, labels), labels)


def assert_found(found, expected):
    assert found.keys() == expected.keys()
    assert all(apart_mm(found[side], expected[side]) < 1.5 for side in expected)


@pytest.mark.parametrize(("mandible", "skull"), [(2, 1), (1, 2), (7, 200)])
def test_the_mandible_is_known_by_its_shape(mandible, skull):
    assert_found(condyles(replace(JAW, voxels=mandible * JAW.voxels + skull * SKULL)), CONDYLES)


def test_the_halves_of_a_mandible_may_have_a_label_each():
    halves = JAW.voxels * np.where(X < 0, 1, 2)
    assert_found(condyles(replace(JAW, voxels=halves + 3 * SKULL)), CONDYLES)


def test_a_segments_name_decides_where_its_shape_cannot(tmp_path):
    head = JAW.voxels * (apart := np.hypot(np.hypot(X - 50, Y), Z) < 12)
    labels = (3 * head + SKULL + 2 * JAW.voxels * ~apart * (Z < -30)).astype(np.uint8)
    path = write_itk(tmp_path / "a.seg.nrrd", replace(JAW, voxels=labels))
    with pytest.raises(UserError, match=r"a\.seg\.nrrd: no label in it is shaped like a mandible"):
        read_mandible(path, JAW)
    fields = "".join(
        f"Segment{n}_LabelValue:={n + 1}\nSegment{n}_Name:={name}\n"
        for n, name in enumerate(["Skull", "Mandibular canal", "Left condyle"])
    )
    path.write_bytes(path.read_bytes().replace(b"\n\n", f"\n{fields}\n".encode(), 1))
    assert_found(mask_condyles(read_mandible(path, JAW), JAW), {None: CONDYLES["left"]})


@pytest.mark.parametrize(
    ("voxels", "message"),
    [
        (SKULL, "another bone"),
        (SKULL | JAW.voxels, "another bone"),
        (SKULL * np.where(X < 0, 1, 2), "no label in it is shaped like a mandible"),
        (JAW.voxels * np.arange(JAW.voxels.size).reshape(X.shape), "no label map"),
    ],
    ids=["skull", "all-bone-as-one", "no-mandible-among-labels", "a-scan"],
)
def test_another_bone_never_gives_a_centre(voxels, message):
    with pytest.raises(UserError, match=message):
        condyles(replace(JAW, voxels=voxels))


@pytest.fixture(scope="module")
def dental(public_data):
    """A dental CBCT's label map: 1 is the skull, 2 the mandible, 3 and 4 the teeth."""
    return at_millimetres(read_volume(public_data / "mandibles" / "dental-cbct-labels.nii.gz"))


def test_a_real_label_map_gives_the_same_centres_however_it_is_numbered(dental):
    expected = condyles(replace(dental, voxels=dental.voxels == 2))
    renumbered = np.array([0, 2, 1, 5, 3, 4])[dental.voxels]
    assert condyles(replace(dental, voxels=renumbered)) == expected
    i, j, k = start = np.round(expected["left"]).astype(int) - 22
    affine = dental.affine + np.outer([*start, 0], [0, 0, 0, 1])
    one_joint = Volume(renumbered[k : k + 44, j : j + 44, i : i + 44], affine)
    assert_found(condyles(one_joint), {None: expected["left"]})


def test_real_teeth_and_skull_do_not_pass_for_a_mandible(dental):
    with pytest.raises(UserError, match="no label in it is shaped like a mandible"):
        condyles(replace(dental, voxels=np.where(dental.voxels == 2, 0, dental.voxels)))
