"""NIfTI files, read with nibabel: unlike ITK, it keeps a sheared sform and notices truncation."""

from itertools import product
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray

from tmjoa.errors import UserError
from tmjoa.imaging.limits import check_shape
from tmjoa.imaging.volume import Volume

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
MM_PER_UNIT_CODE = {1: 1000.0, 3: 0.001}  # metres and microns; all else counts as millimetres
SCANNER_CODE = 1  # of a form in the scanner's own coordinates, as opposed to a registration's
# Rounding keeps the two forms far closer than this, and a centre is no surer than this.
FORMS_APART_MM = 1.0
SHEAR_COSINE = 0.01  # between two axes; below it, shear is put down to rounding
GZIP_START = b"\x1f\x8b"
CHUNK_BYTES = 1 << 20


def read_nifti(path: Path) -> Volume:
    packed = path.suffix.lower() == ".gz"
    with path.open("rb") as file:
        start = file.read(348)
    if start.startswith(GZIP_START) and not packed:
        raise UserError("it is compressed with gzip; rename it to end in .nii.gz")
    if start.endswith(b"n+1\0") and packed:
        raise UserError("it is not compressed, whatever its name says; rename it to end in .nii")
    image: Any = nibabel.load(path)
    proxy = image.dataobj
    shape = image.shape[:3] + tuple(size for size in image.shape[3:] if size > 1)
    check_shape(shape)
    if proxy.dtype.kind not in "iuf":
        raise UserError("it holds colours or complex numbers; export one grey volume")
    affine, oriented, notes = _geometry(image, path)
    if packed:
        voxels = _inflate(path, proxy.offset, np.empty(shape[::-1], proxy.dtype))
    else:  # Mapped, so that cutting a joint reads only the slices under it.
        voxels = np.asarray(np.memmap(path, proxy.dtype, "c", proxy.offset, shape[::-1]))
    if (proxy.slope, proxy.inter) != (1, 0):
        voxels = voxels.astype(np.float32)
        voxels *= proxy.slope
        voxels += proxy.inter
    return Volume(voxels, affine, notes=notes, oriented=oriented)


def _geometry(image: Any, path: Path) -> tuple[NDArray[np.float64], bool, tuple[str, ...]]:
    """The affine to LPS millimetres, whether it settles the patient's left, and notes."""
    header = image.header
    mm_per_unit = MM_PER_UNIT_CODE.get(int(header["xyzt_units"]) & 7, 1.0)
    to_lps_mm = RAS_TO_LPS * (mm_per_unit, mm_per_unit, mm_per_unit, 1)
    # While it loads, nibabel turns a voxel size of 0 into 1, and drops the sign of a negative one.
    with nibabel.openers.ImageOpener(str(path)) as file:
        pixdim = type(header).from_fileobj(file, check=False)["pixdim"][1:4]
    sized = bool((pixdim > 0).all() and np.isfinite(pixdim).all())
    sform, qform = _form(header, "sform"), _form(header, "qform") if sized else None
    broken = [
        name
        for name, form in (("sform", sform), ("qform", qform))
        if form is None and header[f"{name}_code"]
    ]
    notes = tuple(f"its {name} is not a valid matrix and was passed over" for name in broken)
    if sform is not None and qform is not None:
        sform, qform = to_lps_mm @ sform, to_lps_mm @ qform
        return _reconcile(sform, qform, header["sform_code"] == SCANNER_CODE, image.shape[:3])
    if qform is not None:
        return to_lps_mm @ qform, True, notes
    if sform is not None:
        steps = np.linalg.norm(sform[:3, :3], axis=0)
        if not (_is_sheared(sform) or np.allclose(steps, np.abs(pixdim), rtol=0.01)):
            notes += ("its pixdim gives another voxel size than its sform, which was followed",)
        return to_lps_mm @ sform, True, notes
    if not sized:
        raise UserError(
            "its header's pixdim must be three positive voxel sizes, and is "
            "{:g}, {:g}, {:g}; export it again with its geometry".format(*pixdim)
        )
    return np.diag([*(mm_per_unit * pixdim), 1.0]), False, notes


def _form(header: Any, name: str) -> NDArray[np.float64] | None:
    """The qform or the sform, if the header has it and it is valid."""
    try:
        form, code = getattr(header, f"get_{name}")(coded=True)
    except ValueError:  # a quaternion that is no rotation
        return None
    valid = code and np.isfinite(form).all() and np.linalg.det(form) != 0
    return np.asarray(form, np.float64) if valid else None


def _reconcile(
    sform: NDArray[Any], qform: NDArray[Any], sform_is_scanners: bool, shape: tuple[int, ...]
) -> tuple[NDArray[np.float64], bool, tuple[str, ...]]:
    corners = np.array(list(product(*[(0, size) for size in shape], [1]))).T
    apart_mm = np.linalg.norm((sform - qform) @ corners, axis=0).max()
    if apart_mm < FORMS_APART_MM:
        return sform, True, ()
    # ITK's choice, so that points placed in 3D Slicer fit; but only an sform can hold a tilt.
    name, form = ("sform", sform) if sform_is_scanners or _is_sheared(sform) else ("qform", qform)
    if np.linalg.det(sform) * np.linalg.det(qform) < 0:
        note = "its qform and sform are mirror images, so the patient's left is unknown"
        return form, False, (note,)
    note = f"its qform and sform disagree by up to {apart_mm:.0f} mm; the {name} was followed"
    return form, True, (note,)


def _is_sheared(form: NDArray[Any]) -> bool:
    axes = form[:3, :3] / np.linalg.norm(form[:3, :3], axis=0)
    return bool(np.abs(axes.T @ axes - np.eye(3)).max() > SHEAR_COSINE)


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
