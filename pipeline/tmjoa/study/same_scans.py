"""Rows whose files differ and whose voxels are the same, such as a scan and its converted copy."""

from collections.abc import Iterator, Sequence

from tmjoa.cohort.rows import Problem, Row
from tmjoa.imaging.limits import SINGLE_JOINT_MM
from tmjoa.imaging.modality import Modality
from tmjoa.imaging.prepared import Origin


def same_scan_problems(
    rows: Sequence[Row], origins: Sequence[Origin], modality: Modality
) -> Iterator[Problem]:
    earlier: dict[str, list[Row]] = {}
    for row, origin in sorted(zip(rows, origins, strict=True), key=lambda pair: pair[0].line):
        one_joint = modality.per_joint and (
            modality.flat or (origin.field_mm or 0) <= SINGLE_JOINT_MM
        )
        others = earlier.setdefault(origin.scan_identity, [])
        if faults := [fault for other in others if (fault := _fault(row, other, one_joint))]:
            yield Problem(row.line, faults[0])
        others.append(row)


def _fault(row: Row, other: Row, one_joint: bool) -> str | None:
    same = f"its scan has the very voxels of row {other.line}"
    if row.patient != other.patient:
        return (
            f"{same}, which is another patient's ({other.patient!r}). One is a copy of the other: "
            "correct the path or the id, or exclude one of them."
        )
    if row.side == other.side:
        return f"{same}, for the same patient and side. Exclude one of them."
    # The user's own centres can point to two joints in one image.
    if one_joint and not (row.centre_lps and other.centre_lps):
        return f"{same}, and shows one joint, which cannot be both left and right. Correct a path."
    return None
