"""How often heat maps fall on planted lesions. Run `make` first: this explains the demo's models.

A hit is a map whose hottest pixel lies within 2 mm of changed bone; chance is the share of all
pixels that do. The untrained model has the same pretrained backbone under a random head.
"""

import copy
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage

from benchmarks.timing import Result
from tmjoa.imaging.box import cut_joint
from tmjoa.imaging.volume import Volume
from tmjoa.inference.bundle import read_bundle
from tmjoa.inference.explain import Explanation, explain
from tmjoa.inference.model import Model
from tmjoa.nets.network import Network
from tmjoa.phantom.cbct import make_joint

JOINTS, SEED, NEAR_MM = 60, 77, 2


def run() -> Result:
    drawn = (make_joint(SEED, patient, "right", with_mask=True) for patient in count())
    joints = list(islice((joint for joint in drawn if joint.label), JOINTS))
    models = {
        name: Model(folder := Path("models/bundles", name), read_bundle(folder))
        for name in ("finetune", "logistic", "attention")
    }
    tallies: dict[str, list[float]] = {}
    for number, joint in enumerate(joints):
        scan = Volume(joint.voxels, joint.affine)
        box = cut_joint(scan, joint.centre_lps, mirror=False, box_mm=40, spacing_mm=0.25)
        apart_mm = ndimage.distance_transform_edt(joint.lesion_mask == 0, scan.voxel_mm[::-1])
        lesion = Volume(apart_mm <= NEAR_MM, joint.affine)
        for name, model in models.items():
            for kind, each in (("hits", model), ("untrained_hits", _untrained(model, number))):
                (explanation,) = explain(each, box)
                near = _on_slices(lesion, explanation)
                tallies.setdefault(f"{name}_{kind}", []).append(
                    near.flat[explanation.heat.argmax()]
                )
            tallies.setdefault(f"{name}_chance", []).append(near.mean())
    return {name: float(np.mean(values)) for name, values in tallies.items()}


def _untrained(model: Model, seed: int) -> Model:
    torch.manual_seed(seed)
    record, blank = model.bundle.members[0].network, copy.copy(model)
    tail = model.backbone(record).shared_tail(record.tail_blocks) if record.tail_blocks else None
    blank.networks = {
        name: Network(type(network.head)(network.head.spec), tail).eval()
        for name, network in model.networks.items()
    }
    return blank


def _on_slices(mask: Volume, explanation: Explanation) -> np.ndarray:
    rows, columns = np.indices(explanation.heat.shape[1:])
    pixels = np.stack([columns, rows, 0 * rows, 0 * rows + 1])
    to_mask = np.linalg.solve(mask.affine, explanation.slices.affines)
    indices = np.einsum("sab,brc->asrc", to_mask, pixels)
    return ndimage.map_coordinates(mask.voxels, indices[2::-1], order=0)
