"""Volumes stored in one file: NIfTI, NRRD and MetaImage."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmjoa.errors import UserError
from tmjoa.imaging.files import NRRD_SUFFIXES, header_fields, scan_files
from tmjoa.imaging.limits import check_shape
from tmjoa.imaging.volume import Volume

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
MM_PER_NIFTI_UNIT = {1: 1000.0, 3: 0.001}
ANATOMICAL_SPACES = (
    *("right-anterior-superior", "left-anterior-superior", "left-posterior-superior"),
    *("ras", "las", "lps"),
)
CHUNK_BYTES = 1 << 20


def read_nifti(path: Path) -> Volume:
    """Read with nibabel: unlike ITK, it keeps a sheared sform and notices a truncated file."""
    import nibabel

    image: Any = nibabel.load(path)
    header, proxy = image.header, image.dataobj
    shape = image.shape[:3] + tuple(size for size in image.shape[3:] if size > 1)
    check_shape(shape)
    if proxy.dtype.kind not in "iuf":
        raise UserError("it holds colours or complex numbers; export one grey volume")
    if path.suffix.lower() == ".gz":
        voxels = _inflate(path, proxy.offset, np.empty(shape[::-1], proxy.dtype))
    else:  # Mapped, so that cutting a joint reads only the slices under it.
        voxels = np.asarray(np.memmap(path, proxy.dtype, "c", proxy.offset, shape[::-1]))
    if (proxy.slope, proxy.inter) != (1, 0):
        voxels = voxels.astype(np.float32)
        voxels *= proxy.slope
        voxels += proxy.inter

    forms = [
        form
        for form, code in (header.get_sform(coded=True), header.get_qform(coded=True))
        if code and abs(np.linalg.det(form)) > 0
    ]
    oriented = len({np.linalg.det(form) > 0 for form in forms}) == 1
    affine = RAS_TO_LPS @ forms[0] if forms else np.diag([*header.get_zooms()[:3], 1.0])
    affine[:3] *= MM_PER_NIFTI_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    return Volume(voxels, affine, oriented=oriented)


def read_itk(path: Path) -> Volume:
    """Read NRRD or MetaImage, with the data attached or beside the header."""
    import SimpleITK as sitk

    if absent := [file.name for file in scan_files(path) if not file.is_file()]:
        raise UserError(f"its data file {absent[0]} is missing; copy it beside the header")
    nrrd = path.name.lower().endswith(NRRD_SUFFIXES)
    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if nrrd else "MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    size = reader.GetSize()
    check_shape(size[:3] + tuple(n for n in (*size[3:], reader.GetNumberOfComponents()) if n > 1))
    image = reader.Execute()
    view = sitk.GetArrayViewFromImage(image)
    voxels = np.asarray(_Borrowed(view.__array_interface__, image)).reshape(size[2::-1])

    affine = np.eye(4)
    directions = np.reshape(image.GetDirection(), (len(size), len(size)))
    affine[:3, :3] = (directions * image.GetSpacing())[:3, :3]
    affine[:3, 3] = image.GetOrigin()[:3]
    fields, _ = header_fields(path)
    if nrrd:
        space = fields.get("space", "").lower()
        oriented = space in ANATOMICAL_SPACES and "spacedirections" in fields
    else:
        oriented = bool(fields.keys() & {"transformmatrix", "orientation", "rotation"})
    if not fields.keys() & {"spacedirections", "spacings", "elementspacing", "elementsize"}:
        raise UserError("its header gives no voxel size; export it again with its geometry")
    return Volume(voxels, affine, oriented=oriented)


@dataclass
class _Borrowed:
    """Lets NumPy keep an ITK image alive, which saves a copy of the whole scan."""

    __array_interface__: dict[str, Any]
    owner: object


def _inflate(path: Path, offset: int, voxels: NDArray[Any]) -> NDArray[Any]:
    """Fill `voxels` from a gzip file. Inflating is most of the wait, and ISA-L beats zlib."""
    from isal import igzip

    buffer = voxels.reshape(-1).view(np.uint8).data
    with igzip.IGzipFile(path, "rb") as file:  # type: ignore[no-untyped-call]
        file.read(offset)
        for start in range(0, len(buffer), CHUNK_BYTES):
            chunk = buffer[start : start + CHUNK_BYTES]
            if file.readinto(chunk) < len(chunk):
                raise EOFError("the voxels end early")
        file.read(1)  # Reaching the end is what verifies the checksum.
    return voxels
