"""NRRD and MetaImage files, which ITK reads."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmjoa.errors import UserError
from tmjoa.imaging.files import NRRD_SUFFIXES, header_fields, scan_files
from tmjoa.imaging.itk_paths import readable
from tmjoa.imaging.limits import check_shape
from tmjoa.imaging.volume import Volume

ANATOMICAL_SPACES = (
    *("right-anterior-superior", "left-anterior-superior", "left-posterior-superior"),
    *("ras", "las", "lps"),
)
# The fields that place the voxels, and how many numbers each holds in a 3D scan.
NRRD_NUMBERS = {"space directions": 9, "space origin": 3}
META_NUMBERS = {
    **dict.fromkeys(("TransformMatrix", "Orientation", "Rotation"), 9),
    **dict.fromkeys(("Offset", "Position", "Origin", "ElementSpacing", "ElementSize"), 3),
}
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
# ITK reads past these fields and takes every length for millimetres.
UNIT_FIELDS = ("space units", "units", "DistanceUnits")
MM_PER_UNIT = {
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1.0),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("m", "meter", "metre"), 1000.0),
    **dict.fromkeys(("um", "µm", "μm", "micron", "micrometer", "micrometre"), 0.001),
}
# Each letter of a MetaImage's AnatomicalOrientation names the side that an axis runs from.
RUNS_FROM = dict(zip("RAILPS", np.vstack([np.eye(3), -np.eye(3)]), strict=True))
DEFAULT_CODE = "RAI"


def read_itk(path: Path) -> Volume:
    """Read NRRD or MetaImage, with the data attached or beside the header."""
    import SimpleITK as sitk

    if absent := [file.name for file in scan_files(path) if not file.is_file()]:
        raise UserError(f"its data file {absent[0]} is missing; copy it beside the header")
    nrrd = path.name.lower().endswith(NRRD_SUFFIXES)
    fields, _ = header_fields(path)
    if fields.get("dimension" if nrrd else "ndims") == "3":
        _check_numbers(fields, NRRD_NUMBERS if nrrd else META_NUMBERS)
    if fields.get("encoding", "").lower() in ("bz2", "bzip2"):
        raise UserError("its encoding is bzip2, which tmjoa cannot read; save it with gzip or raw")
    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if nrrd else "MetaImageIO")
    with readable(path) as opened:
        reader.SetFileName(str(opened))
        reader.ReadImageInformation()
        size, components = reader.GetSize(), reader.GetNumberOfComponents()
        check_shape(size[:3] + tuple(n for n in (*size[3:], components) if n > 1))
        image = reader.Execute()
    view = sitk.GetArrayViewFromImage(image)
    voxels = np.asarray(_Borrowed(view.__array_interface__, image)).reshape(size[2::-1])
    if not fields.keys() & {"spacedirections", "spacings", "elementspacing", "elementsize"}:
        raise UserError("its header gives no voxel size; export it again with its geometry")

    affine = np.eye(4)
    directions = np.reshape(image.GetDirection(), (len(size), len(size)))[:3, :3]
    affine[:3, :3] = directions * image.GetSpacing()[:3]
    affine[:3, 3] = image.GetOrigin()[:3]
    affine[:3] *= _mm_per_unit(fields)
    if nrrd:
        space = fields.get("space", "").lower()
        return Volume(
            voxels, affine, oriented=space in ANATOMICAL_SPACES and "spacedirections" in fields
        )
    if not fields.keys() & {"transformmatrix", "orientation", "rotation"}:
        return Volume(voxels, affine, oriented=False)
    oriented, notes = _weigh_code(fields.get("anatomicalorientation", "").upper(), directions)
    return Volume(voxels, affine, notes=notes, oriented=oriented)


def _field(fields: dict[str, str], name: str) -> str | None:
    return fields.get(name.replace(" ", "").lower())


def _check_numbers(fields: dict[str, str], counts: dict[str, int]) -> None:
    """ITK takes some malformed numbers for zero, and fails on others without naming the field."""
    for name, count in counts.items():
        # An axis that lists colours or segments has "none" for its direction.
        if (text := _field(fields, name)) is None or "none" in text:
            continue
        words = re.sub(r"[(),]", " ", text).split() if "(" in text else text.split()
        if len(words) != count or not all(map(NUMBER.fullmatch, words)):
            raise UserError(
                f"its header's {name} must be {count} numbers with decimal points, and is "
                f"'{text[:80]}'; correct the header, or copy the file again if it is truncated"
            )


def _mm_per_unit(fields: dict[str, str]) -> float:
    for name in UNIT_FIELDS:
        text = _field(fields, name) or ""
        units = {unit.removesuffix("s") for unit in re.findall(r"[^\W\d]+", text.lower())}
        if len(units) > 1 or not units <= MM_PER_UNIT.keys():
            raise UserError(
                f"its header gives {name} as {text[:80]}; export the scan in millimetres"
            )
        if units:
            return MM_PER_UNIT[units.pop()]
    return 1.0


def _weigh_code(code: str, directions: NDArray[Any]) -> tuple[bool, tuple[str, ...]]:
    """Whether a MetaImage's matrix can be trusted beside its orientation code, and a note."""
    if len(code) != 3 or not set(code) <= RUNS_FROM.keys():
        return True, ()
    cosines = np.sum(np.array([RUNS_FROM[letter] for letter in code]).T * directions, axis=0)
    if (cosines > 0.5).all():
        return True, ()
    note = f"its AnatomicalOrientation ({code}) contradicts its TransformMatrix"
    # Writers that ignore the code leave the default; others name the side that each axis runs to.
    if code == DEFAULT_CODE or (cosines < -0.5).all():
        return True, (f"{note}, which was followed, as ITK does; check which side is left",)
    return False, (f"{note}, so the patient's left is unknown",)


@dataclass
class _Borrowed:
    """Lets NumPy keep an ITK image alive, which saves a copy of the whole scan."""

    __array_interface__: dict[str, Any]
    owner: object
