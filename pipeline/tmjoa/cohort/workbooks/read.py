"""A workbook of any format, known by its content."""

import io
from pathlib import Path
from zipfile import ZipFile

from tmjoa.cohort import limits
from tmjoa.cohort.workbooks.worksheet import Worksheet
from tmjoa.errors import UserError

ZIP_SIGNATURE = b"PK\x03\x04"  # of xlsx and ods
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"


def is_workbook(data: bytes) -> bool:
    return data.startswith((ZIP_SIGNATURE, XLS_SIGNATURE))


def read_workbook(path: Path, data: bytes) -> list[Worksheet]:
    """The visible worksheets. A format's library is imported only for a file of that format."""
    try:
        members = ZipFile(io.BytesIO(data)).infolist() if data.startswith(ZIP_SIGNATURE) else []
        size = sum(member.file_size for member in members)
        limits.refuse_above(path, size, limits.MAX_BYTES, "bytes unpacked")
        names = {member.filename for member in members}
        if "xl/workbook.bin" in names:
            raise UserError(f"{path} is a binary workbook (xlsb). Save it as xlsx or CSV UTF-8.")
        if not members:
            from tmjoa.cohort.workbooks.xls import read_worksheets
        elif "content.xml" in names:
            from tmjoa.cohort.workbooks.ods import read_worksheets
        else:
            from tmjoa.cohort.workbooks.xlsx import read_worksheets
        return list(read_worksheets(path, data))
    except UserError, MemoryError, ImportError:
        raise
    except Exception as error:  # The parsers raise many unrelated types for a damaged file.
        raise UserError(
            f"{path} is not a readable workbook: it is damaged, has a password or is another "
            "kind of file. Save it again as xlsx or as CSV UTF-8."
        ) from error
