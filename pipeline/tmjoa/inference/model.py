"""A bundle, loaded: boxes in, calibrated probabilities out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from tmjoa.errors import UserError
from tmjoa.imaging.bags import bag_of
from tmjoa.imaging.prepared import Prepared
from tmjoa.imaging.volume import Volume
from tmjoa.inference.bundle import Bundle, FoldRecord, Member, NetworkRecord, weights_file
from tmjoa.nets.backbone import Backbone
from tmjoa.nets.device import device
from tmjoa.nets.frozen import as_images, frozen_features
from tmjoa.nets.network import Network
from tmjoa.nets.readouts import Readout
from tmjoa.nets.weights import load_backbone
from tmjoa.stats.clinical import Values
from tmjoa.stats.decisions import Calibration, any_of
from tmjoa.stats.ordinal import called
from tmjoa.stats.roc import Floats
from tmjoa.training.head import HEADS
from tmjoa.training.loop import probabilities

Features = dict[str, dict[str, Tensor]]  # of one box, by trunk and then by name


@dataclass(frozen=True)
class Score:
    probability: float
    distance: float  # from the training cases in feature space; above 1 is unusually far
    findings: dict[str, float]
    grade: str | None
    grade_probabilities: dict[str, float]


class Model:
    def __init__(self, folder: Path, bundle: Bundle) -> None:
        self.folder, self.bundle = folder, bundle
        self.backbones: dict[str, Backbone] = {}  # by `BackboneRecord.key`
        # Both are by the checksum of their weights.
        self.networks: dict[str, Network] = {}
        self.readouts: dict[str, Readout] = {}
        for member in bundle.all_members:
            for fold in member.folds if member.network else ():
                assert member.network
                self._load(member.network, fold)

    def backbone(self, record: NetworkRecord) -> Backbone:
        return self.backbones[record.backbone.key]

    @torch.no_grad()
    def score(self, case: Prepared, values: Values | None = None) -> Score:
        """`values` are the case's clinical columns, if the bundle takes any."""
        bundle, scorer = self.bundle, _Scorer(self, case)
        by_fold = scorer.blend(bundle.members)
        if bundle.clinical:
            images, by_fold = by_fold, []
            for place, fold in enumerate(bundle.clinical.folds):
                raw = np.mean([fit.probability(values or {}) for fit in fold.fits])
                alone = fold.calibration.apply(raw)
                by_fold.append(
                    float(fold.combination.apply(images[place], alone) if images else alone)
                )
        findings = {n: float(np.mean(scorer.blend(f.members))) for n, f in bundle.findings.items()}
        grade, chances = None, {}
        if record := bundle.grade:
            severities = scorer.blend(record.members, severity=True)
            pairs = zip(record.folds, severities, strict=True)
            mean = np.mean([fold.probabilities(severity) for fold, severity in pairs], axis=0)
            chances = dict(zip(record.scale, mean.tolist(), strict=True))
            cuts = np.mean([fold.cuts for fold in record.folds], axis=0)
            grade = record.scale[int(called(cuts, np.mean(severities)))]
        distance = float(np.mean(scorer.distances)) if scorer.distances else 0.0
        return Score(float(np.mean(by_fold)), distance, findings, grade, chances)

    def features(self, record: NetworkRecord, box: Volume, computed: Features) -> Tensor:
        """What the store would hold for this box. Members that share a trunk run it once."""
        key = record.trunk
        if key not in computed:
            images = as_images(bag_of(box, record.slices).images)
            networks = filter(None, (member.network for member in self.bundle.all_members))
            wanted = {each.feature for each in networks if each.trunk == key}
            computed[key] = frozen_features(
                self.backbone(record), images, record.tail_blocks, features=wanted
            )
        computed[key][record.feature] = features = computed[key][record.feature].float()
        return features[None]

    def _load(self, record: NetworkRecord, fold: FoldRecord) -> None:
        head, backbone, blocks = HEADS[record.head.pool], record.backbone, record.tail_blocks
        if backbone.key not in self.backbones:
            path = weights_file(self.folder, backbone.weights)
            self.backbones[backbone.key] = load_backbone(backbone.spec, path)
            self.backbone(record).frozen()  # now, while the first scan is still being read
        for seed in (seed for seed in fold.seeds if seed not in self.networks):
            tail = self.backbone(record).trainable_tail(blocks) if blocks else None
            self.networks[seed] = self._with_weights(
                Network(head.classifier(record.head), tail), seed
            )
        for seed, readout in zip(fold.seeds, fold.readouts, strict=False):
            if readout not in self.readouts:
                empty = head.readout(self.networks[seed].head, self.bundle.outputs)
                self.readouts[readout] = self._with_weights(empty, readout)

    def _with_weights[M: torch.nn.Module](self, module: M, checksum: str) -> M:
        module.load_state_dict(load_file(weights_file(self.folder, checksum)))
        return module.requires_grad_(False).eval().to(device())


@dataclass
class _Scorer:
    """Scores one case, and runs each trunk, network and readout at most once."""

    model: Model
    case: Prepared
    features: Features = field(default_factory=dict)
    vectors: dict[str, Tensor] = field(default_factory=dict)  # by network
    logits: dict[tuple[str, str], Floats] = field(default_factory=dict)  # by network and readout
    distances: list[float] = field(default_factory=list)

    def blend(self, members: Sequence[Member], *, severity: bool = False) -> list[float]:
        """The members' calibrated probability in each fold, or their severity."""

        def part(member: Member, fold: FoldRecord) -> float:
            line, raw = Calibration(fold.slope, fold.intercept), self._raw(member, fold)
            return fold.share * float(line.line(raw) if severity else line.apply(raw))

        parts = [[part(m, fold) if fold.share else 0 for fold in m.folds] for m in members]
        return [sum(by_member) for by_member in zip(*parts, strict=True)]

    def _raw(self, member: Member, fold: FoldRecord) -> float:
        if not (record := member.network):
            if not (ratio := self.case.origin.uptake_ratio):
                fix = "give the NM DICOM file, not a picture of it"
                raise UserError(f"{member.name} needs counts: {fix}.")
            return float(ratio / (1 + ratio))
        if member.outputs:
            pairs = zip(fold.seeds, fold.readouts, strict=True)
            logits = np.array([self._logits(record, *pair) for pair in pairs])
            return float(any_of(logits[:, member.outputs]).mean())
        heads = (self.model.networks[seed].head(self._vectors(record, seed)) for seed in fold.seeds)
        return float(probabilities(torch.cat(list(heads))).mean())

    def _logits(self, record: NetworkRecord, seed: str, checksum: str) -> Floats:
        if (seed, checksum) not in self.logits:
            readout, classifier = self.model.readouts[checksum], self.model.networks[seed].head
            inputs = readout.inputs(classifier, self._vectors(record, seed))
            self.logits[seed, checksum] = readout(inputs)[0].cpu().double().numpy()
        return self.logits[seed, checksum]

    def _vectors(self, record: NetworkRecord, seed: str) -> Tensor:
        if seed not in self.vectors:
            network = self.model.networks[seed]
            vectors = network.vectors(self.model.features(record, self.case.box, self.features))
            self.distances.append(float(network.familiarity(network.bag_means(vectors))))
            self.vectors[seed] = vectors
        return self.vectors[seed]
