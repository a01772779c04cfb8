"""From a 536 x 536 x 440 file and two given centres to two normalised boxes, against MONAI."""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel
import numpy as np
import torch

from benchmarks.monai_parts import transforms
from tmjoa.imaging.box import cut_joint
from tmjoa.imaging.read import read_volume

SIZE = (536, 536, 440)
VOXEL_MM = 0.3
BOX_MM, SPACING_MM = 40, 0.25
BOX_SIZE = round(BOX_MM / SPACING_MM)
CENTRES_LPS = [(-50.0, 10.0, 20.0), (50.0, 10.0, 20.0)]


def run() -> dict[str, float | str]:
    """Time a compressed NIfTI file, the usual export; `nii_` keys are for an uncompressed one."""
    results: dict[str, float | str] = {}
    with TemporaryDirectory() as folder:
        image = _head()
        for prefix, name in ("", "head.nii.gz"), ("nii_", "head.nii"):
            nibabel.save(image, path := Path(folder, name))
            ours_s, ours = _timed(_ours, path)
            cropped_s, cropped = _timed(_monai_cropping_first, path)
            baseline_s, baseline = _timed(_monai, path)
            agreement = min(
                np.corrcoef(box.ravel(), other.ravel())[0, 1]
                for box, other in zip(ours * 2, cropped + baseline, strict=True)
            )
            if agreement < 0.98:
                raise RuntimeError(f"the methods cut different boxes: r = {agreement:.3f}")
            results |= {
                f"{prefix}ratio": baseline_s / ours_s,
                f"{prefix}ours_s": ours_s,
                f"{prefix}baseline_s": baseline_s,
                f"{prefix}crop_first_ratio": cropped_s / ours_s,
                f"{prefix}crop_first_s": cropped_s,
            }
    return results


def _timed(
    method: Callable[[Path], list[np.ndarray]], path: Path
) -> tuple[float, list[np.ndarray]]:
    start = time.perf_counter()
    boxes = method(path)
    return time.perf_counter() - start, boxes


def _ours(path: Path) -> list[np.ndarray]:
    volume = read_volume(path)
    return [
        cut_joint(volume, centre, mirror=False, box_mm=BOX_MM, spacing_mm=SPACING_MM).voxels
        for centre in CENTRES_LPS
    ]


def _monai(path: Path) -> list[np.ndarray]:
    image = _normalised(_spaced(_loaded(path)))
    return [_as_array(_crop(image, centre, BOX_SIZE)) for centre in CENTRES_LPS]


def _monai_cropping_first(path: Path) -> list[np.ndarray]:
    image = _loaded(path)
    crops = [_crop(image, centre, round(BOX_MM / VOXEL_MM) + 4) for centre in CENTRES_LPS]
    return [
        _as_array(_normalised(_crop(_spaced(crop), centre, BOX_SIZE)))
        for crop, centre in zip(crops, CENTRES_LPS, strict=True)
    ]


def _loaded(path: Path) -> torch.Tensor:
    image = transforms.LoadImage(ensure_channel_first=True)(path)
    return transforms.Orientation("LPS", labels=None)(image)


def _spaced(image: torch.Tensor) -> torch.Tensor:
    # MONAI's default is float64, which would flatter us.
    return transforms.Spacing(SPACING_MM, mode="bilinear", dtype=torch.float32)(image)


def _normalised(image: torch.Tensor) -> torch.Tensor:
    # A fixed window is MONAI's cheapest normalisation; percentiles would take longer.
    return transforms.ScaleIntensityRange(-550, 2300, 0, 1, clip=True)(image)


def _crop(image: torch.Tensor, centre_lps: tuple[float, ...], size: int) -> torch.Tensor:
    x, y, z = centre_lps
    index = np.linalg.solve(image.affine.numpy(), (-x, -y, z, 1))[:3]
    start = np.rint(index - (size - 1) / 2).astype(int)
    return transforms.SpatialCrop(roi_start=start, roi_end=start + size)(image)


def _as_array(image: torch.Tensor) -> np.ndarray:
    return image.numpy()[0].T.copy()


def _head() -> nibabel.Nifti1Image:
    """A noisy ball of soft tissue with a shell of bone at each centre, in a padded cylinder."""
    x, y, z = ((np.arange(n, dtype=np.float32) - (n - 1) / 2) * VOXEL_MM for n in SIZE)
    y = y[:, None]
    rng = np.random.default_rng(0)
    voxels = np.empty(SIZE[::-1], np.int16)
    for plane, height in zip(voxels, z, strict=True):
        values = np.where(x**2 + y**2 + height**2 < 76**2, np.float32(30), np.float32(-1000))
        joint_mm = np.sqrt((np.abs(x) - 50) ** 2 + (y - 10) ** 2 + (height - 20) ** 2)
        values += 1300 * np.clip(2.5 - np.abs(joint_mm - 10), 0, 1)
        values += 30 * rng.standard_normal(values.shape, np.float32)
        plane[:] = np.where(x**2 + y**2 < 80**2, values, -32768)
    affine = np.diag([-VOXEL_MM, -VOXEL_MM, VOXEL_MM, 1])
    affine[:3, 3] = -x[0], -y[0, 0], z[0]
    return nibabel.Nifti1Image(voxels.T, affine)
