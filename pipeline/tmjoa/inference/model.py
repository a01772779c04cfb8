"""A bundle, loaded: boxes in, calibrated probabilities out."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from tmjoa.errors import UserError
from tmjoa.imaging.bags import bag_of
from tmjoa.imaging.prepared import Prepared
from tmjoa.imaging.volume import Volume
from tmjoa.inference.bundle import Bundle, Member, NetworkRecord, weights_file
from tmjoa.nets.backbone import Backbone
from tmjoa.nets.device import device
from tmjoa.nets.frozen import as_images, frozen_features
from tmjoa.nets.network import Network
from tmjoa.nets.weights import load_backbone
from tmjoa.stats.decisions import Calibration
from tmjoa.training.head import HEADS
from tmjoa.training.loop import probabilities


@dataclass(frozen=True)
class Score:
    probability: float
    distance: float  # from the training cases in feature space; above 1 is unusually far


class Model:
    def __init__(self, folder: Path, bundle: Bundle) -> None:
        self.folder, self.bundle = folder, bundle
        self.backbones: dict[str, Backbone] = {}
        self.networks: dict[str, Network] = {}  # by the checksum of their weights
        for member in bundle.members:
            if record := member.network:
                backbone = record.backbone
                if backbone.weights not in self.backbones:
                    path = weights_file(folder, backbone.weights)
                    self.backbones[backbone.weights] = load_backbone(backbone.spec, path)
                for seed in (seed for fold in member.folds for seed in fold.seeds):
                    self.networks[seed] = self._load_network(record, weights_file(folder, seed))

    def backbone(self, record: NetworkRecord) -> Backbone:
        return self.backbones[record.backbone.weights]

    @torch.no_grad()
    def score(self, case: Prepared) -> Score:
        probability, distances = 0.0, []
        computed: dict[str, dict[str, Tensor]] = {}
        for member in self.bundle.members:
            for fold in filter(lambda fold: fold.share, member.folds):
                raw = [] if member.network else [_uptake_score(member, case)]
                for network in (self.networks[seed] for seed in fold.seeds):
                    assert member.network
                    vectors = network.vectors(self.features(member.network, case.box, computed))
                    raw.append(probabilities(network.head(vectors))[0])
                    distances.append(float(network.familiarity(network.bag_means(vectors))))
                calibrated = Calibration(fold.slope, fold.intercept).apply(np.mean(raw))
                probability += fold.share * float(calibrated) / len(member.folds)
        return Score(probability, float(np.mean(distances)) if distances else 0.0)

    def features(
        self, record: NetworkRecord, box: Volume, computed: dict[str, dict[str, Tensor]]
    ) -> Tensor:
        """What the store would hold for this box. Members that share a trunk run it once."""
        key = record.trunk
        if key not in computed:
            images = as_images(bag_of(box, record.slices).images)
            networks = filter(None, (member.network for member in self.bundle.members))
            wanted = {each.feature for each in networks if each.trunk == key}
            computed[key] = frozen_features(
                self.backbone(record), images, record.tail_blocks, features=wanted
            )
        return computed[key][record.feature].float()[None]

    def _load_network(self, record: NetworkRecord, path: Path) -> Network:
        blocks = record.tail_blocks
        tail = self.backbone(record).trainable_tail(blocks) if blocks else None
        network = Network(HEADS[record.head.pool].classifier(record.head), tail)
        network.load_state_dict(load_file(path))
        return network.requires_grad_(False).eval().to(device())


def _uptake_score(member: Member, case: Prepared) -> float:
    if not (ratio := case.origin.uptake_ratio):
        raise UserError(f"{member.name} needs counts: give the NM DICOM file, not a picture of it.")
    return float(ratio / (1 + ratio))
