"""A sheet's rows as the statistics take them."""

from collections.abc import Iterable, Sequence

from tmjoa.cohort.grades import MAX_GRADES, in_order
from tmjoa.cohort.rows import Row
from tmjoa.errors import UserError
from tmjoa.imaging.prepared import Origin
from tmjoa.stats.cases import Cases


def as_cases(
    rows: Sequence[Row],
    origins: Sequence[Origin] = (),
    listed: Sequence[str | int] = (),
    subgroups: Sequence[str] = (),
    called: Iterable[str] = (),
) -> Cases:
    """`origins` tell of each row's scan, where there are scans.

    `listed` is the setting `grades`, and `called` are any further grades that a model gives.
    """
    columns = ("patient", "label", "side", "site", "scanner", "age", "sex")
    readers = sorted({reader for row in rows for reader in row.readers})
    graders = sorted({reader for row in rows for reader in row.reader_grades})
    grades = [grade for row in rows for grade in (row.grade, *row.reader_grades.values())]
    try:
        scale = in_order([*grades, *called], listed)
    except ValueError as error:
        raise UserError(
            f"The sheet's grades and the model's are not on one scale: {error}."
        ) from None
    if len(scale) > MAX_GRADES:
        raise UserError(
            f"There are {len(scale)} different grades. Round them to {MAX_GRADES} or fewer."
        )
    findings, further = (rows[0].findings, rows[0].further) if rows else ({}, {})
    return Cases(
        grade=[row.grade for row in rows],
        scale=scale,
        reader_grades={name: [row.reader_grades.get(name) for row in rows] for name in graders},
        findings={name: [row.findings[name] for row in rows] for name in findings},
        further={
            name: [row.further[name] for row in rows] for name in subgroups if name in further
        },
        **{name: [getattr(row, name) for row in rows] for name in columns},
        visit=[row.visit or row.date for row in rows],
        voxel_mm=[origin.voxel_mm for origin in origins] or None,
        field_mm=[origin.field_mm for origin in origins] or None,
        slice_count=[origin.scan_shape[0] - origin.missing_slices for origin in origins] or None,
        readers={reader: [row.readers.get(reader) for row in rows] for reader in readers},
    )
