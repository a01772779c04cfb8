"""From a scan to the joints in it, or to none."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tmjoa.errors import UserError
from tmjoa.imaging.locator.matching import (
    MIRROR,
    Poses,
    Template,
    best_fit,
    look_up,
    make_template,
    motion,
    steps_of,
)
from tmjoa.imaging.locator.proposals import propose
from tmjoa.imaging.locator.tissue import Maps, Tissue, read_tissue
from tmjoa.imaging.volume import Point, Side, Volume

PARAMETERS = Path(__file__).with_name("templates.npz")

# Rows of seven are a shift (x, y, z) in mm, a turn about each axis in radians, and a log scale.
SKULL_FREEDOM = np.array([5, 5, 5, 0.25, 0.2, 0.2, 0.1])
JAW_FREEDOM = np.array([3, 4, 3, 0.2, 0.1, 0.1, 0.08])
# The mean pitch, from the template's, of the six public heads; they lie within 20 degrees of it.
USUAL_POSE = motion(np.radians([0, 0, 0, 10, 0, 0, 0]))
# The coarse step can be 15 mm out, so the fit also starts a little to each side of it.
_NUDGE = np.diag([8, 8, 8, 0.35, 0, 0, 0])[:4]
NUDGES = np.vstack([np.zeros(7), _NUDGE, -_NUDGE])
# As the mouth opens, the condyle slides forwards and down the eminence and the ramus swings back.
OPENINGS = np.array([[0, 0, 0, 0, 0, 0, 0], [0, -7, -4, 0.17, 0, 0, 0], [0, -14, -5, 0.4, 0, 0, 0]])
# Other bones pass for a joint only with the "jaw" far off that path: beyond this play, it costs.
JAW_PLAY = np.array([4, 5, 4, 0.19, 0.1, 0.14, 0.1])
FREE_STRAIN, STRAIN_COST = 7.0, 0.012
# The teeth stop a jaw from closing further. The public joints lie within 0.25 radians of shut.
OVERCLOSED_RAD, OVERCLOSED_COST = 0.28, 0.6
SKULL_SHARE = 0.6
MAX_SKULL_LIFT = 0.04  # over the jaw's own fit, since an empty fossa is no joint
# These points of the condyle must be in view.
CORE_MM = np.array(list(product((-1.5, 1.5), (-1.5, 1.5), (-1.5, 3))), np.float32)
# The eminence above an empty fossa has a condyle's outline, but no neck below it. The neck is
# where the jaw's template has bone at these heights; in joints it is half bone or more.
NECK_Z_MM, TEMPLATE_BONE = (-12.0, -1.0), 0.3
NECK_BONE_SHARE, HOLLOW_COST = 0.5, 0.7

SURE_SCORE = 0.41
# A large field has more bones to be mistaken in. The eminences of one that ended in front of the
# condyles have scored 0.447, as a pair.
LARGE_FIELD_SCORE = 0.46
# A weaker match counts where it mirrors a sure one.
PARTNER_SCORE = 0.36
# A joint is flagged if it passes the score that it needs, or a sure one, by less than this.
DOUBT_MARGIN = 0.02
# A single joint's side is clear when it fits this much better than any joint of the other side.
SIDE_LEAD = 0.05
PAIR_MM = (75.0, 130.0)  # apart, at the template's size
ACROSS = motion(np.outer([92, 108], np.eye(7)[0])) @ MIRROR
PAIR_DEG = 25.0
SCORE_PER_LOGIT = 0.06


@dataclass(frozen=True)
class Templates:
    skull: Template
    jaw: Template


@dataclass(frozen=True)
class Match:
    """A fitted joint, with the side that it looks like in the scan as stored."""

    side: Side
    centre_lps: Point
    score: float
    skull_pose: Poses
    side_is_clear: bool = True
    needed_score: float = SURE_SCORE

    @property
    def is_doubtful(self) -> bool:
        return self.score < self.needed_score + DOUBT_MARGIN

    @property
    def confidence(self) -> float:
        """The score on a scale from 0 to 1, with 0.5 at `SURE_SCORE`. Not a probability."""
        return round(float(1 / (1 + np.exp((SURE_SCORE - self.score) / SCORE_PER_LOGIT))), 3)


def make_model(parameters: dict[str, Maps]) -> Templates:
    """From the arrays that tools/fit_locator.py fits."""
    arrays = {name: array.astype(np.float32) for name, array in parameters.items()}
    return Templates(*(make_template(arrays[p], arrays[f"{p}_weights"]) for p in ("skull", "jaw")))


@cache
def fitted_templates() -> Templates:
    with np.load(PARAMETERS) as parameters:
        return make_model(dict(parameters))


def search(volume: Volume, templates: Templates, single: bool) -> list[Match]:
    """The joints found with confidence: at most one of each side. `single`: a small field."""
    try:
        tissue = read_tissue(volume)
    except UserError:  # a blank scan
        return []
    return accepted(matches(tissue, templates, single), single)


def search_origin(volume: Volume, templates: Templates, within_mm: float) -> list[Match]:
    """The joint of either side whose centre is known to lie near (0, 0, 0), if one is found."""
    try:
        tissue = read_tissue(volume)
    except UserError:  # a blank scan
        return []
    found = _fit_at(np.stack([USUAL_POSE, MIRROR @ USUAL_POSE]), tissue, templates)
    near = [match for match in found if np.linalg.norm(match.centre_lps) <= within_mm]
    return accepted(sorted(near, key=lambda match: -match.score), single=True)


def matches(tissue: Tissue, templates: Templates, single: bool) -> list[Match]:
    """Fits at the likeliest places, and across the head from the best of them. Best first."""
    found = _fit_at(propose(tissue, templates.skull, 3 if single else 8), tissue, templates)
    if found and not single:
        best = max(found, key=lambda match: match.score)
        found += _fit_at(best.skull_pose @ ACROSS, tissue, templates)
    return sorted(found, key=lambda match: -match.score)


def _fit_at(places: Poses, tissue: Tissue, templates: Templates) -> list[Match]:
    """Fit the skull at each place and the jaw below it, and keep those with a condyle in view."""
    if not len(places):
        return []
    starts = places[:, None] @ motion(NUDGES)
    skulls, skull_fit = best_fit(tissue, templates.skull, starts, SKULL_FREEDOM)
    starts = (skulls[:, None] @ motion(OPENINGS)).reshape(-1, 1, 4, 4)
    skulls, skull_fit = skulls.repeat(len(OPENINGS), axis=0), skull_fit.repeat(len(OPENINGS))
    jaws, jaw_fit = best_fit(tissue, templates.jaw, starts, JAW_FREEDOM)
    lift = np.minimum(SKULL_SHARE * (skull_fit - jaw_fit), MAX_SKULL_LIFT)
    scores = jaw_fit + lift - _strain_cost(skulls, jaws)
    in_view = np.isfinite(look_up(tissue.maps, jaws, CORE_MM).sum(axis=(1, 2)))
    found = []
    # The opening is chosen before asking what is in view, so that a jaw cannot slide into view.
    best = scores.reshape(len(places), -1).argmax(axis=1) + len(OPENINGS) * np.arange(len(places))
    scores -= _hollow_cost(tissue, templates.jaw, jaws)
    for index in best[in_view[best]]:
        side: Side = "right" if np.linalg.det(skulls[index]) > 0 else "left"
        x, y, z = jaws[index, :3, 3].round(2).tolist()
        found.append(Match(side, (x, y, z), float(scores[index]), skulls[index]))
    return found


def accepted(found: list[Match], single: bool) -> list[Match]:
    """The best match if it is sure, and then the best one that mirrors it."""
    if not found or found[0].score < SURE_SCORE:
        return []
    if single:
        other_side = max((m.score for m in found if m.side != found[0].side), default=0)
        return [replace(found[0], side_is_clear=found[0].score - other_side >= SIDE_LEAD)]
    partners = [m for m in found if m.score >= PARTNER_SCORE and _are_a_pair(found[0], m)]
    best = replace(found[0], needed_score=LARGE_FIELD_SCORE)
    return [best, *partners[:1]] if best.score >= best.needed_score else []


def _strain_cost(skulls: Poses, jaws: Poses) -> NDArray[np.float64]:
    steps = steps_of(np.linalg.inv(skulls) @ jaws)
    strain = np.sum(((steps[:, None] - OPENINGS) / JAW_PLAY) ** 2, axis=-1).min(axis=1)
    overclosed = np.maximum(-steps[:, 3] - OVERCLOSED_RAD, 0)
    return np.asarray(
        STRAIN_COST * np.maximum(strain - FREE_STRAIN, 0) + OVERCLOSED_COST * overclosed
    )


def _hollow_cost(tissue: Tissue, jaw: Template, poses: Poses) -> NDArray[np.float64]:
    heights_mm = jaw.detail.points[:, 2]
    in_neck = (NECK_Z_MM[0] < heights_mm) & (heights_mm < NECK_Z_MM[1])
    neck = jaw.detail.points[in_neck & (jaw.detail.values[:, 0] > TEMPLATE_BONE)]
    bone = look_up(tissue.maps, poses, neck)[..., 0]
    # Up to half of the neck may be out of view at no cost.
    share = np.nansum(bone, axis=1) / np.maximum(np.isfinite(bone).sum(axis=1), len(neck) / 2)
    return np.asarray(HOLLOW_COST * np.maximum(NECK_BONE_SHARE - share, 0))


def _are_a_pair(one: Match, other: Match) -> bool:
    if one.side == other.side:
        return False
    right, left = (one, other) if one.side == "right" else (other, one)
    poses = np.stack([right.skull_pose, left.skull_pose])
    scales = np.linalg.norm(poses[:, :3, 0], axis=1)
    across = poses[1, :3, 3] - poses[0, :3, 3]
    distance_mm = np.linalg.norm(across)
    if across[0] <= 0 or not PAIR_MM[0] < distance_mm / scales.mean() < PAIR_MM[1]:
        return False
    # Reflected in the plane between them, each joint's axes must fall on the other's.
    reflection = np.eye(3) - 2 * np.outer(across, across) / distance_mm**2
    cosines = np.sum(poses[0, :3, :3] * (reflection @ poses[1, :3, :3]), axis=0) / scales.prod()
    return bool((cosines > np.cos(np.radians(PAIR_DEG))).all())
