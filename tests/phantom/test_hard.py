import sys

import numpy as np
import pytest

from tests.phantom.joints import millimetres_from_centre
from tests.studies.harness import run
from tmjoa.phantom.anatomy import condyle
from tmjoa.phantom.artefacts import streaks, with_motion
from tmjoa.phantom.cbct import diagnose, draw_patient, make_joint, write_cohort
from tmjoa.phantom.lesions import HARD_SIZE, REACH_MM, draw_lesions
from tmjoa.phantom.tissue import ScannerGrid
from tmjoa.phantom.variants import Variant, draw_variants, plant_variants, unusual

GRID = ScannerGrid((40, 40, 40), 0.5, np.c_[np.diag([0.5, 0.5, 0.5, 0])[:, :3], (40, -10, -10, 1)])


def test_a_hard_cohort_has_the_same_rows_and_other_scans(tmp_path):
    rows = write_cohort(tmp_path / "usual", patients=1, seed=1)
    assert write_cohort(tmp_path / "hard", patients=1, seed=1, hard=True) == rows
    usual, hard = ((tmp_path / name / rows[0]["path"]).read_bytes() for name in ("usual", "hard"))
    assert len(usual) == len(hard)
    assert usual != hard


@pytest.mark.skipif(
    "X86_V4" not in np.show_config("dicts")["SIMD Extensions"].get("found", ()),
    reason="needs AVX-512",
)
def test_a_scan_with_streaks_is_the_same_without_avx512(tmp_path):
    program = (
        "import sys; from tmjoa.phantom.cbct import make_joint; "
        "make_joint(1, 1, 'left', hard=True).voxels.tofile(sys.argv[1])"
    )
    held_back = {"NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR"}
    run(sys.executable, "-c", program, tmp_path / "voxels", **held_back)
    assert (tmp_path / "voxels").read_bytes() == make_joint(
        1, 1, "left", hard=True
    ).voxels.tobytes()


def test_hard_lesions_are_the_usual_ones_made_smaller():
    usual, hard = (
        [lesion for n in range(20) for lesion in diagnose(0, n, "left", hard=hard)[1]]
        for hard in (False, True)
    )
    assert usual
    assert [(each.kind, each.size_mm) for each in hard] == [
        (each.kind, HARD_SIZE * each.size_mm) for each in usual
    ]


# These three joints have streaks, motion and all kinds of variant between them.
@pytest.mark.parametrize("patient", [4, 7, 9])
def test_variants_and_artefacts_do_not_know_the_label(patient):
    lesions = draw_lesions(np.random.default_rng(0), "mild")
    ill = make_joint(1, patient, "right", lesions, hard=True, with_mask=True)
    well = make_joint(1, patient, "right", [], hard=True, with_mask=True)
    assert ill.lesion_mask.any()
    assert not well.lesion_mask.any()
    # Blur and motion each spread a change a little.
    assert millimetres_from_centre(ill, ill.voxels != well.voxels).max() < REACH_MM + 3


@pytest.mark.parametrize(
    ("kind", "bone", "dense", "lost"),
    [
        ("groove", -1, 0, 0),
        ("tubercle", 1, 0, 0),
        ("bone island", 0, 1, 0),
        ("marrow space", 0, 0, 1),
    ],
)
def test_each_variant_makes_its_own_change(kind, bone, dense, lost):
    anatomy = draw_patient(0, 0).anatomy
    points = np.meshgrid(*[np.arange(-10, 10, 0.4, dtype=np.float32)] * 3)
    before = condyle(anatomy, points)
    after, islands, spaces = plant_variants(anatomy, [Variant(kind, 1, 0, 0)], points, before)
    assert np.sign((after < 0).sum() - (before < 0).sum()) == bone
    assert (islands.max(), spaces.max()) == (dense, lost)
    assert (before[islands + spaces > 0] < -anatomy.cortex_mm).all()


def test_hard_condyles_vary_more_and_most_have_a_variant():
    rng = np.random.default_rng(0)
    usual = [draw_patient(0, n).anatomy for n in range(200)]
    hard = [unusual(anatomy, rng) for anatomy in usual]
    spreads = [np.std([each.condyle_radii_mm for each in some], axis=0) for some in (usual, hard)]
    assert (spreads[1] > 1.15 * spreads[0]).all()
    assert np.mean([bool(draw_variants(rng)) for _ in range(500)]) == pytest.approx(0.76, abs=0.05)


def test_motion_doubles_a_point_and_keeps_its_brightness():
    hu = np.zeros(GRID.shape, np.float32)
    hu[20, 20, 20] = 1000
    moved = with_motion(hu, GRID, np.random.default_rng(0))
    assert np.count_nonzero(moved) == 2
    assert moved.sum() == pytest.approx(1000)


def test_streaks_are_bright_and_dark_and_run_through_neighbouring_slices():
    rays = streaks(GRID, np.random.default_rng(0))
    assert rays.min() < -100 < 100 < rays.max()
    assert np.corrcoef(rays[10].ravel(), rays[20].ravel())[0, 1] > 0.99
