"""Small scans, and the files that scanners and converters write of them."""

import nibabel
import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.uid import CTImageStorage, EnhancedCTImageStorage, ExplicitVRLittleEndian

from tmjoa.imaging.box import cut_joint
from tmjoa.imaging.joints import locate_joints
from tmjoa.imaging.placement import Placement
from tmjoa.imaging.volume import Volume

CENTRE = (50.0, -20.0, 10.0)
MARKER = (59.0, -26.0, 13.0)


def joint_hu(points):
    """A smooth toy joint at CENTRE: a ball under a plate, a canal of air, and a dense MARKER."""
    x, y, z = np.moveaxis(points - np.array(CENTRE), -1, 0)

    def inside(depth_mm):
        return 0.5 + 0.5 * np.tanh(depth_mm)

    radius = np.sqrt(x**2 + y**2 + z**2)
    values = 30 + 1200 * inside(7 - radius) - 800 * inside(4.5 - radius)
    values += (1000 + 10 * x) * inside(2.5 - np.abs(z - 12))
    values -= 1030 * inside(4 - np.hypot(y - 13, z))
    return values + 2000 * inside(2 - np.linalg.norm(points - np.array(MARKER), axis=-1))


def points_of(affine, shape):
    """The LPS position of every voxel, shape (k, j, i, 3)."""
    return np.moveaxis(np.indices(shape)[::-1], 0, -1) @ affine[:3, :3].T + affine[:3, 3]


def toy_scan(axes=None, shape=(36, 44, 48), noise=0.0):
    """The toy joint in the middle of a grid whose i, j and k steps are the columns of `axes`."""
    affine = np.eye(4)
    affine[:3, :3] = np.diag([0.9, 1.0, 1.2]) if axes is None else axes
    affine[:3, 3] = CENTRE - affine[:3, :3] @ (np.array(shape[::-1]) - 1) / 2
    values = joint_hu(points_of(affine, shape)) + np.random.default_rng(0).normal(0, noise, shape)
    return Volume(np.rint(values).astype(np.int16), affine)


def small_box(volume, centre=CENTRE, mirror=False, box_mm=30):
    return cut_joint(volume, centre, mirror=mirror, box_mm=box_mm, spacing_mm=1.0)


def difference(box, other):
    """The mean absolute difference of two boxes, in grey steps."""
    return np.abs(box.voxels.astype(int) - other.voxels).mean()


def assert_same_scan(volume, expected):
    np.testing.assert_array_equal(volume.voxels, expected.voxels)
    np.testing.assert_allclose(volume.affine, expected.affine, atol=1e-3)


def write_itk(path, volume, compress=False):
    image = sitk.GetImageFromArray(volume.voxels)
    image.SetSpacing(volume.voxel_mm)
    image.SetOrigin(volume.affine[:3, 3].tolist())
    image.SetDirection((volume.affine[:3, :3] / volume.voxel_mm).ravel().tolist())
    sitk.WriteImage(image, str(path), compress)
    return path


def nifti(volume):
    return nibabel.Nifti1Image(volume.voxels.T, np.diag([-1, -1, 1, 1]) @ volume.affine)


def dataset(**tags):
    item = pydicom.Dataset()
    item.update({keyword: value for keyword, value in tags.items() if value is not None})
    return item


def decimals(values):
    return [f"{value:.5f}" for value in np.ravel(values)]


def dicom_image(pixels, **tags):
    """A CT image of `pixels`, 2D or 3D. A tag set to None is left out."""
    defaults = {
        "SOPClassUID": CTImageStorage,
        "SOPInstanceUID": pydicom.uid.generate_uid(),
        "SeriesInstanceUID": "1.2.3.1",
        "SeriesNumber": 1,
        "Modality": "CT",
        "NumberOfFrames": len(pixels) if pixels.ndim == 3 else None,
        "Rows": pixels.shape[-2],
        "Columns": pixels.shape[-1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 8 * pixels.itemsize,
        "BitsStored": 8 * pixels.itemsize,
        "HighBit": 8 * pixels.itemsize - 1,
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
        "PixelData": pixels.tobytes(),
    }
    image = dataset(**defaults | tags)
    image.file_meta = pydicom.dataset.FileMetaDataset()
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return image


def geometry(volume, k=0):
    return {
        "PixelSpacing": decimals(volume.voxel_mm[1::-1]),
        "ImageOrientationPatient": decimals((volume.affine[:3, :2] / volume.voxel_mm[:2]).T),
        "ImagePositionPatient": decimals((volume.affine @ (0, 0, k, 1))[:3]),
    }


def dicom_slices(volume, **tags):
    return [
        dicom_image(pixels, **geometry(volume, k) | {"InstanceNumber": k + 1} | tags)
        for k, pixels in enumerate(volume.voxels)
    ]


def enhanced_ct(volume, shared=True):
    """One Enhanced CT image, with spacing and orientation shared or repeated in every frame."""
    tags = geometry(volume)
    common = {
        "PixelMeasuresSequence": [dataset(PixelSpacing=tags["PixelSpacing"], SliceThickness=9)],
        "PlaneOrientationSequence": [
            dataset(ImageOrientationPatient=tags["ImageOrientationPatient"])
        ],
    }
    places = [geometry(volume, k)["ImagePositionPatient"] for k in range(len(volume.voxels))]
    own = {} if shared else common
    return dicom_image(
        volume.voxels,
        SOPClassUID=EnhancedCTImageStorage,
        SharedFunctionalGroupsSequence=[dataset(**common)] if shared else None,
        PerFrameFunctionalGroupsSequence=[
            dataset(PlanePositionSequence=[dataset(ImagePositionPatient=place)], **own)
            for place in places
        ],
    )


def write_dicom(folder, images):
    """Save without extensions, under names whose order is not the slices'."""
    folder.mkdir(parents=True, exist_ok=True)
    for image, number in zip(
        images, np.random.default_rng(0).permutation(len(images)), strict=True
    ):
        image.save_as(folder / f"IM{number}", enforce_file_format=True)
    return folder


def find_joints(scan):
    """What `tmjoa locate` finds with no option."""
    return [joint for _, joint in locate_joints(scan, [Placement()])]
