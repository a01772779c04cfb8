"""A new case's clinical values, held against what a bundle learned from."""

from collections.abc import Iterator

from tmjoa.cohort.rows import listing
from tmjoa.errors import UserError
from tmjoa.inference.bundle import ClinicalRecord
from tmjoa.stats.clinical import Values, as_number, category_key

ODD = 6  # standard deviations from the mean, as another unit or a code for "unknown" would be


def clinical_doubts(record: ClinicalRecord, values: Values) -> Iterator[str]:
    """Whatever is filled in or bent is said. Raises UserError for text in place of a number."""
    fits = [fit for fold in record.folds for fit in fold.fits]
    empty, new, odd = [], [], []
    for name, kind in record.columns.items():
        value = values[name]
        if value is None:
            empty.append(name)
        elif kind == "category":
            if not any(category_key(value) in fit.categories.get(name, ()) for fit in fits):
                new.append(name)
        elif (number := as_number(value)) is None:
            raise UserError(f"The model takes a number for {name}, and was given {value!r}.")
        elif terms := [fit.numbers[name] for fit in fits if name in fit.numbers]:
            odd += [name] * all(abs(number - term.mean) > ODD * term.spread for term in terms)
    if empty:
        yield f"It has no value for {listing(empty)}, so the training cases' average stood in."
    if new:
        yield f"Its {listing(new)} is no category that the model learned, and counted as average."
    if odd:
        yield f"Its {listing(odd)} lies far from the training cases' values. Check the unit."
