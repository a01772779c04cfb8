"""A sheet's rows as the statistics and the report take them."""

from collections.abc import Sequence
from typing import Any

from tmjoa.cohort.rows import Row
from tmjoa.params import JAW_MODALITIES, Modality
from tmjoa.report.context import CaseFlow
from tmjoa.stats.cases import Cases


def as_cases(rows: Sequence[Row], facts: Sequence[dict[str, Any]] = ()) -> Cases:
    """`facts` is what `resample` learned of each row's scan, where there are scans."""
    columns = ("patient", "label", "side", "site", "scanner", "age", "sex")
    readers = sorted({reader for row in rows for reader in row.readers})
    return Cases(
        **{name: [getattr(row, name) for row in rows] for name in columns},
        visit=[row.visit or row.date for row in rows],
        voxel_mm=[each["voxel_mm"] for each in facts] or None,
        field_mm=[each["field_mm"] for each in facts] or None,
        readers={reader: [row.readers.get(reader) for row in rows] for reader in readers},
    )


def case_flow(included: Sequence[Row], left_out: Sequence[Row], analysed: int) -> CaseFlow:
    return CaseFlow(
        rows=len(included) + len(left_out),
        excluded=[(row.label, row.scanner) for row in left_out if row.exclude],
        unlabelled=sum(not row.exclude for row in left_out),
        left_out=len(included) - analysed,
    )


def caveats(rows: Sequence[Row], *, uptake_ratio: bool) -> list[str]:
    found = sorted({row.caveat for row in rows if row.caveat})
    if uptake_ratio:
        found.append(
            "If the labels were read partly from the uptake ratio, as in the bone-scan paper, the "
            "comparison with it is circular."
        )
    if uptake_ratio and not all(row.centre_lps for row in rows):
        found.append(
            "The uptake ratio's box was placed from the head's outline and may miss the joint. "
            "Give x and y in the sheet for a fair comparison."
        )
    return found


def unit_of(modality: Modality) -> str:
    return "joint" if modality in JAW_MODALITIES else "case"
