"""Which rows train, validate and test, in each fold of a study.

Patients are dealt out once and remembered, so a score changes only when the data or the model do.
Who tests is dealt first and alone. The others, the development patients, are then either
cross-validated or cut into one training and one validation part.
"""

import datetime
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from tmjoa.cohort.dealing import Dealer, Deals, Patients, numbered_folds
from tmjoa.cohort.rows import Row, group_rows, listing
from tmjoa.cohort.split_counts import require_both_classes
from tmjoa.errors import UserError
from tmjoa.params import SplitSettings
from tmjoa.store.hashing import hash_values

DEVELOPMENT = "development"
USUAL_VAL = 0.2  # of the unmarked patients, where only the sheet asks for a validation part


@dataclass(frozen=True)
class Split:
    """Under cross-validation every development row has the role "val", and trains as well.

    `inner` parts the validation rows by patient. Each inner fold is scored by fits, and by blend
    weights, that were made without it.
    """

    names: list[str]  # of each fold; for site and scanner, the one left out
    roles: list[list[str]]  # [fold][row]: "train", "val", "test" or "none"
    inner: list[list[int | None]]  # [fold][row]; None for a row that does not validate
    cross_validated: bool
    deals: Deals  # by patient id; pass them back
    cut: datetime.date | None  # of a split by date; pass it back


def outer_deal(settings: SplitSettings) -> str:
    """The name of the deal that decides who tests."""
    return {
        "holdout": f"test share {settings.test:g}, seed {settings.seed}",
        "kfold": f"{settings.folds} test folds, seed {settings.seed}",
        "date": f"test by date, {settings.test_from or f'share {settings.test:g}'}",
    }.get(settings.protocol, f"test by {settings.protocol}")


def marks_deal(settings: SplitSettings) -> str:
    """The name under which the sheet's own marks are kept, since they outlive its column."""
    return f"marked in the sheet, within ({outer_deal(settings)})"


def inner_deal(settings: SplitSettings, fold: str, val: float | None) -> str:
    """The name of a fold's deal of development patients. A site's name is hashed, for git."""
    how = f"validation share {val:g}" if val else f"{settings.inner_folds} inner folds"
    return f"{how}, seed {settings.seed}, within ({outer_deal(settings)}) {hash_values(fold)[:8]}"


def make_folds(
    rows: Sequence[Row],
    settings: SplitSettings,
    tokens: Mapping[str, str],
    deals: Deals,
    cut: datetime.date | None = None,
) -> Split:
    """Split the included, labelled `rows` by patient, moving no patient that `deals` hold."""
    if not rows:
        raise UserError("No row is both labelled and included, so there is nothing to train on.")
    dealer = Dealer(deals, tokens)
    first_time = not deals.get(outer_deal(settings))
    patients = group_rows(rows, lambda row: row.patient)
    marked = {p: part for p, own in patients.items() if (part := _sheet_part(own))}
    if settings.protocol == "holdout":
        folds = _holdout(rows, patients, marked, settings, dealer)
    else:
        # The sheet's own test set stays unseen, so these protocols can be used to choose a model.
        patients = {p: own for p, own in patients.items() if marked.get(p) != "test"}
        marked = {}
        if not patients:
            raise UserError("The sheet's `split` column marks every patient test. Clear it.")
        if settings.protocol == "kfold":
            folds = _kfold(rows, patients, settings, dealer)
        elif settings.protocol == "date":
            _require_column(patients, "date")
            cut = settings.test_from or cut or _choose_cut(patients, settings.test)
            folds = _by_date(rows, patients, cut, dealer.parts(outer_deal(settings)))
        else:
            folds = _leave_one_out(rows, patients, settings.protocol)

    if "val" not in marked.values():
        marked = {}  # the sheet's `train` then only means "not test"
    val = settings.val or (USUAL_VAL if marked else None)
    inner = []
    for name, roles in folds.items():
        if val:
            _carve_validation(rows, roles, marked, val, inner_deal(settings, name, val), dealer)
        else:
            roles[:] = ["val" if role == DEVELOPMENT else role for role in roles]
        # A single validation part's inner folds only score a blend, and are not kept.
        keeper = Dealer({}, tokens) if val else dealer
        inner.append(_inner_folds(rows, roles, settings, inner_deal(settings, name, None), keeper))
    require_both_classes(rows, folds, None if val else inner, settings, first_time=first_time)
    return Split(list(folds), list(folds.values()), inner, not val, dealer.deals, cut)


def _sheet_part(own: Sequence[Row]) -> str | None:
    parts = {row.split for row in own if row.split}
    if len(parts) > 1:
        raise UserError(
            f"Patient {own[0].patient!r} is in {' and '.join(sorted(parts))}. "
            "Give all their rows one split."
        )
    return parts.pop() if parts else None


def _holdout(
    rows: Sequence[Row],
    patients: Patients,
    marked: Mapping[str, str],
    settings: SplitSettings,
    dealer: Dealer,
) -> dict[str, list[str]]:
    name, named = outer_deal(settings), set(marked.values())
    dealer.parts(name).update({p: m if m == "test" else DEVELOPMENT for p, m in marked.items()})
    if marked:
        dealer.parts(marks_deal(settings)).update(marked)
    shares = {DEVELOPMENT: 1 - settings.test, "test": settings.test}
    if "test" in named and "train" not in named:  # which says that the rest do not test
        shares = {DEVELOPMENT: 1}
    parts = dealer.deal(name, patients, shares)
    return {"holdout": [parts[row.patient] for row in rows]}


def _kfold(
    rows: Sequence[Row], patients: Patients, settings: SplitSettings, dealer: Dealer
) -> dict[str, list[str]]:
    shares = numbered_folds(settings.folds)
    tested_in = dealer.deal(outer_deal(settings), patients, shares)

    def role(row: Row, fold: str) -> str:
        if row.patient not in patients:
            return "none"
        return "test" if tested_in[row.patient] == fold else DEVELOPMENT

    return {fold: [role(row, fold) for row in rows] for fold in shares}


def _leave_one_out(rows: Sequence[Row], patients: Patients, column: str) -> dict[str, list[str]]:
    _require_column(patients, column)
    groups = {p: {getattr(row, column) for row in own} for p, own in patients.items()}
    names = sorted(set().union(*groups.values()))
    if len(names) < 2:
        raise UserError(
            f"Leaving one {column} out needs at least two, and every row has {names[0]!r}. "
            "Set split.protocol to kfold or holdout."
        )

    def role(row: Row, left_out: str) -> str:
        if row.patient not in patients:
            return "none"
        if getattr(row, column) == left_out:
            return "test"
        return "none" if left_out in groups[row.patient] else DEVELOPMENT

    return {name: [role(row, name) for row in rows] for name in names}


def _by_date(
    rows: Sequence[Row], patients: Patients, cut: datetime.date, parts: dict[str, str]
) -> dict[str, list[str]]:
    def by_date(row: Row) -> str:
        return "test" if row.date and row.date >= cut else DEVELOPMENT

    for patient, own in patients.items():
        sides = set(map(by_date, own))
        # Dates corrected across the cut move a patient, who would else have no row left.
        if parts.get(patient) not in sides:
            parts[patient] = DEVELOPMENT if DEVELOPMENT in sides else "test"

    def role(row: Row) -> str:
        kept = row.patient in patients and parts[row.patient] == by_date(row)
        return by_date(row) if kept else "none"

    return {f"from {cut}": [role(row) for row in rows]}


def _choose_cut(patients: Patients, share: float) -> datetime.date:
    """The date from which the patients first seen hold nearest to `share` of the rows."""
    rows_by_date: Counter[datetime.date] = Counter()
    for own in patients.values():
        rows_by_date[min(row.date for row in own if row.date)] += len(own)
    dates = sorted(rows_by_date, reverse=True)[:-1]
    if not dates:
        raise UserError(
            "Every patient was first seen on the same date, so a split by date has no cut. "
            "Set split.protocol to holdout or kfold."
        )
    tested = dict(zip(dates, accumulate(rows_by_date[date] for date in dates), strict=True))
    wanted = share * rows_by_date.total()
    return min(dates, key=lambda date: abs(tested[date] - wanted))


def _having(rows: Sequence[Row], roles: Sequence[str], role: str) -> Patients:
    chosen = (row for row, own in zip(rows, roles, strict=True) if own == role)
    return group_rows(chosen, lambda row: row.patient)


def _carve_validation(
    rows: Sequence[Row],
    roles: list[str],
    marked: Mapping[str, str],
    share: float,
    name: str,
    dealer: Dealer,
) -> None:
    """Turn the fold's development roles into "train" and "val", looking at no test row."""
    patients = _having(rows, roles, DEVELOPMENT)
    dealer.parts(name).update({p: marked[p] for p in patients if p in marked})
    parts = dealer.deal(name, patients, {"train": 1 - share, "val": share})
    for index, row in enumerate(rows):
        if roles[index] == DEVELOPMENT:
            roles[index] = parts[row.patient]


def _inner_folds(
    rows: Sequence[Row], roles: Sequence[str], settings: SplitSettings, name: str, dealer: Dealer
) -> list[int | None]:
    shares = numbered_folds(settings.inner_folds)
    parts, names = dealer.deal(name, _having(rows, roles, "val"), shares), list(shares)
    pairs = zip(rows, roles, strict=True)
    return [names.index(parts[row.patient]) if role == "val" else None for row, role in pairs]


def _require_column(patients: Patients, column: str) -> None:
    lines = {row.line for own in patients.values() for row in own if getattr(row, column) is None}
    if lines:
        raise UserError(
            f"A split by {column} needs a {column} in every row, and there is none in row "
            f"{listing(sorted(lines))}. Fill in the `{column}` column, or exclude those rows."
        )
