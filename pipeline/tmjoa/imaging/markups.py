"""Condyle centres in 3D Slicer's point lists (.mrk.json and .fcsv)."""

import csv
import json
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tmjoa.errors import UserError
from tmjoa.imaging.volume import Point, Side

SCHEMA = (
    "https://raw.githubusercontent.com/Slicer/Slicer/main/Modules/Loadable/Markups/"
    "Resources/Schema/markups-schema-v1.0.0.json#"
)
SIDE_WORDS: dict[Side, set[str]] = {"right": {"right", "rt", "r"}, "left": {"left", "lt", "l"}}
CONDYLE_WORDS = {"condyle", "condylar", "condylion", "co", "cd", "tmj", "joint"}
SIDE_AND_CONDYLE = re.compile(r"\b([lr])(co|cd|tmj)\b", re.IGNORECASE)
UPPER_TOOTH, LOWER_TOOTH = re.compile(r"U\d"), re.compile(r"L\d")
# Older .fcsv files give the system as a number.
TO_LPS = {"LPS": (1, 1, 1), "1": (1, 1, 1), "RAS": (-1, -1, 1), "0": (-1, -1, 1)}
MIN_PAIR_MM = 50
PAST_THE_MIDLINE_MM = 70  # from a condyle, which lies about 50 mm from it


def write_markups(path: Path, points: Mapping[Side, Point]) -> None:
    """Write condyle centres (LPS mm) as a .mrk.json point list."""
    control_points = [
        {"label": f"{side} condyle", "position": [round(float(value), 3) for value in point]}
        for side, point in sorted(points.items())
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": control_points}
    text = json.dumps({"@schema": SCHEMA, "markups": [markup]}, indent=2)
    path.write_text(text + "\n", encoding="utf-8")


def read_markup(path: Path, side: Side, leftwards: int | None = 1) -> Point | None:
    """Return one side's condyle in LPS mm, or None if the file marks only the other side.

    Labels name the side ("left condyle", "RCo"). Without such labels a lone point serves either
    side, and two points are told apart by where they lie. `leftwards` is the sign of x towards
    the patient's left: -1 in a mirrored scan, and None where the scan does not say.
    """
    points = _read_points(path)
    if any(UPPER_TOOTH.match(label) for label, _ in points):  # then L1 is no left, but an incisor
        points = [(LOWER_TOOTH.sub("", label), point) for label, point in points]
    named = {name: _named(path, points, name) for name in SIDE_WORDS}
    left, right = named["left"], named["right"]
    if left and right and leftwards and leftwards * (left[0] - right[0]) <= 0:
        raise UserError(
            f"{path.name}: the point labelled left lies on the patient's right of the one labelled "
            "right; correct the labels in Slicer, which shows the patient's left on your right"
        )
    if not points or named[side]:
        return named[side]
    if other := left or right:
        # A point that was deleted and placed again has lost its label.
        sides = SIDE_WORDS["left"] | SIDE_WORDS["right"]
        unnamed = (point for label, point in points if not _words(label) & sides)
        if any(abs(point[0] - other[0]) >= PAST_THE_MIDLINE_MM for point in unnamed):
            raise _unclear(path, side)
        return None
    if len(points) == 1:
        return points[0][1]
    if len(points) == 2 and leftwards:
        right, left = sorted((point for _, point in points), key=lambda point: leftwards * point[0])
        if abs(left[0] - right[0]) >= MIN_PAIR_MM:
            return left if side == "left" else right
    raise UserError(
        f"{path.name} holds {len(points)} points and none names a side; "
        'label the condyles "left condyle" and "right condyle" in Slicer'
    )


def _named(path: Path, points: list[tuple[str, Point]], side: Side) -> Point | None:
    """The point whose label names `side`; among several landmarks, the one naming the condyle."""
    worded = [(_words(label), point) for label, point in points]
    sided = [(words, point) for words, point in worded if words & SIDE_WORDS[side]]
    condyles = [
        point for words, point in sided if words & CONDYLE_WORDS or words <= SIDE_WORDS[side]
    ]
    if len(condyles) > 1 or (sided and not condyles):
        raise _unclear(path, side)
    return condyles[0] if condyles else None


def _unclear(path: Path, side: Side) -> UserError:
    return UserError(
        f"{path.name}: cannot tell which point is the {side} condyle; "
        f'label exactly one "{side} condyle" in Slicer'
    )


def _words(label: str) -> set[str]:
    """Split at punctuation and at capitals, so that "LCo" and "LCO" are {"l", "co"}."""
    label = SIDE_AND_CONDYLE.sub(r"\1 \2", label)
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", label)}


def _read_points(path: Path) -> list[tuple[str, Point]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        rows = _fcsv_rows(text) if path.suffix.lower() == ".fcsv" else _json_rows(text)
        points = []
        for label, system, position in rows:
            x, y, z = np.asarray_chkfinite(position, float) * TO_LPS[system.upper()]
            points.append((label, (float(x), float(y), float(z))))
    except OSError as error:
        raise UserError(f"cannot open {path}: {error.strerror}; correct its path") from error
    except (ValueError, LookupError, TypeError, AttributeError, csv.Error) as error:
        raise UserError(
            f"{path.name} is not a Slicer point list in LPS or RAS; save it again as .mrk.json"
        ) from error
    return points


def _json_rows(text: str) -> list[tuple[str, str, list[str]]]:
    return [
        (point.get("label", ""), markup.get("coordinateSystem", "LPS"), point["position"])
        for markup in json.loads(text)["markups"]
        if markup["type"] == "Fiducial"
        for point in markup.get("controlPoints", [])
        if point.get("positionStatus", "defined") == "defined"
    ]


def _fcsv_rows(text: str) -> list[tuple[str, str, list[str]]]:
    # Slicer wrote RAS before it began to state the system.
    stated = re.search(r"^#\s*CoordinateSystem\s*=\s*(\w+)", text, re.MULTILINE)
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    # Slicer 5 appends the point's status, where 2 means placed.
    placed = [row for row in csv.reader(lines) if row[14:15] in ([], ["2"])]
    return [(row[11], stated[1] if stated else "RAS", row[1:4]) for row in placed]
