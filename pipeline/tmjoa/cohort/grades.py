"""The order of a study's grades."""

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from tmjoa.cohort.rows import listing
from tmjoa.cohort.values import LABELS, NUMBER, SCALES, grade_key
from tmjoa.params import CohortSettings

MAX_GRADES = 12
WIDEST_STEP = 2  # between neighbouring numbers; a 9 after a 3 is more likely a code for "unknown"
SEVERITIES = ("doubtful", "minimal", "slight", "mild", "moderate", "severe")
WORD_SCALES = (
    SCALES[0],
    *((lowest, *SEVERITIES) for lowest in ("0", "none", "no", "normal", "absent", "healthy")),
)


def in_order(grades: Iterable[str | None], listed: Sequence[str | int] = ()) -> list[str]:
    """The distinct grades from the lowest up. `listed` is the setting `grades`.

    Raises ValueError where their order is not known.
    """
    found = set(filter(None, grades))
    if not listed and all(map(NUMBER.fullmatch, found)):
        return sorted(found, key=float)
    for scale in [[grade_key(str(grade)) for grade in listed]] if listed else WORD_SCALES:
        if found <= set(scale):
            return [grade for grade in dict.fromkeys(scale) if grade in found]
    raise ValueError(f"the order of {listing(map(repr, sorted(found)), MAX_GRADES)} is not known")


def cuts_the_label(grades: Collection[str], settings: CohortSettings) -> bool:
    """Whether the label's values are these grades, and not just ones and zeros beside them."""
    coded = {grade_key(str(v)) for v in (*(settings.positive or ()), *(settings.negative or ()))}
    return any(value in grades for value in coded - LABELS.keys())


def strays(grades: Iterable[str], listed: Sequence[str | int]) -> set[str]:
    """The values off the scale that `listed` gives, or else that most values suggest."""
    found = set(grades)
    if listed:
        return found - {grade_key(str(grade)) for grade in listed}
    numbers = sorted(filter(NUMBER.fullmatch, found), key=float)
    if 2 * len(numbers) <= len(found):
        scale = max(WORD_SCALES, key=lambda scale: len(found & set(scale)))
        return found - set(scale)
    numbers = [number for number in numbers if float(number) >= 0]
    kept = numbers[:1]
    for lower, higher in pairwise(numbers):
        if float(higher) - float(lower) > WIDEST_STEP and float(higher) > 5:
            break
        kept.append(higher)
    return found - set(kept)
