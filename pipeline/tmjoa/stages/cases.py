"""A sheet's rows as the statistics take them."""

from collections.abc import Sequence
from typing import Any

from tmjoa.cohort.rows import Row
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
