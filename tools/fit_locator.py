"""Fit the locator's two templates: python tools/fit_locator.py DATA_FOLDER

DATA_FOLDER holds mandibles/, and heads/ and more-heads/, each with scans and a condyles.csv of
model-labelled centres. Only averages are kept. Credit for the data:

- heads/neck-j2k.zip: nroduit/demo-archive, CC BY 4.0
- heads/tilted.zip: neurolabusc/dcm_qa_ct (Aliza Medical Imaging), BSD-2-Clause
- heads/dummy.mha: Image-X-Institute/CTHeadDeformation, MIT
- more-heads/coarse.nii.gz: VTK's test data, BSD-3-Clause
- mandibles/*.nrrd: DeepMind's tcia-ct-scan-dataset, drawn by its oncologists, CC BY 4.0
- mandibles/dental-cbct-labels.nii.gz: gaudot/SlicerDentalSegmentator, Apache-2.0
"""

import argparse
import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tmjoa.imaging.label_maps import mandible_in
from tmjoa.imaging.locator.matching import MIRROR, Template, best_fit, make_template, motion
from tmjoa.imaging.locator.search import PARAMETERS
from tmjoa.imaging.locator.tissue import SPACING_MM, Tissue, band_passed, read_tissue
from tmjoa.imaging.mandible import mandible_points, mask_condyles
from tmjoa.imaging.read import read_volume
from tmjoa.imaging.sampling import sample
from tmjoa.imaging.volume import Side, Volume

Centres = dict[Side, NDArray]
Joint = tuple[Tissue, NDArray]  # a scan, and the pose of a joint in it

# Only heads under a permissive licence, since the templates ship in an MIT package.
FITTED_HEADS = (
    "heads/neck-j2k.zip",
    "heads/tilted.zip",
    "heads/dummy.mha",
    "more-heads/coarse.nii.gz",
)
SIZE = 57
Z, Y, X = SPACING_MM * (np.indices((SIZE,) * 3) - SIZE // 2)
FREEDOM = np.array([4, 4, 4, 0.3, 0.15, 0.15, 0.08])
PITCHES = motion(np.outer([-0.3, 0, 0.3], np.eye(7)[3]))
SKULL_MM, JAW_MM = 18.0, 17.0  # how fast each template's weight falls off
JAW_IN_SKULL = 0.3  # the mandible moves, so it counts for less in the skull's template
MASK_SHARE = 0.9  # the masks show 70 jaws, and the heads only 8
# Enough for the poses to settle. The neck CT's fossae lie 10 mm from its condyles, and are slowest.
JAW_ROUNDS, SKULL_ROUNDS = 4, 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    data = parser.parse_args().data
    joints = [joint for head in fitted_joints(data).values() for joint in head]
    np.savez_compressed(PARAMETERS, **fit(joints, mean_mandible(data)))
    print(f"Wrote {PARAMETERS} from {len(joints)} joints")


def read_centres(data: Path) -> dict[str, Centres]:
    """The condyles of every public head, by its path in `data`."""
    centres: dict[str, Centres] = {}
    for folder in "heads", "more-heads":
        with (data / folder / "condyles.csv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                centre = np.array([row[axis] for axis in "xyz"], float)
                centres.setdefault(f"{folder}/{row['scan']}", {})[row["side"]] = centre
    return centres


def fitted_joints(data: Path) -> dict[str, list[Joint]]:
    """Both joints of each head that the templates are fitted to."""
    centres = read_centres(data)
    return {
        name: joints_of(read_tissue(read_volume(data / name)), centres[name])
        for name in FITTED_HEADS
    }


def joints_of(tissue: Tissue, centres: Centres) -> list[Joint]:
    """Both joints, posed at their centres with x along the line between them."""
    across = centres["left"] - centres["right"]
    turn = np.cross((1, 0, 0), across / np.linalg.norm(across))
    right, left = (motion(np.array([*centres[side], *turn, 0])) for side in ("right", "left"))
    return [(tissue, right), (tissue, left @ MIRROR)]


def mean_mandible(data: Path) -> NDArray:
    """Tissue maps of the mean mandible about its condyle, from the masks that have both."""
    joints = []
    for path in sorted((data / "mandibles").iterdir()):
        labels = read_volume(path)
        mask = mandible_in(labels, labels)
        centres = {side: np.array(centre) for side, centre in mask_condyles(mask, mask).items()}
        if len(centres) == 2:
            joints += joints_of(_as_tissue(mask), centres)
    labels = _origins(joints)
    for _ in range(3):
        joints = _aligned(joints, make_template(_mean(joints), _bell(15, (0, -3, -8))), labels)
    return _mean(joints)


def fit(joints: Sequence[Joint], mandible: NDArray) -> dict[str, NDArray]:
    """Each template is the mean of the joints, aligned to that mean over a few rounds."""
    labels = _origins(joints)
    from_jaw_mm = ndimage.distance_transform_edt(mandible[..., 0] < 0.3, SPACING_MM)
    near_jaw = from_jaw_mm <= 4.5
    jaw_weights = near_jaw * _bell(JAW_MM, (0, -1, -4))
    # The masks know nothing of the bone above the condyle.
    below_roof = near_jaw * np.clip((3 - Z) / 6, 0, 1)
    joints = _aligned(joints, make_template(mandible, below_roof * jaw_weights), labels)
    for _ in range(JAW_ROUNDS):
        jaw = _mean(joints)
        jaw += MASK_SHARE * below_roof[..., None] * (mandible - jaw)
        joints = _aligned(joints, make_template(jaw, jaw_weights), labels)

    moving = (from_jaw_mm <= 1.5) & (Z < 3)
    skull_weights = _bell(SKULL_MM, (0, 0, 0)) * np.where(moving, JAW_IN_SKULL, 1)
    for _ in range(SKULL_ROUNDS):
        skull = _mean(joints)
        skull_weights *= ~np.isnan(skull[..., 0])
        joints = _aligned(joints, make_template(skull, skull_weights), labels)

    arrays = {
        "skull": skull,
        "skull_weights": skull_weights,
        "jaw": jaw,
        "jaw_weights": jaw_weights,
    }
    return {name: array.astype(np.float16) for name, array in arrays.items()}


def _origins(joints: Sequence[Joint]) -> NDArray:
    return np.array([pose[:, 3:] for _, pose in joints])


def _aligned(joints: Sequence[Joint], template: Template, labels: NDArray) -> list[Joint]:
    poses = np.concatenate(
        [best_fit(tissue, template, (pose @ PITCHES)[None], FREEDOM)[0] for tissue, pose in joints]
    )
    # Alignment leaves the origin and the size free to drift, so the labels pin them.
    drift = np.median(np.linalg.solve(poses, labels)[:, :3, 0], axis=0)
    growth = np.mean(np.log(np.abs(np.linalg.det(poses)))) / 3
    poses = poses @ motion(np.array([*drift, 0, 0, 0, -growth]))
    return [(tissue, pose) for (tissue, _), pose in zip(joints, poses, strict=True)]


def _mean(joints: Sequence[Joint]) -> NDArray:
    """The mean maps about the joints; NaN where fewer than half of them have data."""
    total, count = np.zeros((2, *X.shape, 2), np.float32)
    for tissue, pose in joints:
        matrix = pose[2::-1, 2::-1]
        centre = (pose[:3, 3] - tissue.maps.origin_lps)[::-1] / SPACING_MM
        offset = centre - matrix.sum(axis=1) * (SIZE // 2)
        cubes = [
            ndimage.affine_transform(channel, matrix, offset, X.shape, order=1, cval=np.nan)
            for channel in np.moveaxis(tissue.maps.values, -1, 0)
        ]
        cube = np.stack(cubes, axis=-1)
        total += np.nan_to_num(cube)
        count += ~np.isnan(cube)
    return np.where(count >= len(joints) / 2, total / np.maximum(count, 1), np.nan)


def _as_tissue(mask: Volume) -> Tissue:
    """The mandible as bone, in soft tissue that fills the templates' cube about each condyle."""
    points = mandible_points(mask)
    low, high = points.min(axis=0) - (45, 0, 15), points.max(axis=0) + 45
    affine = np.diag([SPACING_MM] * 3 + [1.0])
    affine[:3, 3] = low
    shape = tuple(((high - low) // SPACING_MM).astype(int)[::-1])
    bone = np.nan_to_num(sample(Volume(mask.voxels.view(np.uint8), mask.affine), affine, shape))
    return band_passed(np.stack([bone, np.zeros_like(bone)], axis=-1), low)


def _bell(sigma_mm: float, centre_mm: Sequence[float]) -> NDArray:
    squared = (X - centre_mm[0]) ** 2 + (Y - centre_mm[1]) ** 2 + (Z - centre_mm[2]) ** 2
    return np.exp(-squared / (2 * sigma_mm**2)) * ((X.max() - 2) ** 2 > X**2 + Y**2 + Z**2)


if __name__ == "__main__":
    main()
