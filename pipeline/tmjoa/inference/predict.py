"""Scoring scans with a bundle, through the very functions that the stages call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tmjoa.errors import UserError
from tmjoa.imaging.modality import MODALITIES
from tmjoa.imaging.placement import Missing, Placement
from tmjoa.imaging.prepared import Prepared
from tmjoa.imaging.volume import Side
from tmjoa.inference.bundle import Bundle
from tmjoa.inference.model import Model
from tmjoa.parallel import map_tasks
from tmjoa.progress import track

VOXEL_TOLERANCE = 1.5  # times the range of voxel sizes seen in training
SCANS_AT_ONCE = 8


@dataclass(frozen=True)
class Request:
    scan: Path
    series: str | None
    placements: tuple[Placement, ...]


@dataclass(frozen=True)
class Prediction:
    scan: Path
    side: Side | None
    probability: float
    threshold: float
    positive: bool
    flags: tuple[str, ...]  # reasons to doubt it
    notice: str
    model_identity: str


@dataclass(frozen=True)
class Refusal:
    scan: Path
    side: Side | None
    reason: str


Scored = tuple[Prediction, Prepared]


def score_scans(model: Model, requests: Sequence[Request]) -> Iterator[list[Scored | Refusal]]:
    """The results of each request in turn."""
    bundle, here = model.bundle, Path.cwd()  # a cluster's workers run in another folder

    def prepare(request: Request) -> list[Prepared | Missing]:
        return MODALITIES[bundle.modality].prepare(
            here / request.scan, request.series, request.placements, bundle.resample
        )

    def prepared() -> Iterator[list[Prepared | Missing]]:
        for first in range(0, len(requests), SCANS_AT_ONCE):
            yield from map_tasks(prepare, requests[first : first + SCANS_AT_ONCE], None)

    for request, cases in zip(track(requests, "Scoring"), prepared(), strict=True):
        yield [_score(model, request.scan, case) for case in cases]


def _score(model: Model, scan: Path, case: Prepared | Missing) -> Scored | Refusal:
    if isinstance(case, Missing):
        return Refusal(scan, case.side, case.reason)
    if model.bundle.needs_side and case.side is None:
        reason = (
            "The model mirrors left images. Say which side this is, in the sheet or with --side."
        )
        return Refusal(scan, None, reason)
    try:
        score = model.score(case)
    except UserError as error:
        return Refusal(scan, case.side, str(error))
    bundle = model.bundle
    flags = (*case.origin.notes, *_doubts(bundle, case.origin.voxel_mm, score.distance))
    positive = score.probability >= bundle.threshold
    return Prediction(
        scan,
        case.side,
        score.probability,
        bundle.threshold,
        positive,
        flags,
        bundle.notice,
        bundle.identity,
    ), case


def _doubts(bundle: Bundle, voxel_mm: float | None, distance: float) -> Iterator[str]:
    if voxel_mm and bundle.voxel_mm:
        finest, coarsest = bundle.voxel_mm
        if not finest / VOXEL_TOLERANCE <= voxel_mm <= coarsest * VOXEL_TOLERANCE:
            yield (
                f"Its voxels are {voxel_mm:.2g} mm; the model learned from {finest:.2g} to "
                f"{coarsest:.2g} mm."
            )
    if distance > 1:
        yield "It looks unlike the cases that the model learned from."
