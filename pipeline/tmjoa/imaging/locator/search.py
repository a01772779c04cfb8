"""From a scan to the joints in it, or to none."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tmjoa.imaging.locator.matching import (
    Poses,
    Template,
    align,
    likeness,
    look_up,
    make_template,
    motion,
)
from tmjoa.imaging.locator.proposals import propose
from tmjoa.imaging.locator.tissue import Tissue, read_tissue
from tmjoa.imaging.volume import Point, Side, Volume

PARAMETERS = Path(__file__).with_name("templates.npz")

# Shift in mm, turn in radians and log of scale that each part may be expected to need.
SKULL_FREEDOM = np.array([5, 5, 5, 0.25, 0.2, 0.2, 0.1])
JAW_FREEDOM = np.array([3, 4, 3, 0.2, 0.1, 0.1, 0.08])
# As the mouth opens, the condyle slides forwards and down the eminence and the ramus swings back.
OPENINGS = motion(
    np.array([[0, 0, 0, 0, 0, 0, 0], [0, -7, -4, 0.17, 0, 0, 0], [0, -14, -5, 0.38, 0, 0, 0]])
)
SURE_SCORE = 0.45
# Two joints that mirror each other vouch for one another.
PAIRED_SCORE = 0.38
PAIR_MM = (65.0, 135.0)
PAIR_DEG = 25.0
SCORE_PER_LOGIT = 0.04
IN_VIEW_MM = np.array([(0, 0, 0), *product((-2, 2), repeat=3)], np.float32)


@dataclass(frozen=True)
class Model:
    skull: Template
    jaw: Template


@dataclass(frozen=True)
class Match:
    """A joint, with the side that it looks like in the scan as stored."""

    side: Side
    centre_lps: Point
    score: float
    skull_pose: Poses


@dataclass(frozen=True)
class Joint:
    side: Side
    centre_lps: Point
    confidence: float


def make_model(parameters: dict[str, NDArray[np.float16]]) -> Model:
    """From the arrays that tools/fit_locator.py fits."""
    arrays = {name: array.astype(np.float32) for name, array in parameters.items()}
    return Model(*(make_template(arrays[p], arrays[f"{p}_weights"]) for p in ("skull", "jaw")))


@cache
def fitted_model() -> Model:
    with np.load(PARAMETERS) as parameters:
        return make_model(dict(parameters))


def search(volume: Volume, single: bool, model: Model | None = None) -> list[Joint]:
    """The joints found with confidence: at most one of each side, or one in all if `single`."""
    found = matches(read_tissue(volume), model or fitted_model(), 3 if single else 8)
    pairs = [(a, b) for a, b in product(found, found) if not single and _are_a_pair(a, b)]
    if pairs:
        pair = max(pairs, key=lambda pair: pair[0].score + pair[1].score)
        if max(match.score for match in pair) > found[0].score - SCORE_PER_LOGIT:
            return [_joint(match, PAIRED_SCORE) for match in pair]
    return [_joint(match, SURE_SCORE) for match in found[:1] if match.score >= SURE_SCORE]


def matches(tissue: Tissue, model: Model, count: int) -> list[Match]:
    """Fit the skull at `count` places a side, and then the jaw below it. The best come first."""
    skulls = propose(tissue, model.skull, count)
    if not len(skulls):
        return []
    skulls = align(tissue, model.skull, skulls, SKULL_FREEDOM, (8, 4))
    skull_fit, skull_seen = likeness(tissue, model.skull, skulls)
    jaws = (skulls[:, None] @ OPENINGS).reshape(-1, 4, 4)
    jaws = align(tissue, model.jaw, jaws, JAW_FREEDOM, (4, 4))
    jaw_fit, jaw_seen = likeness(tissue, model.jaw, jaws)
    # A match of part of a template comes about more easily by chance.
    jaw_scores = (jaw_fit * np.sqrt(jaw_seen)).reshape(len(skulls), -1)
    scores = 0.6 * skull_fit * skull_seen**0.25 + 0.4 * jaw_scores.max(axis=1)
    jaws = jaws.reshape(len(skulls), -1, 4, 4)[range(len(skulls)), jaw_scores.argmax(axis=1)]
    in_view = ~np.isnan(look_up(tissue.maps, tissue.origin_lps, jaws, IN_VIEW_MM)).any(axis=(1, 2))
    found = []
    for skull, jaw, score in zip(skulls[in_view], jaws[in_view], scores[in_view], strict=True):
        side: Side = "right" if np.linalg.det(skull) > 0 else "left"
        x, y, z = jaw[:3, 3].round(2).tolist()
        found.append(Match(side, (x, y, z), float(score), skull))
    return sorted(found, key=lambda match: -match.score)


def _are_a_pair(right: Match, left: Match) -> bool:
    if (right.side, left.side) != ("right", "left") or min(right.score, left.score) < PAIRED_SCORE:
        return False
    across = np.subtract(left.centre_lps, right.centre_lps)
    distance_mm = np.linalg.norm(across)
    if not (PAIR_MM[0] < across[0] and distance_mm < PAIR_MM[1]):
        return False
    across /= distance_mm
    # Reflected in the plane between them, each joint's axes must fall on the other's.
    axes = [match.skull_pose[:3, :3] for match in (right, left)]
    reflected = (np.eye(3) - 2 * np.outer(across, across)) @ axes[1]
    cosines = (axes[0] * reflected).sum(axis=0) / np.prod(np.linalg.norm(axes, axis=1), axis=0)
    return bool((cosines > np.cos(np.radians(PAIR_DEG))).all())


def _joint(match: Match, least_score: float) -> Joint:
    confidence = 1 / (1 + np.exp((least_score - match.score) / SCORE_PER_LOGIT))
    return Joint(match.side, match.centre_lps, round(float(confidence), 3))
