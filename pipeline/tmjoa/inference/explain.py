"""Why a model gave its score: a weight for each slice, and where in it the evidence lies."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from tmjoa.imaging.bags import bag_of
from tmjoa.imaging.slices import Slices
from tmjoa.imaging.volume import Volume
from tmjoa.inference.bundle import Member, NetworkRecord
from tmjoa.inference.model import Model
from tmjoa.nets.frozen import as_images, unrounded_features
from tmjoa.training.head import HEADS

Maps = NDArray[np.float32]


@dataclass(frozen=True)
class Explanation:
    """Of one member of a bundle, averaged over its folds and seeds."""

    name: str
    share: float
    record: NetworkRecord
    slices: Slices
    attention: Maps | None  # per slice, summing to one; None if the pooling has none
    heat: Maps  # like `slices.images`: the evidence for a positive, 1 at its strongest
    activations: Maps | None  # a convolutional network's last maps, for the first slice

    @property
    def top_slices(self) -> list[int]:
        return [int(index) for index in np.argsort(-self.heat.max((1, 2)), kind="stable")]

    @property
    def sparsity(self) -> float | None:
        """The share of zeros in the activation maps."""
        return None if self.activations is None else float((self.activations == 0).mean())


def explain(model: Model, box: Volume) -> list[Explanation]:
    """One explanation per network member, the weightiest first."""
    found = [explain_member(model, m, box) for m in model.bundle.members if m.network]
    return sorted(found, key=lambda explanation: -explanation.share)


def explain_member(model: Model, member: Member, box: Volume) -> Explanation:
    record = member.network
    assert record
    slices = bag_of(box, record.slices)
    images, backbone = as_images(slices.images), model.backbone(record)
    networks = [model.networks[seed] for fold in member.folds for seed in fold.seeds]

    def features() -> Tensor:
        return unrounded_features(backbone, images, record.tail_blocks)[record.feature]

    found = [HEADS[record.head.pool].evidence(backbone, each, features) for each in networks]
    coarse = torch.stack([each.heat for each in found]).mean(0)[:, None].cpu()
    heat = functional.interpolate(coarse, images.shape[1:], mode="bicubic")[:, 0].relu()
    weights = [each.slice_weights for each in found if each.slice_weights is not None]
    activations = found[0].activations
    return Explanation(
        member.name,
        float(np.mean([fold.share for fold in member.folds])),
        record,
        slices,
        torch.stack(weights).mean(0).cpu().numpy() if weights else None,
        (heat / heat.max().clamp(min=1e-30)).numpy(),
        None if activations is None else activations.cpu().numpy(),
    )
