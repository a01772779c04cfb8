"""Which of a sheet's early rows is its header, or which two are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, zip_longest

from tmjoa.cohort.columns import split_side
from tmjoa.cohort.values import LABELS, fold, looks_numeric

HEADER_WITHIN_ROWS = 50

IsKnown = Callable[[str], bool]


@dataclass(frozen=True)
class HeaderRows:
    names: list[str]
    start: int  # the index of the first
    stop: int  # the index of the row after the last
    known: int  # how many of the names are known

    @property
    def fit(self) -> tuple[int, int, int]:
        """Greater is likelier."""
        return self.known, sum(map(bool, self.names)), -self.start


def find_header(rows: Sequence[list[str]], is_known: IsKnown) -> HeaderRows:
    """The first of the rows with the most known cells, and failing that of the widest."""

    def candidate(names: list[str], start: int, stop: int) -> HeaderRows:
        return HeaderRows(names, start, stop, sum(map(is_known, set(names) - {""})))

    found = []
    for index, (row, below) in enumerate(pairwise([*rows, []])):
        if joined := _joined(row, below, is_known):
            found.append(candidate(joined, index, index + 2))
        else:
            found.append(candidate(row, index, index + 1))
    best = max(found, key=lambda each: each.fit, default=HeaderRows([], 0, 0, 0))
    return next(each for each in found if each.known == best.known) if best.known else best


def _joined(upper: list[str], lower: list[str], is_known: IsKnown) -> list[str] | None:
    """One header from two rows, as `Right TMJ` over `Grade` and `Erosion`. None if they are not."""
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    if upper == lower or not (any(upper) and any(lower)):
        return None
    if any(looks_numeric(cell) for cell in lower):
        return None
    # Above the ids, a header of two rows has one name. A row of data would have an id there.
    top, bottom = next(pair for pair in pairs if any(pair))
    stacked = top == bottom or not (top and bottom)
    groups = _sides_above(pairs, stacked=stacked) or (_sides_below(pairs) if stacked else {})
    # Without sides, each row must have a name of ours that the other lacks.
    only_above = any(top and bottom in ("", top) and is_known(top) for top, bottom in pairs)
    only_below = sum(is_known(cell) for cell in set(lower) - set(upper) if cell)
    if not groups and not (only_above and only_below >= (1 if stacked else 2)):
        return None

    def name(index: int, top: str, bottom: str) -> str:
        if index in groups:
            return f"{groups[index]} {bottom}"
        if top == bottom or not top or is_known(bottom):
            return bottom
        return f"{top} {bottom}".strip()

    return [name(index, *pair) for index, pair in enumerate(pairs)]


def _sides_above(pairs: Sequence[tuple[str, str]], *, stacked: bool) -> dict[int, str]:
    """The upper cell of each column under a side, if both sides have a column of one name."""
    # Saved as text, a merged cell is empty past its first column.
    uppers = [top for top, _ in pairs]
    tops = list(accumulate(uppers, lambda before, top: top or before, initial=""))[1:]
    under: dict[str, dict[int, str]] = {"left": {}, "right": {}}
    for index, (top, (_, bottom)) in enumerate(zip(tops, pairs, strict=True)):
        if (side := split_side(top)[0]) and bottom and bottom != top:
            under[side][index] = fold(bottom)
    both = set(under["left"].values()) & set(under["right"].values())
    spanning = len({tops[index] for index in under["left"]}) < len(under["left"])
    if not (spanning or (stacked and both - LABELS.keys())) or not both:
        return {}
    columns = under["left"] | under["right"]
    return {
        index: tops[index] for index, name in columns.items() if pairs[index][0] or name in both
    }


def _sides_below(pairs: Sequence[tuple[str, str]]) -> dict[int, str]:
    """The upper cell of each two columns that are its sides, as `Grade` over `R` and `L`."""
    groups: dict[int, str] = {}
    for index, ((top, first), (next_top, second)) in enumerate(pairwise(pairs)):
        sides = {split_side(first), split_side(second)}
        if top and next_top in ("", top) and sides == {("left", ""), ("right", "")}:
            groups |= {index: top, index + 1: top}
    return groups
