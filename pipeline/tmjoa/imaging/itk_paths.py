"""Paths for ITK, which on Windows opens only those that are ASCII."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tmjoa.errors import UserError
from tmjoa.imaging.files import scan_files

NEEDS_ASCII = os.name == "nt"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        if NEEDS_ASCII and not folder.isascii():
            raise UserError(
                "on Windows this format needs a temporary folder with a plain English path; "
                "make one such as C:\\Temp, and set the variable TMP to it"
            )
        yield Path(folder)


@contextmanager
def readable(scan: Path) -> Iterator[Path]:
    """The scan's own path or, if ITK cannot open that, a temporary copy's."""
    header, *data = scan_files(scan)
    if not NEEDS_ASCII or all(str(path).isascii() for path in (header, *data)):
        yield scan
        return
    if any(path.parent != scan.parent or not path.name.isascii() for path in data):
        raise UserError(
            "on Windows its data file must lie beside it and have a plain English name; save the "
            "scan as a single file"
        )
    with scratch_folder() as folder:
        for path in data:
            shutil.copyfile(path, folder / path.name)
        yield shutil.copyfile(header, folder / f"tmjoa-scan{scan.suffix}")
