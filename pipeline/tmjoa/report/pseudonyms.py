"""Names for patients and cases that can be shown to others."""

import hashlib
from collections import Counter

from tmjoa.stats.cases import Cases


def pseudonyms(cases: Cases) -> list[tuple[str, str]]:
    """Return each case's patient and case pseudonym, such as `P012` and `P012-2`."""
    patients = cases.text("patient").tolist()
    # Chart numbers follow the date of the first visit, so their order is not kept.
    shuffled = sorted(set(patients), key=lambda text: hashlib.sha256(text.encode()).digest())
    names = {patient: f"P{number:03}" for number, patient in enumerate(shuffled, start=1)}
    seen: Counter[str] = Counter()
    result = []
    for patient in patients:
        seen[patient] += 1
        result.append((names[patient], f"{names[patient]}-{seen[patient]}"))
    return result


def visit_numbers(cases: Cases) -> list[int | None]:
    """Each case's visit as a number within its patient, since a visit's name may be its date."""
    numbers: dict[str, dict[str, int]] = {}
    pairs = list(zip(cases.text("patient").tolist(), cases.text("visit").tolist(), strict=True))
    for patient, visit in sorted(pairs):
        if visit:
            own = numbers.setdefault(patient, {})
            own.setdefault(visit, len(own) + 1)
    return [numbers[patient][visit] if visit else None for patient, visit in pairs]
