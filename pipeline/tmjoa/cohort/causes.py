"""Problems as lines to print: one for each cause, with its rows."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from tmjoa.cohort.rows import Problem, in_sheet_order, listing

MAX_APART = 3  # so few lines of one cause are easier to act on with each one's details
MAX_VALUES = 12
MAX_ROW_RUNS = 100
QUOTED = re.compile(r"""((?<!\w)(?:'[^']*'|"[^"]*")(?!\w))""")
# What differs between the rows of one cause: a leading path, and quoted or bracketed text,
# lists after a colon, other paths, numbers and sides.
DETAIL = re.compile(
    rf"^(?:[A-Za-z]:)?[/\\].*?: |{QUOTED.pattern}|\([^()]*\)|(?<=scans: ).*?\. |(?<=only: ).*?\. "
    r"|\S*[/\\\d]\S*|\b(?:left|right)\b"
)


def by_cause(problems: Iterable[Problem]) -> list[Problem]:
    """The problems with those of one cause as one, whose message starts with their rows."""
    causes: dict[tuple[bool, str], list[Problem]] = {}
    for problem in in_sheet_order(problems):
        cause = DETAIL.sub("_", problem.message) if problem.line else problem.message
        causes.setdefault((problem.fatal, cause), []).append(problem)
    merged = []
    for same in causes.values():
        merged += [_as_one(same)] if len(same) > MAX_APART else same
    return merged


def _as_one(problems: Sequence[Problem]) -> Problem:
    first, rows = problems[0], row_list(problem.line or 0 for problem in problems)
    # Split at quoted text, the odd parts are the quoted ones.
    parts = [QUOTED.split(problem.message) for problem in problems]
    slots = [list(dict.fromkeys(slot)) for slot in zip(*parts, strict=False)]
    varying = [index for index, slot in enumerate(slots) if len(slot) > 1]
    if len(varying) > 1 or any(index % 2 == 0 for index in varying):
        return Problem(None, f"{rows}, each like {first}", first.fatal)
    message = "".join(listing(sorted(slot), MAX_VALUES) for slot in slots)
    return Problem(None, f"{rows}: {message}", first.fatal)


def row_list(lines: Iterable[int]) -> str:
    """`rows 2-5, 9`, or `row 2`."""
    numbers = sorted(set(lines))
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda e: e[1] - e[0])]
    texts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else run[0] for run in runs]
    return f"{'rows' if len(numbers) > 1 else 'row'} {listing(texts, MAX_ROW_RUNS)}"
