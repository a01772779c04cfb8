"""What a report must say of the sheet: what became of its rows, and its caveats."""

from collections.abc import Sequence

from tmjoa.cohort.rows import Row
from tmjoa.report.context import CaseFlow


def case_flow(included: Sequence[Row], left_out: Sequence[Row], analysed: int) -> CaseFlow:
    return CaseFlow(
        rows=len(included) + len(left_out),
        excluded=[(row.label, row.scanner) for row in left_out if row.exclude],
        unlabelled=sum(not (row.exclude or row.aside) for row in left_out),
        aside=sum(row.aside and not row.exclude for row in left_out),
        left_out=len(included) - analysed,
    )


def caveats(rows: Sequence[Row], *, uptake_ratio: bool, without_ratio: int = 0) -> list[str]:
    found = sorted({row.caveat for row in rows if row.caveat})
    if without_ratio:
        found.append(
            f"The uptake ratio is not among the models, because {without_ratio} of the "
            f"{len(rows)} cases have none."
        )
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
