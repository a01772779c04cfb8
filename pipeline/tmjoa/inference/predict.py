"""Scoring scans with a bundle, through the very functions that the stages call."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import batched, islice
from pathlib import Path
from typing import TYPE_CHECKING

from tmjoa.errors import UserError
from tmjoa.imaging.modality import MODALITIES
from tmjoa.imaging.placement import Missing, Placement
from tmjoa.imaging.prepared import Prepared
from tmjoa.imaging.volume import Side
from tmjoa.inference.bundle import Bundle
from tmjoa.inference.clinical import clinical_doubts
from tmjoa.parallel import map_here, map_tasks
from tmjoa.progress import track
from tmjoa.stats.clinical import Values

if TYPE_CHECKING:
    from tmjoa.inference.model import Model

VOXEL_TOLERANCE = 1.5  # times the range of voxel sizes seen in training
SCANS_AT_ONCE = 8


@dataclass(frozen=True)
class Request:
    scan: Path
    series: str | None
    placements: tuple[Placement, ...]
    values: Sequence[Values] = field(default=(), compare=False)  # clinical ones, by placement
    patient: str = field(default="", compare=False)  # the id, if a sheet gives one

    def values_of(self, cases: Sequence[Prepared | Missing]) -> list[Values]:
        """For each result. A placement without a side can stand for both joints of a head."""
        if len(self.values) == len(cases):
            return list(self.values)
        by_side = {each.side: own for each, own in zip(self.placements, self.values, strict=False)}
        return [by_side.get(case.side) or by_side.get(None, {}) for case in cases]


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
    positive_means: str
    grade: int | str | None  # as the study's sheet spelled it, if the model gives one
    grade_probabilities: dict[str, float]
    findings: dict[str, float]  # each one's probability
    findings_present: tuple[str, ...]  # those that reach their thresholds


@dataclass(frozen=True)
class Refusal:
    scan: Path
    side: Side | None
    reason: str


Scored = tuple[Prediction, Prepared]


def score_scans(
    folder: Path, bundle: Bundle, requests: Sequence[Request]
) -> tuple[Model, Iterator[list[Scored | Refusal]]]:
    """The bundle in `folder`, loaded, and the results of each request in turn.

    The first scans are read while torch loads, and later ones while those before them are scored.
    """
    here = Path.cwd()  # a cluster's workers run in another folder

    def prepare(request: Request) -> list[Prepared | Missing]:
        return MODALITIES[bundle.modality].prepare(
            here / request.scan, request.series, request.placements, bundle.resample
        )

    batches = list(batched(requests, SCANS_AT_ONCE, strict=False))
    reader = ThreadPoolExecutor(1)
    prepared = reader.map(lambda batch: map_tasks(prepare, batch, None), batches, buffersize=1)
    from tmjoa.inference.model import Model
    from tmjoa.nets.device import announce_device, cores_shared

    with cores_shared(2):  # with the reader; threads that wait for a busy core take seconds
        model = Model(folder, bundle)

    def scored() -> Iterator[list[Scored | Refusal]]:
        with reader:  # `prepared` alone would not keep it alive
            for batch, by_request in zip(batches, prepared, strict=True):
                cases = [
                    (request.scan, case, values)
                    for request, own in zip(batch, by_request, strict=True)
                    for case, values in zip(own, request.values_of(own), strict=True)
                ]
                with cores_shared(len(cases)) as threads:
                    results = iter(map_here(lambda c: _score(model, *c), cases, None, threads))
                yield from (list(islice(results, len(own))) for own in by_request)

    announce_device()
    return model, iter(track(scored(), "Scoring", len(requests)))


def _score(model: Model, scan: Path, case: Prepared | Missing, values: Values) -> Scored | Refusal:
    if isinstance(case, Missing):
        return Refusal(scan, case.side, case.reason)
    if model.bundle.needs_side and case.side is None:
        reason = (
            "The model mirrors left images. Say which side this is, in the sheet or with --side."
        )
        return Refusal(scan, None, reason)
    bundle = model.bundle
    try:
        filled_in = list(clinical_doubts(bundle.clinical, values)) if bundle.clinical else []
        score = model.score(case, values)
    except UserError as error:
        return Refusal(scan, case.side, str(error))
    flags = (*case.origin.notes, *_doubts(bundle, case.origin.voxel_mm, score.distance), *filled_in)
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
        bundle.positive_means,
        int(score.grade) if score.grade and score.grade.isdecimal() else score.grade,
        score.grade_probabilities,
        score.findings,
        tuple(name for name, p in score.findings.items() if p >= bundle.findings[name].threshold),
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
