"""Print around the patient leaves the crop as it was, and print on the patient is refused."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from tests.imaging.planar_builders import body, head, real_counts, skull_counts, write_nm
from tests.imaging.printed_pages import (
    FONTS,
    FORMATS,
    MARKS,
    Screen,
    distance_from_patient,
    lettering,
    print_at_random,
    stamp,
)
from tmjoa.errors import UserError
from tmjoa.imaging.planar.frames import read_frame
from tmjoa.imaging.planar.uptake import read_uptake
from tmjoa.phantom.bone_scan_anatomy import whole_body

SKULL = skull_counts()[0][0]
NAME = "CANARY^NAME"


@pytest.fixture(scope="module")
def real(public_data):
    return real_counts(public_data)


def assert_same(crop, clean):
    """Up to the noise of the air that the print covered. A letter differs by over 100."""
    difference = np.abs(crop.image - clean.image.astype(int))
    assert crop.affine == pytest.approx(clean.affine, abs=0.5)
    assert difference.mean() < 1.5
    assert difference.max() < 30


def assert_print_is_ignored(folder, crop, screen, clean, printed):
    assert np.abs(printed - clean).max() > 30
    assert_same(crop(screen.save(printed, folder / "a")), crop(screen.save(clean, folder / "b")))


@pytest.mark.parametrize(
    ("size_px", "column", "row", "ink", "screen"),
    [
        (8, 4, 4, 255, Screen(60)),
        (12, 2, 150, 40, Screen(60, on_white=True)),
        (14, 80, 20, 255, Screen(60, on_white=True, suffix="jpg")),
        (16, 60, 8, 120, Screen(100, suffix="dcm")),
        (32, 2, 2, 255, Screen(40)),
    ],
)
def test_a_name_beside_the_head_changes_nothing(tmp_path, size_px, column, row, ink, screen):
    clean = screen.show(SKULL)
    printed = stamp(clean, lettering(NAME, size_px), column, row, ink)
    assert_print_is_ignored(tmp_path, head, screen, clean, printed)


@pytest.mark.parametrize(
    ("words", "size_px", "column", "row", "ink", "screen"),
    [
        ("CANARY", 8, 14, 700, 255, Screen(150)),
        (NAME, 28, 4, 30, 255, Screen(150, on_white=True)),
        (NAME, 18, 60, 880, 255, Screen(150, suffix="dcm")),
        ("0042\nF 54", 18, 190, 620, 255, Screen(150, on_white=True, suffix="jpg")),
        ("0042", 14, 20, 560, 35, Screen(278)),
        ("R", 60, 16, 720, 120, Screen(80)),
        ("L", 12, 120, 700, 255, Screen(150)),
    ],
    ids=["tiny", "above", "below", "jpeg", "dim", "large", "between the legs"],
)
def test_a_label_beside_the_real_body_changes_nothing(
    tmp_path, real, words, size_px, column, row, ink, screen
):
    clean = screen.show(real)
    printed = stamp(clean, lettering(words, size_px, FONTS[1]), column, row, ink)
    assert_print_is_ignored(tmp_path, body, screen, clean, printed)


@pytest.mark.parametrize("mark", ["scale bar", "ramp", "frame", "banner"])
def test_other_marks_change_nothing(tmp_path, real, mark):
    for crop, counts, screen in ((head, SKULL, Screen(60)), (body, real, Screen(150, True))):
        clean = screen.show(counts)
        rng = np.random.default_rng(1)
        printed = print_at_random(clean, distance_from_patient(clean), mark, rng)
        assert_print_is_ignored(tmp_path, crop, screen, clean, printed)


@pytest.mark.parametrize("ink", [30, 4095, 65535])
def test_a_name_burnt_into_the_counts_changes_nothing(tmp_path, real, ink):
    name = lettering("KIM", 36, FONTS[1])
    for crop, counts, row in ((head, SKULL, 4), (body, real, 770)):
        printed = stamp(counts, np.rot90(name), 4, row, ink).round().astype(np.uint16)
        clean = crop(write_nm(tmp_path / "clean.dcm", counts))
        assert_same(crop(write_nm(tmp_path / "printed.dcm", printed)), clean)


@pytest.mark.parametrize("paper", [0, 128, 255])
@pytest.mark.parametrize("on_white", [False, True])
def test_a_caption_in_a_margin_of_any_shade_changes_nothing(tmp_path, paper, on_white):
    screen = Screen(60, on_white)
    clean = np.pad(screen.show(SKULL), 60, constant_values=paper)
    printed = stamp(clean, lettering(NAME, 20), 10, 20, 255 * (paper < 200))
    printed = stamp(printed, lettering("R", 20), 340, 340, 255 * (paper < 200))
    assert_print_is_ignored(tmp_path, head, screen, clean, printed)


@pytest.mark.parametrize("paper", [0, 40])
def test_a_whole_screen_with_a_ramp_larger_than_the_head(tmp_path, paper):
    screen = Screen(60)
    printed = clean = np.pad(screen.show(SKULL), ((30, 314), (300, 244)), constant_values=paper)
    for row in range(10, 560, 30):
        printed = stamp(printed, lettering(NAME, 16), 20, row)
    printed = stamp(printed, np.ones((500, 60)), 700, 50, np.linspace(255, 0, 500)[:, None])
    assert_print_is_ignored(tmp_path, head, screen, clean, printed)


def test_white_letters_on_a_pale_ground_change_nothing(tmp_path):
    screen = Screen(60, on_white=True)
    clean = 40 + 0.8 * screen.show(SKULL)
    printed = stamp(clean, lettering("KIM", 20), 6, 110, 0)
    assert_print_is_ignored(tmp_path, head, screen, clean, printed)


def test_print_blurred_by_resizing_is_removed(tmp_path, real):
    screen = Screen(150)
    clean = screen.show(real)
    printed = stamp(clean, lettering("KIM", 16), 16, 700)
    larger = [Screen(255, zoom=2).show(grey) for grey in (clean, printed)]
    assert_print_is_ignored(tmp_path, body, screen, *larger)


def test_coloured_labels_on_a_grey_scan_are_removed(tmp_path, real):
    clean = Screen(150).show(real)
    rgb = [stamp(clean, lettering("KIM", 20), 16, 700, ink) for ink in (0, 0, 255)]
    Image.fromarray(np.dstack(rgb).round().astype(np.uint8)).save(tmp_path / "blue.png")
    assert_same(body(tmp_path / "blue.png"), body(Screen(150).save(clean, tmp_path / "clean")))


@pytest.mark.parametrize("suffix", ["png", "jpg"])
@pytest.mark.parametrize(("size_px", "ink"), [(8, 255), (12, 255), (24, 255), (14, 200), (14, 0)])
def test_text_on_the_patient_inside_the_crop_is_refused(tmp_path, real, suffix, size_px, ink):
    for crop, counts, white, place in ((head, SKULL, 60, (105, 118)), (body, real, 150, (70, 260))):
        screen = Screen(white, suffix=suffix)
        printed = stamp(screen.show(counts), lettering("KIM 042", size_px), *place, ink)
        with pytest.raises(UserError, match=r"printed on the patient inside the crop, near column"):
            crop(screen.save(printed, tmp_path / "scan"))


def test_text_on_the_patient_outside_the_crop_is_no_reason_to_refuse(tmp_path):
    screen = Screen(60)
    clean = screen.show(SKULL)
    assert_print_is_ignored(
        tmp_path, head, screen, clean, stamp(clean, lettering("KIM", 12), 100, 215)
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_scan_without_print_keeps_every_count(tmp_path, real, seed):
    rng = np.random.default_rng(seed)
    drawn = rng.poisson(20 * whole_body(rng, 3.0)[0])
    for counts in (skull_counts(seed, (4, 0))[0][0], drawn, rng.binomial(real, 1 / (1 + seed))):
        frame = read_frame(write_nm(tmp_path / "scan.dcm", counts.astype("u2")), None, "anterior")
        uptake = read_uptake(frame)
        assert np.array_equal(uptake.pixels, counts)
        assert not uptake.hidden.any()


@pytest.mark.parametrize("peak", [300, 5000])
def test_metastases_and_a_catheter_are_no_print(tmp_path, real, peak):
    rng, sources = np.random.default_rng(0), np.zeros(real.shape)
    sources[*rng.choice(np.argwhere(real > 50), 40).T] = 25
    sources[430:700, 125] = 5
    hot = (real + rng.poisson(peak * ndimage.gaussian_filter(sources, 2))).astype(np.uint16)
    frame = read_frame(write_nm(tmp_path / "scan.dcm", hot), None, "anterior")
    assert np.array_equal(read_uptake(frame).pixels, hot)


@pytest.mark.parametrize("size_px", [9, 14, 30])
def test_text_burnt_into_the_counts_on_the_patient_is_refused(tmp_path, real, size_px):
    printed = stamp(real, lettering("KIM WAX", size_px), 70, 260, 4095).round().astype(np.uint16)
    with pytest.raises(UserError, match="printed on the patient"):
        body(write_nm(tmp_path / "scan.dcm", printed))


@pytest.mark.slow
def test_random_print_leaves_most_crops_the_same(tmp_path, real):
    outcomes = []
    for seed in range(1000, 1200):
        rng = np.random.default_rng(seed)
        if seed % 2:
            crop, counts, whites = head, skull_counts(seed)[0][0], (40, 60, 100)
        else:
            counts = real if seed % 4 else rng.poisson(20 * whole_body(rng, 0.0)[0])
            crop, whites = body, (80, 150, 278)
        screen = Screen(rng.choice(whites), rng.random() < 0.5, rng.choice(FORMATS))
        printed = clean = screen.show(counts)
        distance = distance_from_patient(clean)
        for mark in rng.choice(MARKS, rng.integers(1, 4)):
            printed = print_at_random(printed, distance, mark, rng)
        plain = crop(screen.save(clean, tmp_path / "clean"))
        try:
            found = crop(screen.save(printed, tmp_path / "printed"))
        except UserError:
            outcomes.append("refused")
            continue
        difference = np.abs(found.image - plain.image.astype(int))
        corners = np.array([(0, 0, 0, 1), (*plain.image.shape[::-1], 0, 1)]).T
        moved_px = np.abs((found.affine - plain.affine) @ corners).max()
        if difference.mean() < 1.5 and difference.max() < 45:
            outcomes.append("same")
        else:
            outcomes.append("moved" if 0.3 < moved_px <= 5 else "differs")
    print({outcome: outcomes.count(outcome) for outcome in set(outcomes)})
    assert outcomes.count("same") >= 0.9 * len(outcomes)
    assert outcomes.count("refused") + outcomes.count("differs") <= 0.04 * len(outcomes)
