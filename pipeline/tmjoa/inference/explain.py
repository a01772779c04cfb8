"""Why a model gave its score: a weight for each slice, and where in it the evidence lies."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from tmjoa.imaging.bags import bag_of
from tmjoa.imaging.slices import Slices
from tmjoa.imaging.volume import Volume
from tmjoa.inference.bundle import Member, NetworkRecord
from tmjoa.inference.model import Features, Model
from tmjoa.nets.frozen import as_images, unrounded_features
from tmjoa.nets.head_spec import PATCHES
from tmjoa.nets.network import Network
from tmjoa.nets.readouts import Readout
from tmjoa.params import SliceSettings
from tmjoa.training.head import HEADS

Maps = NDArray[np.float32]


@dataclass(frozen=True)
class Explanation:
    """Of the members of a bundle that see the same slices, averaged over folds and seeds."""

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


def explain(
    model: Model,
    box: Volume,
    fold: int | None = None,
    target: str | None = None,
    computed: Features | None = None,
) -> list[Explanation]:
    """The model's own evidence: one explanation for each set of slices, the weightiest first.

    With `fold`, only that fold's networks and blend are explained. With `target`, the evidence is
    for that and not for the label. Calls for one box may share `computed`, to run each trunk once.
    """
    computed = {} if computed is None else computed
    by_slices: dict[SliceSettings, list[Explanation]] = {}
    for member in model.bundle.members_of(target):
        folds = member.folds if fold is None else [member.folds[fold]]
        if member.network and any(each.share for each in folds):
            found = _explain_member(
                model, member.model_copy(update={"folds": folds}), box, computed
            )
            by_slices.setdefault(member.network.slices, []).append(found)
    return sorted(map(_blended, by_slices.values()), key=lambda explanation: -explanation.share)


def _blended(members: list[Explanation]) -> Explanation:
    """Each member's map counts by its share of the score, unless it is one that says little."""
    if len(members) == 1:
        return members[0]
    members = sorted(members, key=lambda member: -member.share)
    telling = [member for member in members if not member.record.diffuse] or members
    heat = np.stack([member.share * member.heat for member in telling]).sum(0)
    return replace(
        telling[0],
        name=" + ".join(member.name for member in members),
        share=sum(member.share for member in members),
        attention=None,
        heat=heat / max(heat.max(), np.float32(1e-30)),
        activations=None,
    )


@torch.no_grad()
def _for_strongest(
    network: Network, readout: Readout, outputs: tuple[int, ...], features: Tensor
) -> Network:
    """The network of whichever of these outputs leads their joint score in this case."""
    output = outputs[0]
    if len(outputs) > 1:
        logits = readout(readout.inputs(network.head, network.vectors(features)))
        output = outputs[int(logits[0, list(outputs)].argmax())]
    return Network(readout.as_classifier(network.head, output), network.tail).eval()


def _explain_member(model: Model, member: Member, box: Volume, computed: Features) -> Explanation:
    record = member.network
    assert record
    slices = bag_of(box, record.slices)
    images, backbone = as_images(slices.images), model.backbone(record)

    def features() -> Tensor:
        if record.feature == PATCHES:  # their maps need no gradient, so one pass serves all
            return model.features(record, box, computed)[0]
        return unrounded_features(backbone, images, record.tail_blocks)[record.feature]

    networks = [model.networks[seed] for fold in member.folds for seed in fold.seeds]
    if member.outputs:
        readouts = [model.readouts[each] for fold in member.folds for each in fold.readouts]
        stored = model.features(record, box, computed)
        pairs = zip(networks, readouts, strict=True)
        networks = [_for_strongest(*pair, member.outputs, stored) for pair in pairs]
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
