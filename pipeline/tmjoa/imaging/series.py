"""Find the images in a DICOM export by their content, and choose the series that is the scan."""

import math
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

import pydicom
from pydicom.multival import MultiValue

from tmjoa.errors import UserError
from tmjoa.imaging.files import (
    ARCHIVE_SUFFIXES,
    VOLUME_SUFFIXES,
    is_machines_fault,
    may_be_bare_dicom,
    scan_files,
)
from tmjoa.imaging.limits import check_files

# Real exports break the standard in small ways, each of which would print a warning per slice.
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE

DICOMDIR_CLASS = "1.2.840.10008.1.3.10"
# Beside a stack of at least this many slices, a shorter one is a preview or a few reformats.
FULL_STACK = 16
SERIES_KEYWORDS = ("SeriesInstanceUID", "SeriesNumber")
ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
DEFLATE64 = 9
OTHER_ARCHIVES = (*ARCHIVE_SUFFIXES, ".gz", ".bz2", ".xz", ".zst")


@dataclass(frozen=True)
class Image:
    """One DICOM file that holds pixels: its header, and the means to read it again."""

    name: str
    header: pydicom.Dataset
    open: Callable[[], IO[bytes]]

    @cached_property
    def frames(self) -> int:
        return int(self.header.get("NumberOfFrames") or 1)

    @cached_property
    def _functional_groups(self) -> tuple[Any, Any]:
        """Those of each frame, and the shared ones. pydicom is slow to say that it has none."""
        get = self.header.get
        return get("PerFrameFunctionalGroupsSequence"), get("SharedFunctionalGroupsSequence")

    def value(self, keyword: str, group: str, frame: int = 0) -> Any:
        """A frame's attribute, from its functional `group`, the shared one or the plain header."""
        for groups, index in zip(self._functional_groups, (frame, 0), strict=True):
            items = groups[index].get(group) if index < len(groups or ()) else None
            if items and items[0].get(keyword) is not None:
                return items[0].get(keyword)
        return self.header.get(keyword)

    def numbers(
        self, keyword: str, count: int, group: str | None = None, frame: int = 0
    ) -> list[float] | None:
        """An attribute of `count` numbers, or None if it is absent or blank."""
        value = self.value(keyword, group, frame) if group else self.header.get(keyword)
        parts = list(value) if isinstance(value, MultiValue | list) else [value]
        if all(part in (None, "") for part in parts):
            return None
        with suppress(ValueError, TypeError):
            # Exporters on a computer set to a European language write decimal commas.
            numbers = [float(p.replace(",", ".") if isinstance(p, str) else p) for p in parts]
            if len(numbers) == count and all(map(math.isfinite, numbers)):
                return numbers
        wanted, text = f"{count} numbers" if count > 1 else "a number", "\\".join(map(str, parts))
        raise UserError(
            f"the {keyword} of {self.name} must be {wanted}, and is '{text[:80]}'; "
            "export the scan again"
        )

    def number(
        self, keyword: str, default: float, group: str | None = None, frame: int = 0
    ) -> float:
        return (self.numbers(keyword, 1, group, frame) or [default])[0]

    def counter(self, keyword: str) -> float:
        """A number that the scan can be read without: NaN if it is absent or malformed."""
        with suppress(UserError):
            return self.number(keyword, math.nan)
        return math.nan

    def position(self, frame: int = 0) -> list[float] | None:
        return self.numbers("ImagePositionPatient", 3, "PlanePositionSequence", frame)

    def cosines(self) -> list[float] | None:
        return self.numbers("ImageOrientationPatient", 6, "PlaneOrientationSequence")


@contextmanager
def dicom_images(path: Path) -> Iterator[list[Image]]:
    """The DICOM images in a folder, a zip or one file. A zip is read in place, never unpacked."""
    if path.is_file() and (path.suffix.lower() == ".zip" or _starts_like_zip(path)):
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            check_files(len(members), sum(member.file_size for member in members))
            if any(member.flag_bits & 1 for member in members):
                raise UserError("the zip has a password; unpack it and give the folder")
            if unknown := {member.compress_type for member in members} - set(ZIP_METHODS):
                method = "Deflate64" if DEFLATE64 in unknown else f"method {min(unknown)}"
                raise UserError(
                    f"the zip is compressed with {method}, which tmjoa cannot read; "
                    "unpack it and give the folder"
                )
            members.sort(key=lambda member: member.filename)
            yield _images([(m.filename, partial(archive.open, m)) for m in members])
    else:
        files = scan_files(path)
        check_files(len(files))
        root = path if path.is_dir() else path.parent
        yield _images([(f.relative_to(root).as_posix(), partial(_open, f)) for f in files])


def choose_series(images: list[Image], series: str | None) -> list[Image]:
    """The images of the one volume in an export, or of the one that `series` names."""
    stacks = sorted(_by_orientation(_by_series(images)), key=_size, reverse=True)
    if series is not None:
        wanted = str(int(series)) if series.strip().isdecimal() else series.strip()
        named = [stack for stack in stacks if wanted in _names(stack)]
        if not named:
            raise UserError(f"it has no series {series}. It holds:\n{_listing(stacks)}")
        stacks = named
    volumes = [stack for stack in stacks if is_volume(stack)]
    volumes = [stack for stack in volumes if _size(stack) >= FULL_STACK] or volumes
    if len(volumes) > 1:
        if len({_names(stack) for stack in volumes}) == 1:
            fix = "They share one series, so move each into a folder of its own."
        else:
            fix = "Give the number or UID of one in the sheet's `series` column, or with --series."
        raise UserError(f"it holds {len(volumes)} volumes:\n{_listing(volumes)}\n{fix}")
    return (volumes or stacks)[0]


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _starts_like_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def _images(files: list[tuple[str, Callable[[], IO[bytes]]]]) -> list[Image]:
    images = []
    for name, opener in files:
        with opener() as file:
            start = file.read(132)
            bare = may_be_bare_dicom(start)
            if start[128:] != b"DICM" and not bare:
                continue
            file.seek(0)
            try:
                header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
            except Exception as error:
                if is_machines_fault(error):
                    raise
                if bare:
                    continue
                raise UserError(f"{name} is truncated or damaged; export it again") from error
        if len(files) == 1 and header.file_meta.get("MediaStorageSOPClassUID") == DICOMDIR_CLASS:
            raise UserError("a DICOMDIR is only an index; name the folder that holds it")
        if header.get("Rows") and header.get("Columns"):
            images.append(Image(name, header, opener))
    if images:
        return images
    if inner := [name for name, _ in files if name.lower().endswith((*VOLUME_SUFFIXES, ".zip"))]:
        raise NoDicomError(
            f"it holds no DICOM images, but it holds {inner[0]}; name that file, outside any zip"
        )
    if packed := [name for name, _ in files if name.lower().endswith(OTHER_ARCHIVES)]:
        raise NoDicomError(f"{packed[0]} is an archive, but not a zip; unpack it first")
    raise NoDicomError(
        "no DICOM image was found in it; give a 3D scan as DICOM (a folder, a zip or one "
        "multi-frame file), NIfTI, NRRD or MHA, not a 2D picture or a viewer's own format"
    )


class NoDicomError(UserError):
    """The path holds no DICOM image."""


def _by_series(images: list[Image]) -> list[list[Image]]:
    """Some anonymisers give each slice a series of its own, and such a series says nothing."""
    names = [[(key, str(image.header.get(key))) for key in SERIES_KEYWORDS] for image in images]
    uses = Counter(name for pair in names for name in pair)
    groups = defaultdict(list)
    for image, pair in zip(images, names, strict=True):
        is_slice = image.frames == 1 and "ImagePositionPatient" in image.header
        series = [name for name in pair if uses[name] > 1 or not is_slice]
        size = [image.header.get(word) for word in ("Rows", "Columns", "SamplesPerPixel")]
        groups[*series, *size, "LOCALIZER" in _image_type(image)].append(image)
    return list(groups.values())


def _by_orientation(groups: list[list[Image]]) -> list[list[Image]]:
    """Split off scouts and reformats that share a series with the volume."""
    stacks = []
    for group in groups:
        found: list[tuple[list[float], list[Image]]] = []
        for image in group:
            cosines = image.cosines() or [0.0] * 6
            for known, stack in found:
                if max(abs(a - b) for a, b in zip(known, cosines, strict=True)) < 2e-3:
                    stack.append(image)
                    break
            else:
                found.append((cosines, [image]))
        stacks += [stack for _, stack in found]
    return stacks


def _image_type(image: Image) -> str:
    return str(image.header.get("ImageType"))


def is_volume(stack: list[Image]) -> bool:
    header = stack[0].header
    grey = header.get("SamplesPerPixel", 1) == 1
    return grey and _size(stack) > 2 and "LOCALIZER" not in _image_type(stack[0])


def _size(stack: list[Image]) -> int:
    return sum(image.frames for image in stack)


def _names(stack: list[Image]) -> tuple[str, str]:
    header = stack[0].header
    number = stack[0].numbers("SeriesNumber", 1)
    return str(int(number[0])) if number else "?", str(header.get("SeriesInstanceUID"))


def _listing(stacks: list[list[Image]]) -> str:
    lines = []
    for stack in stacks:
        header, (number, uid) = stack[0].header, _names(stack)
        size = f"{header.Columns} x {header.Rows} x {_size(stack)}"
        lines.append(f"  series {number}: {size} {header.get('SeriesDescription') or ''} ({uid})")
    return "\n".join(lines)
