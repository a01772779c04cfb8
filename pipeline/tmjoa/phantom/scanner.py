"""What a cone-beam scanner does to a patient: blur, noise, shading, a grey scale and a file."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmjoa.phantom.shapes import Field


@dataclass(frozen=True)
class Scanner:
    """A make of scanner. Its grey value is `gain * HU + offset`."""

    name: str
    spacing_mm: float
    noise_hu: float
    gain: float
    offset: float
    dtype: type[np.integer[Any]]
    suffix: str
    axes: tuple[int, int, int]  # the LPS axis along which each of i, j and k runs
    signs: tuple[int, int, int]  # and whether it runs with that axis or against it


SCANNERS = (
    Scanner("phantom-a", 0.4, 60, 1.0, 0, np.int16, ".nii", (0, 1, 2), (-1, -1, 1)),
    Scanner("phantom-b", 0.5, 45, 0.7, 950, np.uint16, ".nrrd", (0, 2, 1), (1, -1, 1)),
)

_BLUR = 0.2


def white_noise(rng: np.random.Generator, shape: tuple[int, ...]) -> Field:
    """Uniform noise of variance 1. It is much cheaper than normal noise, and alike once blurred."""
    count = int(np.prod(shape))
    raw = rng.bit_generator.random_raw(count // 8 + 1).view(np.uint8)[:count]
    noise = raw.reshape(shape).astype(np.float32)
    noise -= 127.5
    noise *= 12**0.5 / 256
    return noise


def blur(values: Field, share: float) -> Field:
    """Give `share` of each voxel to both neighbours along each axis. Overwrites `values`."""
    for axis in range(3):
        view = np.moveaxis(values, axis, 0)
        flow = view[1:] - view[:-1]
        flow *= share
        view[:-1] += flow
        view[1:] -= flow
    return values


def expose(hu: Field, scanner: Scanner, rng: np.random.Generator) -> Field:
    """Return the grey values that the scanner measures. Overwrites `hu`."""
    kept_by_blur = ((1 - 2 * _BLUR) ** 2 + 2 * _BLUR**2) ** 1.5
    noise = white_noise(rng, hu.shape)
    noise *= scanner.noise_hu * rng.uniform(0.8, 1.25) / kept_by_blur
    hu += noise
    blur(hu, _BLUR)
    # Scatter tilts and cups the attenuation, which is zero in air.
    z, y, x = np.ix_(*(np.linspace(-1, 1, size, dtype=np.float32) for size in hu.shape))
    tilt_z, tilt_y, tilt_x = rng.uniform(-0.04, 0.04, 3).tolist()
    hu += 1000
    hu *= 1 + tilt_y * y + tilt_x * x + rng.uniform(0, 0.05) * (x * x + y * y - 0.6)
    hu *= (1 + tilt_z * z) * scanner.gain * rng.uniform(0.96, 1.04)
    hu += scanner.offset - 1000 * scanner.gain
    return hu


def quantise(grey: Field, scanner: Scanner) -> NDArray[Any]:
    """Round to the scanner's type. Overwrites `grey`."""
    limits = np.iinfo(scanner.dtype)
    return np.rint(grey.clip(limits.min, limits.max, out=grey), out=grey).astype(scanner.dtype)


def write_scan(path: Path, voxels: NDArray[Any], affine: NDArray[np.float64]) -> None:
    """Write without compression, which is quick and keeps the lesions out of the file's size."""
    import SimpleITK as sitk  # slow to load, and arrays alone do not need it

    spacing_mm = np.linalg.norm(affine[:3, :3], axis=0)
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing(spacing_mm.tolist())
    image.SetDirection((affine[:3, :3] / spacing_mm).ravel().tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    with TemporaryDirectory() as folder:  # on Windows, ITK writes only to paths that are ASCII
        sitk.WriteImage(image, written := str(Path(folder, path.name)))
        shutil.move(written, path)
