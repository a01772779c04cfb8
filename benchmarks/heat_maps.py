"""How often heat maps fall on planted lesions: a part of the accuracy benchmark.

A hit is a map whose hottest pixel lies within 2 mm of changed bone; chance is the share of all
pixels that do.
"""

from itertools import count, islice
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.timing import Result
from tmjoa.imaging.box import cut_joint
from tmjoa.imaging.volume import Volume
from tmjoa.inference.bundle import read_bundle
from tmjoa.inference.explain import Explanation, explain
from tmjoa.inference.model import Model
from tmjoa.phantom.cbct import Phantom, make_joint

JOINTS, SEED, NEAR_MM = 60, 77, 2


def hit_rates(bundles: Path) -> Result:
    """For the model `auto`, on new joints with mild lesions, each cut at the middle of its scan."""
    drawn = (make_joint(SEED, n, "right", grades=["mild"], with_mask=True) for n in count())
    model = Model(bundles / "auto", read_bundle(bundles / "auto"))
    hits, chances = [], []
    for joint in islice((joint for joint in drawn if joint.label), JOINTS):
        (explanation,) = explain(model, _box(joint))
        near = _on_slices(_near(joint), explanation)
        hits.append(near.flat[explanation.heat.argmax()])
        chances.append(near.mean())
    return {"heat-maps hits": float(np.mean(hits)), "heat-maps chance": float(np.mean(chances))}


def finding_hits(bundles: Path) -> Result:
    """In joints with a finding and one other lesion, how often its map hits each of the two."""
    drawn = (make_joint(SEED, n, "right", grades=["mild"]) for n in count())
    model = Model(bundles / "auto", read_bundle(bundles / "auto"))
    hits: dict[str, list[tuple[bool, bool]]] = {name: [] for name in model.bundle.findings}
    for patient, joint in islice(((n, j) for n, j in enumerate(drawn) if j.label), JOINTS):
        alone = (make_joint(SEED, patient, "right", [e], with_mask=True) for e in joint.lesions)
        masks, box, computed = list(map(_near, alone)), _box(joint), {}
        for lesion, own, other in zip(joint.lesions, masks, masks[::-1], strict=True):
            (explanation,) = explain(model, box, target=lesion.kind, computed=computed)
            peak = explanation.heat.argmax()
            hits[lesion.kind].append(
                tuple(_on_slices(m, explanation).flat[peak] for m in (own, other))
            )
    return {
        f"{name} heat map": "on its own lesion {:.0%}, on the other {:.0%}".format(
            *np.mean(pairs, 0)
        )
        + f", in {len(pairs)} joints"
        for name, pairs in hits.items()
    }


def _box(joint: Phantom) -> Volume:
    scan = Volume(joint.voxels, joint.affine)
    return cut_joint(scan, (0, 0, 0), mirror=False, box_mm=40, spacing_mm=0.25)


def _near(joint: Phantom) -> Volume:
    voxel_mm = Volume(joint.voxels, joint.affine).voxel_mm[::-1]
    apart_mm = ndimage.distance_transform_edt(joint.lesion_mask == 0, voxel_mm)
    return Volume(apart_mm <= NEAR_MM, joint.affine)


def _on_slices(mask: Volume, explanation: Explanation) -> np.ndarray:
    rows, columns = np.indices(explanation.heat.shape[1:])
    pixels = np.stack([columns, rows, 0 * rows, 0 * rows + 1])
    to_mask = np.linalg.solve(mask.affine, explanation.slices.affines)
    indices = np.einsum("sab,brc->asrc", to_mask, pixels)
    return ndimage.map_coordinates(mask.voxels, indices[2::-1], order=0)
