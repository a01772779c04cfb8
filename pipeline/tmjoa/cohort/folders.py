"""The scans in a folder that was given without a sheet: one export, or several patients'."""

import re
from collections.abc import Sequence
from pathlib import Path

from tmjoa.cohort.matching import PICTURE_SUFFIXES, Scan, find_scans
from tmjoa.cohort.side_names import named_side
from tmjoa.errors import UserError
from tmjoa.imaging.files import ARCHIVE_SUFFIXES, VOLUME_SUFFIXES
from tmjoa.imaging.header import read_header

MASK_NAME = re.compile(r"mask|seg|label|mandib")


def scans_in(path: Path, *, flat: bool) -> list[Path]:
    """Each scan under `path`. A file, or a folder that is one DICOM export, is its own.

    An archive that has not been unpacked is among them, so that it is refused by name.
    """
    if not path.is_dir():
        return [path]
    found = find_scans(path, flat=flat, also=(*ARCHIVE_SUFFIXES, ".zip"))
    scans = [scan for scan in found if not _unpacked(scan)]
    return _exports(path, scans) if scans else [path]


def _unpacked(scan: Scan) -> bool:
    name = scan.path.name
    suffix = next((each for each in ARCHIVE_SUFFIXES if name.lower().endswith(each)), None)
    return bool(suffix and scan.path.with_name(name[: -len(suffix)]).is_dir())


def _exports(folder: Path, scans: Sequence[Scan]) -> list[Path]:
    """The folder whole if all in it is of one DICOM study, whose reader will pick the volume."""
    series = list(filter(_is_dicom, scans))
    # A study's two single-joint volumes are two scans, where their names tell them apart.
    both_sides = {named_side(scan.path) for scan in series} >= {"left", "right"}
    one_study = len(series) == 1 or (len(set(map(_study_of, series))) == 1 and not both_sides)
    others = (scan for scan in scans if not (_is_dicom(scan) or _is_mask(scan, series)))
    if one_study and all(_may_be_the_viewers(scan, folder) for scan in others):
        return [folder]
    by_child: dict[Path, list[Scan]] = {}
    for scan in scans:
        child = folder.joinpath(*scan.path.relative_to(folder).parts[:1])
        by_child.setdefault(child, []).append(scan)
    return [
        path
        for child, within in sorted(by_child.items())
        for path in (_exports(child, within) if child.is_dir() and child != folder else [child])
    ]


def _is_dicom(scan: Scan) -> bool:
    others = (*VOLUME_SUFFIXES, *PICTURE_SUFFIXES, *ARCHIVE_SUFFIXES, ".zip")
    return not scan.sample.name.lower().endswith(others)


def _is_mask(scan: Scan, series: Sequence[Scan]) -> bool:
    """Whether it is a volume that is named like a mask, and lies with a series' slices."""
    name = scan.path.name.lower()
    with_slices = any(each.path in scan.path.parents for each in series)
    return with_slices and name.endswith(VOLUME_SUFFIXES) and bool(MASK_NAME.search(name))


def _may_be_the_viewers(scan: Scan, folder: Path) -> bool:
    """The export in `folder` may come with a viewer, which has icons and archives."""
    name = scan.path.name.lower()
    if name.endswith(VOLUME_SUFFIXES):
        return False
    if name.endswith((*ARCHIVE_SUFFIXES, *PICTURE_SUFFIXES)):
        return "viewer" in str(scan.path.relative_to(folder)).lower()
    try:
        return not read_header(scan.path).modality
    except UserError:  # it is damaged, or holds several volumes
        return False


def _study_of(scan: Scan) -> tuple[str, ...]:
    from pydicom import dcmread  # slow to import

    tags = ["PatientID", "StudyInstanceUID"]
    try:
        header = dcmread(scan.sample, stop_before_pixels=True, force=True, specific_tags=[*tags])
        return tuple(str(header.get(tag)) for tag in tags)
    except Exception:  # A damaged file raises many types, and is named where it is read.
        return (str(scan.path),)
