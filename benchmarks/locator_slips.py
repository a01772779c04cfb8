"""Whether a wrong orientation or a wrong side is noticed, and a right one let through.

Every head is searched with templates that have not seen it.
"""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations, product
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from benchmarks import altered_heads as alter
from benchmarks.altered_heads import Head
from benchmarks.locator_accuracy import DATA, unseen_heads
from tmjoa.imaging.centres import Centre, find_centres
from tmjoa.imaging.placement import SIDES, Missing, Placement
from tmjoa.imaging.volume import Volume

CROPS_PER_JOINT = 5
ELSEWHERE_PER_HEAD = 10


def run() -> dict[str, float]:
    counts: Counter[str] = Counter()
    for index, (_, head, templates) in enumerate(unseen_heads(DATA)):
        rng, whole = np.random.default_rng([2, index]), alter.whole(head)
        with (
            patch("tmjoa.imaging.centres.fitted_templates", return_value=templates),
            patch("tmjoa.imaging.anatomy.fitted_templates", return_value=templates),
        ):
            counts.update(orientations(alter.dental(whole, rng, 1).volume))
            counts.update(sides(whole, rng))
            counts.update(no_condyle(whole, rng))
    return dict(sorted(counts.items()))


def wrong_orientations() -> list[NDArray]:
    """The 48 orders and directions of axes, less the true one and its left-right mirror."""
    swaps = [np.eye(4)[[*order, 3]] for order in permutations(range(3))]
    moves = [swap * (*signs, 1) for swap in swaps for signs in product((1, -1), repeat=3)]
    return [move for move in moves if move[1, 1] + move[2, 2] < 2]


def misstated(scan: Volume, move: NDArray) -> Volume:
    return replace(scan, affine=move @ scan.affine)


def orientations(scan: Volume) -> Iterator[str]:
    for move in wrong_orientations():
        results = find_centres(misstated(scan, move), [Placement(side) for side in SIDES])
        yield "misoriented_heads"
        yield from (f"misoriented_joints_{_verdict(result)}" for result in results)


def sides(head: Head, rng: np.random.Generator) -> Iterator[str]:
    """Single joints, every other one worn, with the right and the wrong side."""
    for side, crop in product(SIDES, range(CROPS_PER_JOINT)):
        turned = alter.moved(alter.worn(head, side) if crop % 2 else head, rng.uniform(-8, 8, 3))
        scan = alter.single_joint(turned, turned.centres[side], rng).volume
        ways = {
            "located": (None, "locate"),
            "middle": (None, "middle"),
            "given": (tuple(turned.centres[side]), "locate"),
        }
        for way, stated in product(ways, SIDES):
            centre_lps, single_joint = ways[way]
            (result,) = find_centres(scan, [Placement(stated, centre_lps)], single_joint)
            yield f"{'true' if stated == side else 'wrong'}_side_{way}_{_verdict(result)}"


def no_condyle(head: Head, rng: np.random.Generator) -> Iterator[str]:
    """Upright scans without a condyle, for which the orientation must not be blamed."""
    scans = [alter.cropped(head, keep, 12) for keep in alter.DIRECTIONS]
    while len(scans) < len(alter.DIRECTIONS) + ELSEWHERE_PER_HEAD:
        aim = head.middle + rng.uniform((-60, -80, -60), (60, 50, 40))
        if not (elsewhere := alter.single_joint(head, aim, rng)).centres:
            scans.append(elsewhere)
    for scan in scans:
        yield f"no_condyle_{_verdict(find_centres(scan.volume, [Placement('left')])[0])}"
    # Users give the centre where the search fails, as it does on a condyle that is lost.
    jawless = alter.jawless(head).volume
    given = [Placement(side, tuple(centre)) for side, centre in head.centres.items()]
    yield from (f"empty_fossa_given_{_verdict(result)}" for result in find_centres(jawless, given))


def _verdict(result: Centre | Missing) -> str:
    if isinstance(result, Centre):
        return "flagged" if result.notes else "reported"
    if "orientation is wrong" in result.reason:
        return "orientation_named"
    return "side_named" if "correct the side" in result.reason else "not_found"


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
