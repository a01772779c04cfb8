"""The words of an id, or of a file's name."""

import re

from tmjoa.cohort.paths import loosely
from tmjoa.cohort.values import SIDES

Words = tuple[str, ...]

# A letter that ends a number, as in 0042R.nrrd.
TRAILING_LETTER = re.compile(r"(?<=\d)(?=[LR](?![A-Za-z\d]))")
# A word for the joint or for a side that is joined to another, as in LTMJ, 0042Rt and scanLeft.
JOINED_WORD = re.compile(
    r"(?i:(tmj|joint|condyle)s?|(left|right)(?=side|tmj|joint|condyle)|(?<=\d)[lr]t(?![a-z\d]))"
    r"|((?<![A-Za-z])(left|right)|Left|Right)(?![a-z])|(?<![A-Z])(LEFT|RIGHT)(?![A-Z])"
)


def words(text: str) -> Words:
    return tuple(re.findall(r"[^\W_]+", loosely(text)))


def words_with_sides(text: str) -> Words:
    """Like `words`. Where no side stands alone, one that is joined to a word is split from it."""
    plain = words(TRAILING_LETTER.sub(" ", text))
    return plain if SIDES.keys() & plain else words(JOINED_WORD.sub(r" \g<0> ", text))


def words_beside(name: str, patient: str) -> Words:
    """The words of `name` without the `patient`'s id, whose own L or R is no side."""
    found, own = words_with_sides(name), words_with_sides(patient)
    for start in range(len(found)):
        if found[start : start + len(own)] == own:
            return found[:start] + found[start + len(own) :]
    return tuple(word for word in found if word not in own)
