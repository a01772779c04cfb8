"""How well the locator does on heads left out of its fit, and how reliably it refuses.

The reference centres are model-labelled. None of the heads is a dental CBCT.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks import altered_heads as alter
from benchmarks.altered_heads import Head
from tmjoa.imaging.centres import is_single_joint
from tmjoa.imaging.label_maps import mandible_in
from tmjoa.imaging.locator.orientation import upright
from tmjoa.imaging.locator.search import (
    Match,
    Templates,
    accepted,
    fitted_templates,
    make_model,
    matches,
)
from tmjoa.imaging.locator.tissue import read_tissue
from tmjoa.imaging.mandible import mask_condyles
from tmjoa.imaging.padding import mark_padding
from tmjoa.imaging.placement import SIDES
from tmjoa.imaging.read import read_volume
from tmjoa.imaging.volume import Volume
from tmjoa.phantom.cbct import make_head, make_joint
from tools.fit_locator import Centres, fit, fitted_joints, mean_mandible, read_centres

DATA = Path(os.environ.get("TMJOA_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
WITHIN_MM = 6.0
# In these the mouth is shut and the scan takes in enough of the ramus to move it.
CAN_OPEN = ("heads/thick.nrrd", "heads/cranium.nii.gz", "heads/dummy.mha")
INTERCEPT_HU = {"more-heads/coarse.nii.gz": -1024}  # its file has lost it

Outcome = tuple[Centres, list[Match], float]  # the truth, the joints reported, the best score


def run() -> dict[str, float | str]:
    groups = leave_one_out(DATA) | phantoms()
    figures = {
        f"{group}_{name}": value
        for group, outcomes in groups.items()
        for name, value in summarise(outcomes).items()
    }
    return figures | masks(DATA)


def leave_one_out(data: Path, seed: int = 1, dental_mm: float = 0.3) -> dict[str, list[Outcome]]:
    """Search each head and its altered copies, with templates that have not seen it."""
    groups = defaultdict(list)
    for index, (name, head, model) in enumerate(unseen_heads(data)):
        rng = np.random.default_rng([seed, index])
        for group, case in _cases(head, name in CAN_OPEN, rng, dental_mm):
            groups[group].append(_outcome(case, model))
    return groups


def unseen_heads(data: Path) -> Iterator[tuple[str, Head, Templates]]:
    """Each public head, with the shipped templates or, if it is in them, ones fitted without it."""
    joints, mandible = fitted_joints(data), mean_mandible(data)
    for name, centres in read_centres(data).items():
        others = [joint for other in joints if other != name for joint in joints[other]]
        templates = make_model(fit(others, mandible)) if name in joints else fitted_templates()
        scan = read_volume(data / name)
        in_hu = replace(scan, voxels=scan.voxels + np.int16(INTERCEPT_HU.get(name, 0)))
        yield name, Head(in_hu, centres), templates


def phantoms() -> dict[str, list[Outcome]]:
    """The synthetic scans, which the locator was not fitted to."""
    singles = [{side: make_joint(0, patient, side)} for patient in range(20) for side in SIDES]
    scans = {"phantom_joint": singles, "phantom_head": [make_head(0, n) for n in range(5)]}
    groups = defaultdict(list)
    for group, each in scans.items():
        for joints in each:
            scan = next(iter(joints.values()))
            centres = {side: np.array(joint.centre_lps) for side, joint in joints.items()}
            volume = mark_padding(Volume(scan.voxels, scan.affine))
            groups[group].append(_outcome(Head(volume, centres), fitted_templates()))
    return groups


def masks(data: Path) -> dict[str, float | str]:
    found = {}
    for path in sorted((data / "mandibles").iterdir()):
        labels = read_volume(path)
        found[path.name] = mask_condyles(mandible_in(labels, labels), labels)
    apart = [np.linalg.norm(np.subtract(*c.values())) for c in found.values() if len(c) == 2]
    return {
        "masks": len(found),
        "masks_with_both": len(apart),
        "masks_apart_mm": f"{min(apart):.0f} to {max(apart):.0f}",
        "masks_without_both": "; ".join(f"{n}: {list(c)}" for n, c in found.items() if len(c) < 2),
    }


def summarise(outcomes: list[Outcome]) -> dict[str, float]:
    """`wrong` counts joints reported over 6 mm from the centre on that side, or not in view."""
    errors_mm, scores, wrong = [], [], 0
    for centres, reported, _ in outcomes:
        for match in reported:
            error_mm = np.linalg.norm(
                np.subtract(match.centre_lps, centres.get(match.side, np.inf))
            )
            wrong += int(error_mm > WITHIN_MM)
            errors_mm.append(error_mm)
            scores.append(match.score)
    joints = sum(len(centres) for centres, _, _ in outcomes)
    if not joints:
        best = max(score for _, _, score in outcomes)
        return {"scans": len(outcomes), "wrong": wrong, "best_score": round(best, 2)}
    return {
        "joints": joints,
        "found": len(errors_mm) - wrong,
        "wrong": wrong,
        "median_mm": round(float(np.median(errors_mm)), 1),
        "worst_mm": round(float(max(errors_mm)), 1),
        "least_score": round(min(scores), 2),
    }


def _outcome(head: Head, model: Templates) -> Outcome:
    single = is_single_joint(head.volume)
    found = matches(read_tissue(head.volume), model, single)
    return head.centres, upright(accepted(found, single)), found[0].score if found else 0.0


def _cases(
    head: Head, can_open: bool, rng: np.random.Generator, dental_mm: float
) -> Iterator[tuple[str, Head]]:
    yield "plain", head
    head = alter.whole(head)
    for side, centre in head.centres.items():
        worn = alter.worn(head, side)
        yield "dental", alter.dental(worn, rng, dental_mm)
        yield "half", alter.half(head, side)
        turned = alter.moved(head, rng.uniform(-8, 8, 3))
        yield "single", alter.single_joint(turned, turned.centres[side], rng)
        yield "single", alter.single_joint(worn, centre, rng)
    yield "child", alter.dental(alter.moved(head, scale=0.8), rng, 1)
    if can_open:
        yield "open", alter.dental(alter.opened(head), rng, 1)
    yield "metal", alter.dental(alter.with_metal(head, rng), rng, 1)
    yield "eight_bit", alter.eight_bit(head, -1000, 2000)
    yield "eight_bit", alter.eight_bit(head, -300, 1200)
    for keep in ("front", "below", "above"):
        yield "edge", alter.cropped(head, keep, -7)
    for keep in alter.DIRECTIONS:
        yield "out_of_view", alter.cropped(head, keep, 12)
        yield "out_of_view", alter.expose(alter.cropped(head, keep, 5), rng)
    yield "empty_fossa", alter.jawless(head)
    for _ in range(20):
        aim = head.middle + rng.uniform((-60, -80, -60), (60, 50, 40))
        if not (elsewhere := alter.single_joint(head, aim, rng)).centres:
            yield "small_field_elsewhere", elsewhere
    for size, blur in ((32, 0), (32, 1.5), (100, 0), (100, 1.5), (100, 3)):
        noise = ndimage.gaussian_filter(rng.standard_normal((size,) * 3, np.float32), blur)
        yield "noise", Head(Volume(noise, np.diag([1.5, 1.5, 1.5, 1])), {})


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
