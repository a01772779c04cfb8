"""The visits of one joint, in order, for its pages."""

import datetime
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tmjoa.cohort.rows import Row, ScanInFile
from tmjoa.imaging.volume import Side
from tmjoa.inference.predict import Prediction, Refusal, Scored
from tmjoa.report.pictures import overview

ONE_NUMBER = re.compile(r"(?P<before>\D*)(?P<number>\d+(\.\d{1,2})?)(?P<after>\D*)")


@dataclass(frozen=True)
class Visit:
    name: str
    prediction: Prediction
    picture: NDArray[np.uint8]
    change: float | None  # in probability, since the visit before


def visits_by_side(
    rows: Sequence[Row], outcomes: Mapping[ScanInFile, Sequence[Scored | Refusal]]
) -> dict[Side | None, list[Visit]]:
    """Of one patient's joints that were scored more than once."""
    scored: dict[Side | None, list[tuple[Row, Scored]]] = {}
    for row in _in_order(rows):
        for each in outcomes.get(row.scan, ()):
            if not isinstance(each, Refusal) and row.side in (None, each[0].side):
                scored.setdefault(each[0].side, []).append((row, each))
    visits: dict[Side | None, list[Visit]] = {}
    for side, found in scored.items():
        before: float | None = None
        for row, (prediction, case) in found if len(found) > 1 else ():
            name = (
                ", ".join(str(part) for part in (row.visit, row.date) if part) or f"row {row.line}"
            )
            change = None if before is None else prediction.probability - before
            visits.setdefault(side, []).append(
                Visit(name, prediction, overview(case.box, 224), change)
            )
            before = prediction.probability
    return visits


def _in_order(rows: Sequence[Row]) -> list[Row]:
    """By date, or else by the visits' one number if they differ in nothing else, or as listed."""
    if all(row.date for row in rows):
        return sorted(rows, key=lambda row: row.date or datetime.date.min)
    # Several numbers, as in a date, may run from the largest unit or from the smallest.
    named = [(name, row) for row in rows if (name := ONE_NUMBER.fullmatch(row.visit or ""))]
    wordings = {(name["before"], name["after"]) for name, _ in named}
    if len(named) < len(rows) or len(wordings) > 1:
        return list(rows)
    return [row for _, row in sorted(named, key=lambda pair: float(pair[0]["number"]))]
