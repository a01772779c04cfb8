"""A sheet's rows as the statistics take them."""

from collections.abc import Sequence

from tmjoa.cohort.rows import Row
from tmjoa.imaging.prepared import Origin
from tmjoa.stats.cases import Cases


def as_cases(rows: Sequence[Row], origins: Sequence[Origin] = ()) -> Cases:
    """`origins` tell of each row's scan, where there are scans."""
    columns = ("patient", "label", "side", "site", "scanner", "age", "sex")
    readers = sorted({reader for row in rows for reader in row.readers})
    return Cases(
        **{name: [getattr(row, name) for row in rows] for name in columns},
        visit=[row.visit or row.date for row in rows],
        voxel_mm=[origin.voxel_mm for origin in origins] or None,
        field_mm=[origin.field_mm for origin in origins] or None,
        slice_count=[origin.scan_shape[0] - origin.missing_slices for origin in origins] or None,
        readers={reader: [row.readers.get(reader) for row in rows] for reader in readers},
    )
