"""The pixel values of DICOM images, whatever their encoding."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import numpy as np
import pydicom
import pydicom.uid
from numpy.typing import NDArray
from pydicom.pixels.utils import pixel_array
from pydicom.uid import UID, CTImageStorage, ImplicitVRLittleEndian

from tmjoa.errors import UserError
from tmjoa.imaging.files import is_machines_fault
from tmjoa.imaging.itk_paths import scratch_folder
from tmjoa.imaging.series import Image

MAX_DECODERS = 8
PIXEL_KEYWORDS = (
    *("SamplesPerPixel", "NumberOfFrames", "Rows", "Columns", "BitsAllocated", "BitsStored"),
    *("HighBit", "PixelRepresentation", "PixelData"),
)
READABLE_SYNTAXES = (
    *pydicom.uid.UncompressedTransferSyntaxes,
    *pydicom.uid.RLETransferSyntaxes,
    *pydicom.uid.JPEGTransferSyntaxes,
    *pydicom.uid.JPEGLSTransferSyntaxes,
    *(pydicom.uid.JPEG2000Lossless, pydicom.uid.JPEG2000),
)


def decode_frames(images: list[Image]) -> NDArray[Any]:
    """All frames after rescaling, (frames, rows, columns), in 16 bits or fewer where they fit."""
    header = images[0].header
    shape = (sum(image.frames for image in images), header.Rows, header.Columns)
    # The codecs release the GIL, and JPEG 2000 takes far longer than all else about a scan.
    compressed = _syntax(header) not in pydicom.uid.UncompressedTransferSyntaxes
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_DECODERS))
    try:
        stored = (pool.map if compressed else map)(_stored_values, images)
        planes = chain.from_iterable(map(_rescaled, images, stored, strict=True))
        first = next(planes)
        voxels = np.empty(shape, first.dtype if first.itemsize <= 2 else np.int16)
        for k, plane in enumerate(chain([first], planes)):
            if voxels.dtype.kind != "f" and not _fits(plane, voxels.dtype):
                earlier, voxels = voxels[:k], np.empty(shape, np.float32)
                voxels[:k] = earlier
            voxels[k] = plane
    finally:
        pool.shutdown(cancel_futures=True)
    return voxels


def _fits(plane: NDArray[Any], dtype: np.dtype[Any]) -> bool:
    if plane.dtype.kind == "f":
        return False
    limits = np.iinfo(dtype)
    return plane.dtype == dtype or limits.min <= int(plane.min()) <= int(plane.max()) <= limits.max


def _rescaled(image: Image, stored: NDArray[Any]) -> Iterator[NDArray[Any]]:
    sign = -1 if image.header.get("PhotometricInterpretation") == "MONOCHROME1" else 1
    for frame, plane in enumerate(stored):
        slope, intercept = (
            sign * (image.number(keyword, 0, "PixelValueTransformationSequence", frame) or default)
            for keyword, default in (("RescaleSlope", 1.0), ("RescaleIntercept", 0.0))
        )
        if (slope, intercept) == (1, 0):
            yield plane
        elif slope.is_integer() and intercept.is_integer() and plane.itemsize <= 2:
            yield plane * np.int32(slope) + np.int32(intercept)
        else:
            yield plane * slope + intercept


def _stored_values(image: Image) -> NDArray[Any]:
    """The pixels as stored, shape (frames, rows, columns)."""
    shape = (image.frames, image.header.Rows, image.header.Columns)
    try:
        with image.open() as file:
            dataset = pydicom.dcmread(file, force=True)
        dataset.file_meta.TransferSyntaxUID = syntax = _syntax(dataset)
        if syntax.is_compressed:
            return _decompressed(dataset).reshape(shape)
        return pixel_array(dataset, view_only=True, allow_excess_frames=False).reshape(shape)
    except (ValueError, RuntimeError, AttributeError, OSError, EOFError) as error:
        if is_machines_fault(error):
            raise
        if (syntax := _syntax(image.header)) not in READABLE_SYNTAXES:
            raise UserError(
                f"the pixels of {image.name} are encoded as {syntax.name}, which tmjoa cannot "
                "read; export the scan uncompressed"
            ) from error
        raise UserError(
            f"the pixels of {image.name} are truncated or damaged; "
            "export it again, uncompressed if you can"
        ) from error


def _syntax(dataset: pydicom.Dataset) -> UID:
    return UID(dataset.file_meta.get("TransferSyntaxUID") or ImplicitVRLittleEndian)


def _decompressed(dataset: pydicom.Dataset) -> NDArray[Any]:
    """ITK has the codecs, but would also rescale, invert and judge the geometry.

    It gets a file of nothing but the pixels, so it returns what pydicom would, and no patient
    detail reaches the temporary folder.
    """
    import SimpleITK as sitk

    bare = pydicom.Dataset()
    bare.update({dataset[word].tag: dataset[word] for word in PIXEL_KEYWORDS if word in dataset})
    bare.PhotometricInterpretation = "MONOCHROME2"
    bare.SOPClassUID, bare.SOPInstanceUID = CTImageStorage, "1.2.3"
    bare.file_meta = pydicom.dataset.FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = _syntax(dataset)
    with scratch_folder() as folder:
        bare.save_as(folder / "pixels.dcm", enforce_file_format=True)
        decoded = sitk.ReadImage(str(folder / "pixels.dcm"), imageIO="GDCMImageIO")
    return np.asarray(sitk.GetArrayFromImage(decoded))
