"""MedMNIST v2 (Yang et al. 2023): real labelled images, as stand-ins for jaw joints."""

import gzip
import hashlib
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tmjoa.cohort.importers.imported import Cells, Imported, write_cohort
from tmjoa.errors import UserError
from tmjoa.parallel import map_tasks

PARTS = ("train", "val", "test")
MAX_UNPACKED_BYTES = 8_000_000_000
# NIfTI counts towards right and front. This makes the voxel axes LPS, at 1 mm.
AFFINE_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])

Array = NDArray[Any]


def import_cohort(source: Path, folder: Path) -> Imported:
    """Unpack a two-class `.npz` into `folder`: 3D sets as NIfTI and 2D sets as PNG.

    Axial slices run along the first axis of a 3D array. The official split is kept.
    """
    parts = _load(source)
    shape = parts["train"][0].shape[1:]
    flat = len(shape) == 2 or shape[-1] == 3
    caveat = f"These are MedMNIST v2 images ({source.stem}; Yang et al. 2023), not jaw joints."
    cases: list[tuple[Cells, Array]] = []
    for part, (images, labels) in parts.items():
        for index, (image, label) in enumerate(zip(images, labels, strict=True)):
            patient = f"{part}-{index:05d}"
            path = f"{source.stem}/{patient}{'.png' if flat else '.nii.gz'}"
            row: Cells = {"patient": patient, "path": path, "label": int(label), "split": part}
            cases.append((row | {"caveat": caveat}, image))
    notes = _exclude_copies(cases)
    imported = write_cohort(folder, [row for row, _ in cases], notes)

    def write(case: tuple[Cells, Array]) -> None:
        (_write_png if flat else _write_nifti)(folder / str(case[0]["path"]), case[1])

    (folder / source.stem).mkdir(exist_ok=True)
    map_tasks(write, cases, "Writing images")
    return replace(imported, recipe="images" if flat else "volumes")


def _load(source: Path) -> dict[str, tuple[Array, Array]]:
    try:
        with zipfile.ZipFile(source) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNPACKED_BYTES:
            raise UserError(
                f"{source} unpacks to {size / 1e9:.0f} GB, past the limit of "
                f"{MAX_UNPACKED_BYTES / 1e9:.0f} GB. Take the set at a smaller image size."
            )
        with np.load(source, allow_pickle=False) as arrays:
            labels = {part: arrays[f"{part}_labels"] for part in PARTS}
            _require_two_classes(source, np.concatenate(list(labels.values())))
            parts = {part: (arrays[f"{part}_images"], labels[part].ravel()) for part in PARTS}
        for images, part_labels in parts.values():
            if images.dtype != np.uint8 or images.ndim not in (3, 4):
                raise ValueError("its images are not 8-bit, in 2D or 3D")
            if len(images) != len(part_labels):
                raise ValueError("its images and labels differ in number")
    except (OSError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(
            f"{source} cannot be read as a MedMNIST set ({error}). Name a downloaded file such "
            "as adrenalmnist3d_64.npz."
        ) from error
    return parts


def _require_two_classes(source: Path, labels: Array) -> None:
    several = labels.size > len(labels)
    if several or not np.isin(labels, (0, 1)).all():
        found = f"{labels.shape[1]} labels an image" if several else f"{labels.max() + 1} classes"
        raise UserError(
            f"{source.name} has {found}, and a study needs one label with two classes. Take a "
            "binary set: adrenalmnist3d, nodulemnist3d, synapsemnist3d, vesselmnist3d, "
            "breastmnist or pneumoniamnist."
        )


def _exclude_copies(cases: list[tuple[Cells, Array]]) -> list[str]:
    """Keep the last of identical images, which spares the official test set where it can."""
    kept: dict[bytes, Cells] = {}
    notes = []
    for row, image in reversed(cases):
        twin = kept.setdefault(hashlib.sha256(image.tobytes()).digest(), row)
        if twin is not row:
            differs = "" if twin["label"] == row["label"] else ", which has the other label"
            row["exclude"] = f"the same image as {twin['patient']}{differs}"
            notes.append(f"{row['patient']} is excluded: it is {row['exclude']}.")
    return notes[::-1]


def _write_png(path: Path, image: Array) -> None:
    Image.fromarray(image).save(path)


def _write_nifti(path: Path, voxels: Array) -> None:
    image = nibabel.Nifti1Image(voxels.T, AFFINE_RAS)
    path.write_bytes(gzip.compress(image.to_bytes(), compresslevel=1, mtime=0))
