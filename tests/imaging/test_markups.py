import json

import pytest

from tmjoa.errors import UserError
from tmjoa.imaging.markups import read_markup, write_markups

RIGHT, LEFT = (-50.0, 12.5, 3.0), (51.0, 10.0, 4.0)


def ras(point):
    return (-point[0], -point[1], point[2])


def mrk(folder, points, system="LPS", **fields):
    rows = [{"label": label, "position": point} | fields for label, point in points]
    markup = {"type": "Fiducial", "coordinateSystem": system, "controlPoints": rows}
    path = folder / "points.mrk.json"
    path.write_text(json.dumps({"markups": [markup]}), encoding="utf-8")
    return path


def both(path, leftwards=1):
    return read_markup(path, "right", leftwards), read_markup(path, "left", leftwards)


def test_written_markups_read_back_and_state_their_system(tmp_path):
    write_markups(path := tmp_path / "a.mrk.json", {"left": LEFT, "right": RIGHT})
    assert both(path) == (RIGHT, LEFT)
    document = json.loads(path.read_text(encoding="utf-8"))
    assert "markups-schema" in document["@schema"]
    assert document["markups"][0]["coordinateSystem"] == "LPS"


@pytest.mark.parametrize("points", [{}, {"left": LEFT}])
def test_a_side_that_was_not_written_is_absent(tmp_path, points):
    write_markups(path := tmp_path / "a.mrk.json", points)
    assert both(path) == (None, points.get("left"))


@pytest.mark.parametrize(
    "labels",
    [("R", "L"), ("RCo", "LCo"), ("Co_rt", "Co_lt"), ("RIGHT TMJ", "Left-1"), ("F-2", "F-1")],
)
def test_labels_or_places_give_the_side_in_ras(tmp_path, labels):
    points = [(labels[1], ras(LEFT)), (labels[0], ras(RIGHT))]
    assert both(mrk(tmp_path, points, "RAS")) == (RIGHT, LEFT)


@pytest.mark.parametrize("condylion", ["Co", "CO"])
def test_the_condyles_are_picked_from_cephalometric_landmarks(tmp_path, condylion):
    others = [("RGo", (-45, 0, -50)), ("LGo", (45, 0, -50)), ("Me", (0, -70, -80))]
    teeth = [("U1", (0, -80, -40)), ("L1", (0, -78, -42))]
    condyles = [(f"R{condylion}", RIGHT), (f"L{condylion}", LEFT)]
    assert both(mrk(tmp_path, [*others, *teeth, *condyles])) == (RIGHT, LEFT)
    with pytest.raises(UserError, match="none names a side"):
        read_markup(mrk(tmp_path, teeth), "left")


@pytest.mark.parametrize(
    ("header", "stored", "status"),
    [
        ("# CoordinateSystem = LPS", tuple, ",2,0"),
        ("# CoordinateSystem = 1", tuple, ""),
        ("# CoordinateSystem = RAS", ras, ""),
        ("# CoordinateSystem = 0", ras, ""),
        ("", ras, ""),
    ],
)
def test_fcsv(tmp_path, header, stored, status):
    row = '1,{},{},{},0,0,0,1,1,1,0,"{}, condyle",,{}'
    lines = [row.format(*stored(p), side, status) for side, p in [("right", RIGHT), ("left", LEFT)]]
    unplaced = row.format(0, 0, 0, "left condyle", ",0,0")
    path = tmp_path / "points.fcsv"
    path.write_text("\r\n".join(["# Markups", header, *lines, unplaced]), encoding="utf-8-sig")
    assert both(path) == (RIGHT, LEFT)


def test_a_point_that_was_never_placed_is_ignored(tmp_path):
    assert both(mrk(tmp_path, [("left", (0, 0, 0))], positionStatus="undefined")) == (None, None)


def test_a_point_that_was_placed_again_is_not_passed_over_for_lack_of_a_label(tmp_path):
    path = mrk(tmp_path, [("left condyle", LEFT), ("head-3", RIGHT)])
    assert read_markup(path, "left") == LEFT
    with pytest.raises(UserError, match='label exactly one "right condyle"'):
        read_markup(path, "right")
    assert both(mrk(tmp_path, [("left condyle", LEFT), ("Nasion", (0, -75, 30))])) == (None, LEFT)


def test_swapped_labels_are_refused_unless_the_scan_is_mirrored(tmp_path):
    path = mrk(tmp_path, [("left", RIGHT), ("right", LEFT)])
    with pytest.raises(UserError, match="labelled left lies on the patient's right"):
        both(path)
    assert both(path, leftwards=-1) == (LEFT, RIGHT)


@pytest.mark.parametrize(
    ("points", "leftwards", "message"),
    [
        ([("F-1", RIGHT), ("F-2", (-45, 0, 0))], 1, "none names a side"),
        ([("F-1", RIGHT), ("F-2", LEFT)], None, "none names a side"),
        ([("left", LEFT), ("left condyle", LEFT)], 1, "which point is the left"),
        ([("LGo", LEFT)], 1, "which point is the left"),
        ([("left", (1, 2))], 1, "not a Slicer point list"),
        ([("left", (1, 2, float("nan")))], 1, "not a Slicer point list"),
    ],
)
def test_doubtful_points_are_refused(tmp_path, points, leftwards, message):
    with pytest.raises(UserError, match=message):
        read_markup(mrk(tmp_path, points), "left", leftwards)


def test_unreadable_files_are_named(tmp_path):
    path = tmp_path / "gone.mrk.json"
    with pytest.raises(UserError, match=r"cannot open .*gone"):
        read_markup(path, "left")
    path.write_text('{"markups": [', encoding="utf-8")
    with pytest.raises(UserError, match="not a Slicer point list"):
        read_markup(path, "left")
