"""The sheet's rows, as the stage `inputs` left them."""

from pydantic import TypeAdapter

from tmjoa.cohort.rows import Row
from tmjoa.stages.study import Study


def read_rows(study: Study) -> tuple[list[tuple[str, Row]], list[Row]]:
    """Each included row with its case, in an order that the sheet's does not affect; the others."""
    adapter = TypeAdapter(list[tuple[str | None, Row]])
    rows = adapter.validate_json((study.inputs / "rows.json").read_bytes())
    included = sorted(((c, row) for c, row in rows if c), key=lambda r: (r[0], r[1].patient))
    return included, [row for case, row in rows if not case]
