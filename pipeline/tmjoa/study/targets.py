"""Which of a cohort's grade and findings have the cases to be learnt from."""

from collections.abc import Sequence
from dataclasses import replace

from tmjoa.cohort.grades import in_order
from tmjoa.cohort.rows import Row
from tmjoa.study.folds import Folds

FEWEST_PATIENTS = 5  # with a finding, and without it, among each fold's development patients


def with_targets(folds: Folds, rows: Sequence[Row], listed: Sequence[str | int]) -> Folds:
    """Like the labels, a value is withheld if its case only ever tests."""
    seen = set(folds.ever("train", "val"))
    numbers = range(len(folds.roles))

    def fewest(values: Sequence[int | None]) -> int:
        return min(
            len({rows[i].patient for i in folds.having(fold, "train", "val") if values[i] == value})
            for fold in numbers
            for value in (0, 1)
        )

    findings = {
        name: [row.findings[name] if index in seen else None for index, row in enumerate(rows)]
        for name in rows[0].findings
    }
    learnt = {name: each for name, each in findings.items() if fewest(each) >= FEWEST_PATIENTS}
    folds = replace(folds, findings=learnt)
    if any(len({rows[i].grade for i in folds.having(f, "val")} - {None}) < 2 for f in numbers):
        return folds
    scale = in_order((rows[index].grade for index in seen), listed)
    grades = [scale.index(r.grade) if r.grade and i in seen else None for i, r in enumerate(rows)]
    return replace(folds, scale=scale, grades=grades)


def skipped_notes(folds: Folds, rows: Sequence[Row]) -> list[str]:
    notes = [
        f"The finding {name} is skipped: it needs {FEWEST_PATIENTS} development patients with it "
        f"and {FEWEST_PATIENTS} without."
        for name in rows[0].findings
        if name not in folds.findings
    ]
    if not folds.scale and any(row.grade for row in rows):
        notes.append("The grade is skipped: the validation cases have fewer than two grades.")
    return notes
