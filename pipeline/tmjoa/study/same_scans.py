"""Rows whose voxels are the same, such as those of a scan and of its converted copy."""

import math
from collections.abc import Iterator, Sequence

from tmjoa.cohort.rows import Problem, Row
from tmjoa.imaging.limits import ONE_JOINT_MM, SINGLE_JOINT_MM
from tmjoa.imaging.modality import Modality
from tmjoa.imaging.prepared import Origin


def same_scan_problems(
    rows: Sequence[Row], origins: Sequence[Origin], modality: Modality
) -> Iterator[Problem]:
    earlier: dict[str, list[tuple[Row, Origin]]] = {}
    for row, origin in sorted(zip(rows, origins, strict=True), key=lambda pair: pair[0].line):
        others = earlier.setdefault(origin.scan_identity, [])
        faults = (_fault((row, origin), other, modality) for other in others)
        if fault := next(filter(None, faults), None):
            yield Problem(row.line, fault)
        others.append((row, origin))


def _fault(case: tuple[Row, Origin], earlier: tuple[Row, Origin], modality: Modality) -> str | None:
    (row, origin), (other, others_origin) = case, earlier
    same = f"its scan has the very voxels of row {other.line}"
    if row.patient != other.patient:
        return (
            f"{same}, which is another patient's ({other.patient!r}). One is a copy of the other: "
            "correct the path or the id, or exclude one of them."
        )
    if row.side == other.side:
        return f"{same}, for the same patient and side. Exclude one of them."
    if not modality.per_joint:
        return None
    # The user's own centres can point to two joints in one image.
    one_joint = modality.flat or (origin.field_mm or 0) <= SINGLE_JOINT_MM
    if one_joint and not (row.centre_lps and other.centre_lps):
        return f"{same}, and shows one joint, which cannot be both left and right. Correct a path."
    here, there = origin.centre_lps, others_origin.centre_lps
    if here and there and not modality.flat and math.dist(here, there) < ONE_JOINT_MM:
        return (
            f"its joint is that of row {other.line}, which cannot be both left and right. Correct "
            "the side, the centre or `mirrored`."
        )
    return None
