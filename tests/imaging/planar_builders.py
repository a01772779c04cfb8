"""Small bone-scan files, and lateral views simulated from real head CTs."""

import csv

import numpy as np
from PIL import Image
from scipy import ndimage

from tmjoa.imaging.planar.crops import crop_body, crop_head
from tmjoa.imaging.planar.frames import read_frame
from tmjoa.imaging.read import read_volume
from tmjoa.phantom.bone_scan import nm_dataset
from tmjoa.phantom.bone_scan_anatomy import lateral_skulls

PATIENT = {"patient": "P1", "sex": "F", "age": 30, "date": "2020-01-01"}
CT_HEADS = ("neck-j2k.zip", "tilted.zip", "thick.nrrd", "cranium.nii.gz", "dummy.mha")
CT_PIXEL_MM = 2.0
EXPORTS = (
    *("bright on black.png", "dark on white.png", "dark on white.jpg", "dark on white.bmp"),
    *("RGB bright on black.jpg", "RGB dark on white.tif", "RGBA dark on white.png"),
    *("16-bit bright on black.png", "16-bit dark on white.tif", "transparent.png"),
    *("white margin, bright on black.png", "black margin, dark on white.png"),
)


def head(path, **given):
    usual = {"side": "right", "frame": None, "centre_px": None, "mirrored": False}
    return crop_head(path, **usual | given)


def body(path, frame=None):
    return crop_body(path, frame=frame)


def real_counts(public_data):
    path = public_data / "bone-scan" / "whole-body.dcm"
    return read_frame(path, None, "anterior").pixels.astype(np.uint16)


def write_export(folder, counts, name, white):
    """Save the counts as the export that `name` describes, saturating at `white` counts."""
    shown = np.minimum(counts / white, 1)
    if "margin" in name:
        shown = np.pad(shown, 20, constant_values=1)
    if "dark on white" in name:
        shown = 1 - shown
    depth = np.uint16 if "16-bit" in name else np.uint8
    grey = (shown * np.iinfo(depth).max).round().astype(depth)
    picture = Image.fromarray(np.dstack([0 * grey, grey]) if "transparent" in name else grey)
    (picture.convert(name.split()[0]) if "RGB" in name else picture).save(folder / name)
    return folder / name


def skull_counts(seed=0, excess=(0.0, 0.0)):
    """Return the right and left laterals as counts, and their joints' (column, row)."""
    uptake, joints = lateral_skulls(np.random.default_rng(seed), excess)
    return np.random.default_rng(seed).poisson(10 * uptake).astype(np.uint16), joints


def write_nm(path, counts, task="head", photometric="MONOCHROME2", **tags):
    """Write (frames, rows, columns) or one uncoded frame; `tags` replace the usual ones."""
    scan = nm_dataset(np.ones((2, 4, 4), np.uint16), task, PATIENT, 0)
    scan.set_pixel_data(np.ascontiguousarray(counts), photometric, 8 * counts.itemsize)
    if counts.ndim == 2:
        scan.DetectorVector, scan.DetectorInformationSequence = 1, []
    scan.update(tags)
    scan.save_as(path, enforce_file_format=True)
    return path


def project_ct(folder, name):
    """Return a right lateral's expected counts, and the (column, row) midway between the condyles.

    The frame starts and ends with the CT's slices, so the vertex or the jaw may be missing.
    """
    with (folder / "condyles.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["scan"] == name]
    middle = np.mean([[float(row[axis]) for axis in "xyz"] for row in rows], axis=0)
    volume = read_volume(folder / name)
    up = np.cross(volume.affine[:3, 0], volume.affine[:3, 1])
    up *= np.sign(up[2]) / np.linalg.norm(up)
    axes = CT_PIXEL_MM * np.array([-up, np.cross((1, 0, 0), up), (1, 0, 0)]).T
    centre = np.array([80, 80, 50])
    to_voxel = np.linalg.inv(volume.affine)[2::-1]
    matrix = to_voxel[:, :3] @ axes
    offset = to_voxel @ (*middle, 1) - matrix @ centre
    hu = ndimage.affine_transform(
        volume.voxels, matrix, offset, tuple(2 * centre), order=0, cval=-9999
    )
    scanned = np.flatnonzero((hu[:, 80] > -9999).any(axis=1))
    solid = hu[scanned] > -300
    # The couch and the headrest take up no tracer. Only a couch spans the view behind the head.
    solid[:, :30] &= solid[:, :30].mean(axis=(0, 2), keepdims=True) < 0.5
    parts, _ = ndimage.label(ndimage.binary_opening(solid, np.ones((1, 3, 3)), iterations=2))
    patient = solid & ndimage.binary_dilation(parts == np.bincount(parts[parts > 0]).argmax())
    tracer = patient * (1 + 10 * np.clip((hu[scanned] - 150) / 500, 0, 1))
    view = ndimage.gaussian_filter(np.pad(tracer.sum(axis=2), ((0, 0), (48, 48))), 2.0)
    return 200_000 * view / view.sum() + 0.3, np.array([128, 80 - scanned[0]])
