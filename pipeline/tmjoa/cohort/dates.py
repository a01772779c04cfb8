"""Dates as people write them. Day and month are told apart by the whole column, never guessed."""

import datetime
import re
from collections.abc import Callable, Iterable

from tmjoa.cohort.advice import or_set
from tmjoa.params import CohortSettings

# In English whatever the locale, which the standard library's names follow.
MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
ORDERS = {"day-first": "dmy", "month-first": "mdy", "year-first": "ymd"}
TIME = re.compile(r"[t ,]+\d{1,2}:\d\d.*")
NOISE = re.compile(r"(?<=\d)(st|nd|rd|th)\b|\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*")


class AmbiguousColumn(ValueError):
    """The fault lies with the column as a whole, so it is reported once."""


def date_parser(
    column: Iterable[str], settings: CohortSettings, day_zero: datetime.date
) -> Callable[[str], datetime.date]:
    """A parser for the cells of `column`. Serial numbers count from `day_zero`."""
    order = settings.date_order
    readings = {cell: _readings(cell, day_zero) for cell in set(column)}
    fitting = set(ORDERS).intersection(*(dates for dates in readings.values() if dates))

    def parse(text: str) -> datetime.date:
        if not readings[text]:
            raise ValueError("is not a date. Write it like 2024-03-31.")
        dates = {readings[text][o] for o in ([order] if order else fitting) if o in readings[text]}
        if len(dates) == 1:
            return dates.pop()
        if order:
            raise ValueError(f"is not {order}, as the settings say. Write it like 2024-03-31.")
        if dates:
            fix = or_set(
                settings, "date_order", "day-first", "say which comes first: for example, "
            )
            raise AmbiguousColumn(
                f"could be {' or '.join(map(str, sorted(dates)))}, and no other date settles "
                f"it. Write the dates like 2024-03-31{fix}."
            )
        if len(readings[text]) == len(ORDERS) and len(set(readings[text].values())) == 1:
            return readings[text]["day-first"]
        raise AmbiguousColumn(
            "is in a column that mixes day-first and month-first dates. Write them all like "
            "2024-03-31."
        )

    return parse


def _readings(cell: str, day_zero: datetime.date) -> dict[str, datetime.date]:
    """The date that `cell` is under each order that can read it."""
    text = NOISE.sub("", TIME.sub("", cell.casefold()))
    if compact := re.fullmatch(r"(\d{4})(\d\d)(\d\d)(\.0)?", text):  # as in DICOM
        text = "-".join(compact.groups()[:3])
    if re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", text):  # a date cell that has lost its format
        return dict.fromkeys(ORDERS, day_zero + datetime.timedelta(int(text[:5])))
    fields = re.findall(r"[0-9]+|[a-z]+", text)
    if len(fields) != 3:
        return {}
    if len(fields[0]) == 4 and fields[0].isdecimal():
        layouts = dict.fromkeys(ORDERS, "ymd")
    elif fields[0].isalpha() or fields[1].isalpha():
        layouts = dict.fromkeys(ORDERS, "mdy" if fields[0].isalpha() else "dmy")
    else:
        layouts = ORDERS
    dates = {o: _date(**dict(zip(layout, fields, strict=True))) for o, layout in layouts.items()}
    return {order: date for order, date in dates.items() if date}


def _date(y: str, m: str, d: str) -> datetime.date | None:
    named = [n for n, name in enumerate(MONTHS, start=1) if len(m) > 2 and name.startswith(m)]
    try:
        year = int(y) + (0 if len(y) != 2 else 2000 if int(y) < 69 else 1900)
        date = datetime.date(year, named[0] if named else int(m), int(d))
    except ValueError, OverflowError:
        return None
    return date if 1900 <= year < 2100 else None
