"""Find each row's scan in a folder, for a sheet that has chart numbers and no paths."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from tmjoa.cohort.name_words import Words, words, words_beside
from tmjoa.cohort.rows import Row, listing
from tmjoa.cohort.values import SIDES
from tmjoa.errors import UserError
from tmjoa.imaging.files import VOLUME_SUFFIXES, may_be_bare_dicom
from tmjoa.imaging.header import Header, header_or_blank

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")
OWN_HEAT_MAP = re.compile(r"-[0-9a-f]{8}(-.+)?-heat\.nii\.gz$")  # as `predict` names them
MAX_FOLDERS = 100_000
SNIFFED_FILES = 50  # a folder with no DICOM among this many files is taken to hold none


@dataclass(frozen=True)
class Scan:
    path: Path
    names: tuple[Words, ...]  # of each folder on the way to it, and its own
    sample: Path  # the file whose header speaks for it

    @cached_property
    def header(self) -> Header:
        return header_or_blank(self.sample)

    def mentions(self, text: str) -> bool:
        return any(words(text) in _runs(name) for name in self.names)


def match_scans(
    rows: Sequence[Row], folder: Path, *, flat: bool
) -> tuple[list[Row], list[tuple[Row, str]]]:
    """The rows with their scans' paths, and why each of the others has none.

    A scan belongs to the patient whose id is in its name or, failing that, in its DICOM header.
    Side, date and visit then choose among one patient's scans. `flat` asks for 2D images.
    """
    if not folder.is_dir():
        raise UserError(f"The folder of scans {folder} does not exist. Check its path.")
    folder = folder.resolve()
    ids = {words(row.patient) for row in rows}
    owned: dict[Words, list[Scan]] = {}
    for scan in find_scans(folder, flat=flat):
        for owner in named_owners(scan.names, ids) or [words(scan.header.patient_id or "")]:
            owned.setdefault(owner, []).append(scan)

    matched, unmatched = [], []
    for row in rows:
        own = owned.get(words(row.patient), []) if words(row.patient) else []
        paths = _one_export(_narrow(row, own, folder), folder, flat=flat)
        matched.append(replace(row, path=paths[0]) if len(paths) == 1 else row)
        if len(paths) == 1:
            continue
        if paths:
            why = f"matches {len(paths)} scans: {listing(p.relative_to(folder) for p in paths)}"
        elif own:
            others = listing(scan.path.relative_to(folder) for scan in own)
            why = f"has scans of another side or date only: {others}"
        else:
            why = f"is in the name or the DICOM header of no scan under {folder}"
        fix = "Give the scans in a `path` column, or exclude the row."
        unmatched.append((row, f"patient {row.patient!r} {why}. {fix}"))
    return matched, unmatched


def _runs(name: Words) -> set[Words]:
    return {name[start:end] for end in range(len(name) + 1) for start in range(end)}


def named_owners(names: Sequence[Words], ids: Collection[Words]) -> list[Words]:
    """Whose scan the path says it is. `7_visit_1` is patient 7's, and not also patient 1's."""
    for name in names:
        for length in range(len(name), 0, -1):
            if name[:length] in ids:
                return [name[:length]]
    # Further in, an id must be the first number: `scan_7`, but not `12_visit_7` of an unlisted 12.
    for name in names:
        start = next((i for i, word in enumerate(name) if not word.isalpha()), len(name))
        for length in range(len(name), start, -1):
            if found := [name[i:length] for i in range(start + 1) if name[i:length] in ids]:
                return found[:1]
    return []


def _narrow(row: Row, scans: list[Scan], folder: Path) -> list[Scan]:
    if row.side:
        paths = (scan.path.relative_to(folder).parts for scan in scans)
        sides = [
            {SIDES[w] for part in parts for w in words_beside(part, row.patient) if w in SIDES}
            for parts in paths
        ]
        scans = [s for s, named in zip(scans, sides, strict=True) if not named or row.side in named]
    if len(scans) == 1 and scans[0].mentions(row.patient):
        return scans  # spares reading its header at every run
    if row.date:
        spellings = (row.date.isoformat(), row.date.strftime("%Y%m%d"))
        dated = [s for s in scans if any(map(s.mentions, spellings))]
        dated = dated or [s for s in scans if s.header.date == row.date]
        # A name vouches for a scan whose date was shifted; a header alone does not.
        scans = dated or [s for s in scans if s.mentions(row.patient) or not s.header.date]
    if row.visit:
        visits = [f"visit {row.visit}", f"visit{row.visit}", f"v{row.visit}"]
        visits += [row.visit] if words(row.visit) != words(row.patient) else []
        scans = [s for s in scans if any(map(s.mentions, visits))] or scans
    return scans


def _one_export(scans: Sequence[Scan], folder: Path, *, flat: bool) -> list[Path]:
    """A folder of same-day series is one export, whose reader will pick the volume."""
    paths = [scan.path for scan in scans]
    if flat or len(paths) < 2 or not all(path.is_dir() for path in paths):
        return paths
    export = Path(os.path.commonpath(paths))
    whole = export != folder and len(list(find_scans(export, flat=False))) == len(paths)
    return [export] if whole and len({scan.header.date for scan in scans}) == 1 else paths


def find_scans(folder: Path, *, flat: bool, also: Sequence[str] = ()) -> Iterator[Scan]:
    """A file with one of the suffixes in `also` counts as a scan too."""
    suffixes = (*(PICTURE_SUFFIXES if flat else (*VOLUME_SUFFIXES, ".zip")), *also)
    seen = set()
    for name, subfolders, files in os.walk(folder, followlinks=True):
        parent = Path(name)
        if parent.resolve() in seen:  # reached again through a link
            subfolders.clear()
            continue
        seen.add(parent.resolve())
        if len(seen) > MAX_FOLDERS:
            raise UserError(
                f"{folder} holds over {MAX_FOLDERS:,} folders, too many to search for scans. "
                "Give the scans in a `path` column."
            )
        subfolders[:] = sorted(f for f in subfolders if not f.startswith((".", "__MACOSX")))
        files = sorted(f for f in files if not f.startswith(".") and f.upper() != "DICOMDIR")
        files = [f for f in files if not OWN_HEAT_MAP.search(f)]
        found = {parent / f: parent / f for f in files if f.lower().endswith(suffixes)}
        others = [f for f in files if not f.lower().endswith(suffixes)]
        sniffed = islice((parent / f for f in others), SNIFFED_FILES)
        if first := next(filter(_is_dicom, sniffed), None):
            if flat or _holds_volume(first):
                found |= {parent / f: parent / f for f in others if _is_dicom(parent / f)}
            else:
                found[parent] = first
        for path, sample in found.items():
            yield Scan(path, tuple(map(words, path.relative_to(folder).parts)), sample)


def _is_dicom(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        start = file.read(132)
    if path.suffix.lower() == ".dcm" or start[128:] == b"DICM":
        return True
    return may_be_bare_dicom(start) and bool(header_or_blank(path).modality)


def _holds_volume(path: Path) -> bool:
    from tmjoa.imaging.series import dicom_images, is_volume  # pydicom is slow to import

    try:
        with dicom_images(path) as images:
            return is_volume(images)
    except UserError:
        return False
