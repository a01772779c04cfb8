"""A scan of any modality to one normalised box per case. The stages and `predict` share this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tmjoa.errors import UserError
from tmjoa.imaging.box import cut_joint, fit_whole
from tmjoa.imaging.centres import (
    SIDES,
    Centre,
    Hints,
    Missing,
    SingleJoint,
    find_centres,
    is_single_joint,
)
from tmjoa.imaging.planar.crops import crop_body, crop_head, fit_image
from tmjoa.imaging.read import read_volume
from tmjoa.imaging.volume import Point, Side, Volume
from tmjoa.params import VOLUME_MODALITIES, Modality, ResampleSettings


@dataclass(frozen=True)
class Target:
    """What the sheet or the command line says about one case in a scan."""

    side: Side | None = None
    centre_lps: Point | None = None
    landmarks: Path | None = None
    mask: Path | None = None
    mirrored: bool = False
    frame: int | None = None

    def __post_init__(self) -> None:
        if self.side not in (None, *SIDES):
            raise UserError(f"The side must be 'left' or 'right', not {self.side!r}.")
        for name in ("landmarks", "mask"):
            if path := getattr(self, name):  # absolute, for workers that run in another folder
                object.__setattr__(self, name, Path(path).absolute())


@dataclass(frozen=True)
class Prepared:
    """`box` is uint8, and one voxel thick for a 2D scan. `facts` is JSON, and names nobody."""

    side: Side | None
    box: Volume
    facts: dict[str, Any]


def prepare_scan(
    path: Path,
    series: str | None,
    targets: Sequence[Target],
    modality: Modality,
    settings: ResampleSettings,
) -> list[Prepared | Missing]:
    """One result per target, except that a jaw target with no side stands for both joints."""
    try:
        if modality not in VOLUME_MODALITIES:
            if modality == "bone-scan-head":
                targets = [each for target in targets for each in _sided(target)]
            return [_prepare_image(path, target, modality, settings) for target in targets]
        volume = read_volume(path, series)
        if modality == "volumes":
            box = fit_whole(volume, settings.size)
            facts = _scan_facts(volume) | {"source": "whole", "confidence": 1.0}
            return [Prepared(target.side, box, facts) for target in targets]
        return _prepare_joints(volume, targets, settings)
    except UserError as error:
        return [Missing(target.side, str(error)) for target in targets]


def locate_targets(
    volume: Volume, targets: Sequence[Target], single_joint: SingleJoint = "locate"
) -> list[tuple[Target, Centre | Missing]]:
    """Each target's centre. In a head, a target with no side becomes two."""
    if not is_single_joint(volume):
        targets = [each for target in targets for each in _sided(target)]
    hints = [Hints(t.side, t.centre_lps, t.landmarks, t.mask, t.mirrored) for t in targets]
    return list(zip(targets, find_centres(volume, hints, single_joint), strict=True))


def _sided(target: Target) -> list[Target]:
    if target.side or target.centre_lps or target.frame:
        return [target]
    return [replace(target, side=side) for side in SIDES]


def _prepare_joints(
    volume: Volume, targets: Sequence[Target], settings: ResampleSettings
) -> list[Prepared | Missing]:
    located = locate_targets(volume, targets, settings.single_joint)
    return [
        _prepare_joint(volume, centre, target, settings) if isinstance(centre, Centre) else centre
        for target, centre in located
    ]


def _prepare_joint(
    volume: Volume, centre: Centre, target: Target, settings: ResampleSettings
) -> Prepared | Missing:
    try:
        box = cut_joint(
            volume,
            centre.centre_lps,
            mirror=(centre.side == "left") != target.mirrored,
            box_mm=settings.box_mm,
            spacing_mm=settings.spacing_mm,
        )
    except UserError as error:
        return Missing(centre.side, str(error))
    facts = {
        "centre_lps": [float(value) for value in centre.centre_lps],
        "source": centre.source,
        "confidence": float(centre.confidence),
    }
    return Prepared(centre.side, box, _scan_facts(volume) | facts)


def _scan_facts(volume: Volume) -> dict[str, Any]:
    return {
        "voxel_mm": float(max(volume.voxel_mm)),
        "field_mm": float(max(volume.field_mm)),
        "scan_shape": list(volume.voxels.shape),
        "scan_affine": volume.affine.tolist(),
        "notes": list(volume.notes),
    }


def _prepare_image(
    path: Path, target: Target, modality: Modality, settings: ResampleSettings
) -> Prepared | Missing:
    try:
        if modality == "images":
            crop = fit_image(path, frame=target.frame, shape=(settings.size, settings.size))
        elif modality == "bone-scan-body":
            crop = crop_body(path, frame=target.frame)
        elif target.side is None:
            return Missing(None, "Say which side this view shows, in the sheet or with --side.")
        else:
            crop = crop_head(
                path,
                side=target.side,
                frame=target.frame,
                centre_px=target.centre_lps[:2] if target.centre_lps else None,
                mirrored=target.mirrored,
            )
    except UserError as error:
        return Missing(target.side, str(error))
    facts = {
        "source": crop.source,
        "confidence": float(crop.confidence),
        "uptake_ratio": crop.uptake_ratio,
        "voxel_mm": crop.pixel_mm,
        "field_mm": crop.pixel_mm and crop.pixel_mm * max(crop.source_shape),
        "scan_shape": [1, *crop.source_shape],
        "scan_affine": np.eye(4).tolist(),
        "notes": [],
    }
    return Prepared(target.side, Volume(crop.image[None], crop.affine), facts)
