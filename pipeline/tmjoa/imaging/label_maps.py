"""Which part of a segmentation is the mandible. Every tool numbers its labels differently."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from tmjoa.errors import UserError
from tmjoa.imaging.files import NRRD_SUFFIXES, header_fields, reading
from tmjoa.imaging.mandible import MIN_JAW_WIDTH_MM, at_millimetres, shaped_condyles
from tmjoa.imaging.read import read_volume
from tmjoa.imaging.volume import Volume

MAX_LABELS = 128  # the largest dental label maps, with a label for each tooth, have under 80
MANDIBLE_NAME = re.compile(r"mandib|^mand$|lower.?jaw|condyl|ramus", re.IGNORECASE)
# As in "mandibular canal" and "condylar fossa".
OTHER_NAME = re.compile(r"canal|nerve|fossa|teeth|tooth|molar|gland|disc|disk", re.IGNORECASE)
FIX = "give a mask of the mandible alone, or name its segment Mandible in 3D Slicer"


def read_mandible(path: Path, scan: Volume) -> Volume:
    """A mask of the mandible in `scan`, from a file that holds it alone or among other labels."""
    labels = read_volume(path)
    with reading(path):
        return mandible_in(labels, scan, _named_labels(path))


def mandible_in(labels: Volume, scan: Volume, named: tuple[int, ...] = ()) -> Volume:
    """The `named` labels, or else the only label, or else the one with a mandible's shape."""
    labels = at_millimetres(labels)
    values = np.unique(labels.voxels[np.abs(labels.voxels) > 0]).tolist()

    def mask_of(*chosen: float) -> Volume:
        return replace(labels, voxels=np.isin(labels.voxels, chosen))

    if named or len(values) < 2:
        return mask_of(*(named or values))
    if len(values) > MAX_LABELS:
        raise UserError(f"it holds {len(values)} values besides 0, so it is no label map; {FIX}")
    condyles = {value: shaped_condyles(mask_of(value), scan) for value in values}
    # One label with both condyles is surely the jaw, whatever else resembles one of them.
    most = max(1, *map(len, condyles.values()))
    chosen = [value for value in values if len(condyles[value]) == most]
    across_mm = [condyles[value][0][0] for value in chosen]
    are_halves = most == 1 and len(chosen) == 2 and np.ptp(across_mm) >= MIN_JAW_WIDTH_MM
    if len(chosen) != 1 and not are_halves:
        count = f"{len(chosen)} of its {len(values)} labels are" if chosen else "no label in it is"
        raise UserError(f"{count} shaped like a mandible with a condyle in view; {FIX}")
    return mask_of(*chosen)


def _named_labels(path: Path) -> tuple[int, ...]:
    """The labels whose segments a 3D Slicer .seg.nrrd names as the mandible or a part of it."""
    if not path.name.lower().endswith(NRRD_SUFFIXES):
        return ()
    # These fields are written "Segment0_Name:=Mandible".
    fields = {key: text.lstrip("=") for key, text in header_fields(path)[0].items()}
    return tuple(
        int(fields.get(f"{segment[1]}_labelvalue", 1))
        for key, name in fields.items()
        if (segment := re.fullmatch(r"(segment\d+)_name", key))
        and MANDIBLE_NAME.search(name)
        and not OTHER_NAME.search(name)
    )
