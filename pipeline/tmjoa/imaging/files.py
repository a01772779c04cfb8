"""Which files make up a scan. Standard library only: every run imports this to hash scans."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tmjoa.errors import UserError

NIFTI_SUFFIXES = (".nii", ".nii.gz")
NRRD_SUFFIXES = (".nrrd", ".nhdr")
META_SUFFIXES = (".mha", ".mhd")
VOLUME_SUFFIXES = NIFTI_SUFFIXES + NRRD_SUFFIXES + META_SUFFIXES
# Of archives that are not read, those that can hold a whole export.
ARCHIVE_SUFFIXES = (".7z", ".rar", ".iso", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
MAX_HEADER_BYTES = 1 << 20
TOO_LITTLE_MEMORY = (
    "there is too little free memory for this scan; close other programs, use a machine with "
    "more memory, or export a smaller field around the joints"
)
# How ITK, GDCM and Python's threads say that memory ran out, none of them with a MemoryError.
_NO_MEMORY = re.compile(r"bad.alloc|(failed to|cannot) allocate|can't start new thread", re.I)
# Browsing a folder writes these, and that must not make its scan look changed.
_BROWSER_FILES = {".ds_store", "thumbs.db", "desktop.ini"}


def scan_files(path: Path) -> list[Path]:
    """Every file whose bytes can decide the content of the scan at `path`, in a fixed order."""
    if path.is_dir():
        return _folder_files(path)
    if path.suffix.lower() in (".nhdr", ".mhd") and path.is_file():
        return [path, *_data_files(path)]
    return [path]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong while a scan is read into a UserError that starts with its path."""
    try:
        if not path.exists():
            raise UserError("there is no such file or folder; correct the path")
        if path.is_file() and path.stat().st_size == 0:
            raise UserError("the file is empty; copy or export it again")
        yield
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    except PermissionError as error:
        raise UserError(f"{path}: you have no permission to read it; ask its owner") from error
    except ImportError:
        raise
    except Exception as error:  # The decoders raise a dozen unrelated types for a damaged file.
        if is_out_of_memory(error):
            raise UserError(f"{path}: {TOO_LITTLE_MEMORY}") from error
        if is_machines_fault(error):
            raise UserError(
                f"{path}: the system failed while it was read ({error}); "
                "check its drive and the temporary folder, and try again"
            ) from error
        reason = (str(error).strip().splitlines() or [type(error).__name__])[-1]
        raise UserError(
            f"{path}: it is truncated or damaged ({reason}); copy or export it again"
        ) from error


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))


def is_machines_fault(error: Exception) -> bool:
    """Whether memory or a drive failed, which says nothing about the file."""
    # A damaged file can send a reader to a place that does not exist, which is EINVAL.
    from_system = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
    return from_system or is_out_of_memory(error)


def may_be_bare_dicom(start: bytes) -> bool:
    """Old exports have no preamble, and start straight at group 2 or 8."""
    return start[:2] in (b"\x02\x00", b"\x08\x00") and start[3:4] == b"\x00"


def header_fields(path: Path) -> tuple[dict[str, str], list[str]]:
    """A NRRD or MetaImage header's fields by lower-case name, and the file names listed after."""
    nrrd = path.name.lower().endswith(NRRD_SUFFIXES)
    with path.open("rb") as file:
        lines = iter(file.read(MAX_HEADER_BYTES).splitlines())
    fields = {}
    for line in lines:
        if nrrd and not line:
            break
        name, _, value = os.fsdecode(line).partition(":" if nrrd else "=")
        name = name.replace(" ", "").lower().replace("elementdatafile", "datafile")
        fields[name] = value.strip()
        if name == "datafile" and fields[name].startswith("LIST"):
            return fields, [os.fsdecode(listed.strip()) for listed in lines if listed.strip()]
        if name == "datafile" and not nrrd:
            break
    return fields, []


def _folder_files(folder: Path) -> list[Path]:
    files: list[Path] = []
    seen = {folder.resolve()}
    for parent, folders, names in os.walk(folder, followlinks=True):
        # A link back to a folder already walked would otherwise never end.
        targets = {Path(parent, name).resolve(): name for name in sorted(folders, reverse=True)}
        folders[:] = sorted(name for target, name in targets.items() if target not in seen)
        seen.update(targets)
        found = (Path(parent, name) for name in sorted(names) if name.lower() not in _BROWSER_FILES)
        files += filter(Path.is_file, found)
    return files


def _data_files(header: Path) -> list[Path]:
    fields, names = header_fields(header)
    named = fields.get("datafile", "LOCAL")
    if numbered := re.fullmatch(r"(.*%\d*d\S*) +(-?\d+) +(-?\d+) +(-?[1-9]\d*)( +\d+)?", named):
        first, last, step = map(int, numbered.group(2, 3, 4))
        numbers = range(first, last + (1 if step > 0 else -1), step)
        names = [numbered[1] % number for number in numbers]
    elif not names and named.upper() != "LOCAL":
        names = [named]
    return [header.parent / name for name in names]
