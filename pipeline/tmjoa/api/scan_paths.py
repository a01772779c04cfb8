"""Scans as callers name them."""

from collections.abc import Sequence
from pathlib import Path

from tmjoa.store.hashing import hash_values

Scans = Sequence[Path | str] | Path | str


def as_paths(scans: Scans) -> list[Path]:
    return [Path(scans)] if isinstance(scans, Path | str) else [Path(scan) for scan in scans]


def output_name(scan: Path, series: str | None) -> str:
    """A name for the scan's outputs. The hash keeps two patients' folders named DICOM apart."""
    whole = scan.resolve()
    stem = whole.name if whole.is_dir() else Path(whole.name.removesuffix(".gz")).stem
    return f"{stem}-{hash_values(str(whole), series)[:8]}"
