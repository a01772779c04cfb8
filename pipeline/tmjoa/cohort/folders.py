"""The scans in a folder that was given without a sheet: one export, or several patients'."""

from collections.abc import Sequence
from pathlib import Path

from tmjoa.cohort.matching import PICTURE_SUFFIXES, Scan, find_scans
from tmjoa.cohort.side_names import named_side
from tmjoa.imaging.files import VOLUME_SUFFIXES


def scans_in(path: Path, *, flat: bool) -> list[Path]:
    """Each scan under `path`. A file, or a folder that is one DICOM export, is its own."""
    if not path.is_dir():
        return [path]
    scans = list(find_scans(path, flat=flat))
    return _exports(path, scans) if scans else [path]


def _exports(folder: Path, scans: Sequence[Scan]) -> list[Path]:
    """The folder whole if all in it is of one DICOM study, whose reader will pick the volume."""
    series = list(filter(_is_dicom, scans))
    # A study's two single-joint volumes are two scans, where their names tell them apart.
    both_sides = {named_side(scan.path) for scan in series} >= {"left", "right"}
    if len(series) == 1 or (len(set(map(_study_of, series))) == 1 and not both_sides):
        # Beside an export lie its viewer's archives and icons, and among slices their masks.
        others = (scan for scan in scans if not _is_dicom(scan))
        if any(scan.path == folder for scan in series) or all(map(_may_be_the_viewers, others)):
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
    return not scan.sample.name.lower().endswith((*VOLUME_SUFFIXES, *PICTURE_SUFFIXES, ".zip"))


def _may_be_the_viewers(scan: Scan) -> bool:
    name = scan.sample.name.lower()
    return name.endswith(PICTURE_SUFFIXES) or (name.endswith(".zip") and not scan.header.modality)


def _study_of(scan: Scan) -> tuple[str, ...]:
    from pydicom import dcmread  # slow to import

    tags = ["PatientID", "StudyInstanceUID"]
    try:
        header = dcmread(scan.sample, stop_before_pixels=True, force=True, specific_tags=[*tags])
        return tuple(str(header.get(tag)) for tag in tags)
    except Exception:  # A damaged file raises many types, and is named where it is read.
        return (str(scan.path),)
