import shutil
from dataclasses import replace
from itertools import permutations, product

import nibabel
import numpy as np
import PIL.Image
import pytest

from tests.imaging.scan_builders import dicom_slices, nifti, toy_scan, write_dicom, write_itk
from tmjoa.imaging.identity import scan_identity
from tmjoa.imaging.modality import MODALITIES
from tmjoa.imaging.placement import Placement
from tmjoa.imaging.read import read_volume
from tmjoa.params import ResampleSettings

SCAN = toy_scan(noise=20)


def texture(*shape):
    """Grey values without a pattern, which no change to NumPy's generators can alter."""
    return (np.arange(np.prod(shape), dtype=np.int64).reshape(shape) ** 2 % 4093).astype(np.int16)


def speck(shape, *corner):
    mask = np.zeros(shape, np.uint8)
    mask[tuple(slice(start, start + 2) for start in corner)] = 1
    return mask


def test_the_identities_that_saved_splits_rely_on_never_change():
    assert scan_identity(texture(5, 6, 7)) == "b0319fcf7080169a03cf"
    assert scan_identity(texture(70, 131, 90)) == "5a72148c31d364cb01a9"
    assert scan_identity(texture(600, 40)) == "f44761270ca99cb2f18b"
    assert scan_identity(speck((100, 80, 70), 9, 20, 31)) == "9fa310ba8181d91d9c20"


@pytest.mark.parametrize(
    "voxels", [texture(70, 70, 33), texture(600, 31), speck((90, 90, 9), 4, 4, 1), np.eye(5)]
)
def test_every_order_and_direction_of_axes_has_one_identity(voxels):
    copies = [
        np.flip(voxels.transpose(order), np.flatnonzero(flips))
        for order in permutations(range(voxels.ndim))
        for flips in product((0, 1), repeat=voxels.ndim)
    ]
    assert len(set(map(scan_identity, [voxels[None], *copies]))) == 1


def test_the_number_type_and_a_rescale_do_not_count():
    stored = texture(20, 30, 40)
    copies = [stored.astype(">u2"), stored - 1024, stored - 1000.0, 2 * stored + 1000]
    copies += [stored * 0.7 - 1000, stored * np.float32(0.7) - np.float32(1000)]
    assert {scan_identity(copy) for copy in copies} == {scan_identity(stored)}


def test_scans_with_the_same_histogram_or_nearly_mirrored_differ():
    scan = texture(20, 30, 40)
    nearly_mirrored = scan[..., ::-1].copy()
    nearly_mirrored[3, 4, 5] += 1
    others = [np.roll(scan, 1, 2), scan.reshape(30, 20, 40), nearly_mirrored, scan + 1]
    assert len(set(map(scan_identity, [scan, *others]))) == 5


def test_masks_that_lie_between_the_sampled_voxels_differ():
    masks = [speck((400, 20, 20), start, 3, 3) for start in (1, 2, 3)]
    assert len(set(map(scan_identity, masks))) == 3


def test_public_shapes_differ(public_data):
    with np.load(public_data / "medmnist" / "adrenalmnist3d_64.npz") as arrays:
        shapes = arrays["val_images"]
    assert len(set(map(scan_identity, shapes))) == len(shapes) == 98


def test_every_file_of_a_scan_has_its_identity(tmp_path):
    # Padding that tissue shares makes the reader change voxels, which must not count.
    voxels = SCAN.voxels.copy()
    voxels[:, np.hypot(*np.ogrid[-22:22, -24:24]) > 21] = 600
    scan = replace(SCAN, voxels=voxels)
    unsigned = replace(scan, voxels=(voxels + 2048).astype(np.uint16))
    folder = write_dicom(tmp_path / "series", dicom_slices(unsigned, RescaleIntercept=-2048))
    nibabel.save(nibabel.as_closest_canonical(nifti(scan)), tmp_path / "ras.nii")
    paths = [
        folder,
        tmp_path / shutil.make_archive(tmp_path / "export", "zip", folder),
        tmp_path / "ras.nii",
        write_itk(tmp_path / "a.nii.gz", unsigned),
        write_itk(tmp_path / "a.nrrd", replace(scan, affine=np.eye(4))),
        write_itk(tmp_path / "a.mha", replace(scan, voxels=voxels.astype(np.float32))),
    ]
    assert read_volume(folder).padding == 600
    assert {read_volume(path).identity for path in paths} == {scan_identity(voxels)}


def test_a_series_with_a_gap_has_the_identity_of_its_slices(tmp_path):
    slices = dicom_slices(SCAN)
    volume = read_volume(write_dicom(tmp_path, slices[:5] + slices[7:]))
    assert volume.gaps
    assert volume.identity == scan_identity(np.delete(SCAN.voxels, [5, 6], axis=0))


def test_a_box_records_the_identity_of_its_scan(tmp_path):
    pixels = texture(40, 50).astype(np.uint8)
    PIL.Image.fromarray(pixels).save(picture := tmp_path / "a.png")
    volume = write_itk(tmp_path / "a.nrrd", SCAN)
    placement, settings = Placement("left", (50, -20, 10)), ResampleSettings(size=32)
    for modality, path, voxels in [
        ("cbct", volume, SCAN.voxels),
        ("volumes", volume, SCAN.voxels),
        ("images", picture, pixels),
    ]:
        (case,) = MODALITIES[modality].prepare(path, None, [placement], settings)
        assert case.origin.scan_identity == scan_identity(voxels)
