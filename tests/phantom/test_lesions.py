import numpy as np
import pytest

from tests.phantom.joints import offsets_lps
from tmjoa.imaging.box import cut_joint
from tmjoa.imaging.read import read_volume
from tmjoa.imaging.slices import cut_slices
from tmjoa.phantom.cbct import make_joint
from tmjoa.phantom.lesions import GRADES, Lesion, draw_lesions
from tmjoa.phantom.scanner import SCANNERS, write_scan


@pytest.mark.parametrize(
    ("lesion", "sign", "volume_mm3"),
    [
        (Lesion("flattening", 2), -1, (60, 300)),
        (Lesion("erosion", 1), -1, (1.5, 5)),  # half a ball of radius 1 is 2.1
        (Lesion("osteophyte", 3, forward_deg=70), 1, (20, 150)),
        (Lesion("sclerosis", 4), 1, (30, 134)),  # less than half a ball, as cortex is dense already
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_each_lesion_adds_or_removes_bone_on_the_front_of_the_head(lesion, sign, volume_mm3):
    scanner = SCANNERS[0]
    ill = make_joint(0, 0, "left", [lesion], scanner=scanner, with_mask=True)
    change = ill.voxels - make_joint(0, 0, "left", [], scanner=scanner).voxels
    assert np.sign(change.sum()) == sign
    assert volume_mm3[0] < ill.lesion_mask.sum() * scanner.spacing_mm**3 < volume_mm3[1]
    _, back, up = offsets_lps(ill, ill.lesion_mask).mean(axis=0)
    assert back < 0 < up


def test_a_cyst_is_a_hole_with_a_dense_rim():
    ill = make_joint(0, 0, "left", [Lesion("cyst", 3)], scanner=SCANNERS[0])
    change = ill.voxels - make_joint(0, 0, "left", [], scanner=SCANNERS[0]).voxels
    hole, rim = offsets_lps(ill, change < -150), offsets_lps(ill, change > 300)
    assert np.linalg.norm(hole - hole.mean(axis=0), axis=1).max() < 1.6
    assert np.linalg.norm(rim - hole.mean(axis=0), axis=1).min() > 1.2


@pytest.mark.parametrize(("side", "outwards"), [("left", 1), ("right", -1)])
def test_a_lateral_lesion_is_lateral_on_both_sides(side, outwards):
    ill = make_joint(0, 1, side, [Lesion("erosion", 1.5, along=0.7)], with_mask=True)
    assert outwards * offsets_lps(ill, ill.lesion_mask)[:, 0].mean() > 4


def test_higher_grades_change_more_bone():
    def changed(patient, grade):
        lesions = draw_lesions(np.random.default_rng(patient), grade)
        joint = make_joint(0, patient, "left", lesions, scanner=SCANNERS[1], with_mask=True)
        return joint.lesion_mask.sum()

    mild, moderate, severe = (np.mean([changed(n, grade) for n in range(4)]) for grade in GRADES)
    assert 0 < 2 * mild < moderate < severe


@pytest.mark.parametrize("scanner", SCANNERS, ids=lambda scanner: scanner.name)
@pytest.mark.parametrize(
    "lesion", [Lesion("erosion", 1), Lesion("sclerosis", 3)], ids=lambda lesion: lesion.kind
)
@pytest.mark.parametrize(("patient", "side"), [(0, "left"), (1, "right"), (2, "left")])
def test_small_lesions_survive_preprocessing(scanner, lesion, patient, side, tmp_path):
    def preprocess(joint):
        path = tmp_path / f"{joint.label}{scanner.suffix}"
        write_scan(path, joint.voxels, joint.affine)
        box = cut_joint(
            read_volume(path), joint.centre_lps, mirror=side == "left", box_mm=40, spacing_mm=0.25
        )
        slices = cut_slices(box, ["axial", "sagittal"], count=24, span=0.6)
        return slices.images.astype(float).reshape(2, 24, 160, 160)

    ill, well = (make_joint(0, patient, side, kept, scanner=scanner) for kept in ([lesion], []))
    ill_slices, well_slices = preprocess(ill), preprocess(well)
    sign = 1 if lesion.kind == "sclerosis" else -1
    muscle = well_slices[1, -3:, 110:140, 10:30]  # medial to the neck
    # Contrast is a share of the step from soft tissue to cortex, so that grey scales compare.
    slice_step = np.quantile(well_slices, 0.98) - muscle.mean()
    scan_step = np.quantile(well.voxels, 0.98) - np.median(well.voxels)
    in_scan = (sign * (ill.voxels.astype(float) - well.voxels)).max() / scan_step
    for change in sign * (ill_slices - well_slices):
        kept, to_noise = change.max() / slice_step / in_scan, change.max() / muscle.std()
        area_mm2 = (change > 3 * muscle.std()).sum() * 0.25**2
        print(f"{scanner.name} {lesion.kind}: kept {kept:.0%}, {to_noise:.0f} x noise")
        assert kept > 0.5  # slices are 1 mm apart, so the deepest point may lie between two
        assert to_noise > 5
        assert area_mm2 > 1
