"""Views that must not be taken for a patient's counts: colour palettes and test sources."""

import numpy as np
import pydicom
import pytest
from matplotlib import colormaps
from PIL import Image

import tmjoa
from tests.imaging.planar_builders import body, head, real_counts, skull_counts, write_nm
from tmjoa.errors import UserError
from tmjoa.imaging.planar.crops import fit_image

SKULL = skull_counts()[0][0]
GREY = np.minimum(4 * SKULL, 255).astype(np.uint8)
LEVELS = np.arange(256, dtype=np.uint8)


def palette(name):
    return colormaps[name](LEVELS, bytes=True)[:, :3]


def write_indexed(path, indices, colours):
    tables = {}
    for channel, values in zip(("Red", "Green", "Blue"), colours.T, strict=True):
        tables[f"{channel}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tables[f"{channel}PaletteColorLookupTableData"] = (257 * values.astype("<u2")).tobytes()
    return write_nm(path, indices, photometric="PALETTE COLOR", **tables)


def write_coloured(path, indices, colours):
    if path.stem == "indexed":
        return write_indexed(path, indices, colours)
    if path.suffix == ".dcm":
        scan = pydicom.dcmread(write_nm(path, indices))
        scan.set_pixel_data(colours[indices], "RGB", 8)
        scan.save_as(path)
    else:
        Image.fromarray(colours[indices]).save(path)
    return path


@pytest.mark.parametrize("name", ["rgb.png", "rgb.jpg", "rgb.dcm", "indexed.dcm"])
@pytest.mark.parametrize("colours", ["jet", "hot", "hot_r", "viridis", "Greens", "bone"])
def test_a_colour_palette_is_refused(tmp_path, name, colours):
    with pytest.raises(UserError, match=r"it is in colour.*grey scale"):
        head(write_coloured(tmp_path / name, GREY, palette(colours)))


@pytest.mark.parametrize("colours", ["jet", "hot", "inferno"])
def test_a_body_in_colour_is_refused(tmp_path, public_data, colours):
    grey = np.minimum(real_counts(public_data), 255).astype(np.uint8)
    with pytest.raises(UserError, match="it is in colour"):
        body(write_coloured(tmp_path / "rgb.png", grey, palette(colours)))


def test_a_grey_palette_is_looked_up(tmp_path):
    plain = head(write_nm(tmp_path / "plain.dcm", GREY))
    order = np.random.default_rng(0).permutation(LEVELS)
    indices = order.argsort().astype(np.uint8)[GREY]
    shuffled = write_indexed(tmp_path / "indexed.dcm", indices, np.stack([order] * 3, axis=1))
    assert np.abs(head(shuffled).image - plain.image.astype(int)).mean() < 1
    assert np.array_equal(fit_image(shuffled, frame=None, shape=GREY.shape).image, GREY)


def source(kind, shape):
    """A test source's counts in a frame of that shape."""
    down, across = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
    sheet, disc = (abs(down) < 0.8) & (abs(across) < 0.85), np.hypot(down, across) < 0.7
    expected = {
        "flood": 20 * sheet,
        "weak flood": 0.1 + 3 * sheet,
        "sloping flood": 20 * sheet * (1 + 0.3 * across),
        "round flood": 0.3 + 20 * disc,
        "cut round flood": 0.3 + 20 * disc * (down < 0.5),
        "full field": np.full(shape, 50),
        "stray counts": np.full(shape, 0.05),
        "point source": 300 * np.exp(-(down**2 + across**2) / 0.003),
        "line source": 50 * (abs(across) < 0.02) * sheet,
        "bars": 40 * sheet * (0.65 + 0.35 * np.sin(25 * across)),
        "round bars": 40 * disc * (0.65 + 0.35 * np.sin(25 * across)),
    }[kind]
    return np.random.default_rng(0).poisson(expected).astype(np.uint16)


@pytest.mark.parametrize(
    "kind",
    [
        *("flood", "weak flood", "sloping flood", "round flood", "cut round flood"),
        *("full field", "stray counts", "point source", "line source"),
    ],
)
def test_a_view_without_a_patient_is_refused(tmp_path, kind):
    square = write_nm(tmp_path / "square.dcm", source(kind, (256, 256)))
    for given in ({}, {"centre_px": (128, 128)}):
        with pytest.raises(UserError, match="no patient is in view"):
            head(square, **given)
    with pytest.raises(UserError, match="no patient is in view"):
        body(write_nm(tmp_path / "tall.dcm", source(kind, (1024, 256))))


@pytest.mark.parametrize("kind", ["bars", "round bars"])
def test_a_bar_phantom_is_neither_head_nor_body(tmp_path, kind):
    with pytest.raises(UserError, match="no head"):
        head(write_nm(tmp_path / "square.dcm", source(kind, (256, 256))))
    with pytest.raises(UserError, match=r"no whole body|no patient"):
        body(write_nm(tmp_path / "tall.dcm", source(kind, (1024, 256))))


def test_check_stops_on_a_flood_source(tmp_path):
    write_nm(tmp_path / "flood.dcm", source("flood", (1024, 256)))
    (tmp_path / "labels.csv").write_text("patient,path,label\nP1,flood.dcm,0\n", encoding="utf-8")
    problems = tmjoa.check(tmp_path / "labels.csv", recipe="bone-scan-body").problems
    assert any(each.fatal and "no patient is in view" in str(each) for each in problems)
