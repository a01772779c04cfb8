"""Dealing patients out to parts, in proportion, without moving anyone who has a part already."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tmjoa.cohort.rows import Row

Patients = Mapping[str, Sequence[Row]]
Parts = dict[str, str]  # each patient's part
Deals = dict[str, Parts]  # by a name that holds the settings that decide the deal, and no others


@dataclass(frozen=True)
class Dealer:
    """`tokens` shuffle the patients. They come from the scans, so that no id affects a deal."""

    earlier: Deals
    tokens: Mapping[str, str]
    deals: Deals = field(default_factory=dict)  # those in use, with the new patients added

    def parts(self, name: str) -> Parts:
        return self.deals.setdefault(name, dict(self.earlier.get(name, {})))

    def deal(self, name: str, patients: Patients, shares: Mapping[str, float]) -> Parts:
        """Add to the deal each patient it lacks, where their kind is furthest below its share.

        A kind is counted at several widths at once, so that many small sites still add up to the
        right share of positives. A part that has no patient of a class yet comes first.
        """
        parts, kinds = self.parts(name), {}
        for patient, own in patients.items():
            labels = {row.label for row in own}
            positive, mixed = str(1 in labels), str(len(labels) > 1)
            site = min(row.site or "" for row in own)
            kinds[patient] = [(), (positive,), (positive, mixed), (positive, mixed, site)]
        counts = Counter((kind, parts[p]) for p in patients if p in parts for kind in kinds[p])

        def need(patient: str, part: str) -> tuple[bool, float]:
            shortfall = sum(
                shares[part] * (sum(counts[kind, other] for other in shares) + 1)
                - counts[kind, part]
                for kind in kinds[patient]
            )
            return counts[kinds[patient][1], part] == 0, round(shortfall, 9)

        def shuffled(patient: str) -> tuple[tuple[str, ...], bytes]:
            token = f"{name} {self.tokens[patient]}"
            return kinds[patient][-1], hashlib.sha256(token.encode()).digest()

        for patient in sorted(patients.keys() - parts.keys(), key=shuffled):
            _, parts[patient] = max((need(patient, part), part) for part in shares)
            counts.update((kind, parts[patient]) for kind in kinds[patient])
        return parts


def numbered_folds(count: int) -> dict[str, float]:
    return {f"fold {number + 1}": 1 / count for number in range(count)}
