"""Training and scoring folds and seeds. Imported only when the store lacks the result."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np
import torch
from safetensors.torch import load_file

from tmjoa.nets.device import device
from tmjoa.nets.heads import Head, HeadSpec, Network, plane_statistics
from tmjoa.nets.weights import to_bytes
from tmjoa.params import FinetuneSettings
from tmjoa.progress import track
from tmjoa.stats.roc import auc
from tmjoa.store.entries import Entry, Facts, Files
from tmjoa.store.hashing import hash_values
from tmjoa.training.lockstep import epochs_in_lockstep
from tmjoa.training.loop import Part, Recipe, Trainer, over_bags, predict_logits, probabilities

if TYPE_CHECKING:
    from tmjoa.stages.fitting import Fitter, Job, OnEpoch

EPOCHS = "Epochs, at most"
FAMILIAR_BAGS = 100  # enough for a mean and a spread per feature
# torch has one random stream per process, and a cluster's worker may have several threads.
_ONE_AT_A_TIME = threading.Lock()


def learn(
    fitter: "Fitter", team: Sequence["Job"], on_epoch: "OnEpoch | None"
) -> list[tuple[Files, Facts]]:
    """Each job's weights and facts. `on_epoch` follows the first job."""
    starts = [fitter.start.fit(job) if fitter.start else None for job in team]
    parts, seed = [_parts(fitter, fold) for fold, _ in team], team[0][1]
    with _ONE_AT_A_TIME:
        networks = [_first_network(fitter, seed, start) for start in starts]
        members = list(zip(networks, parts, strict=True))
        if fitter.experiment.settings.pool == "logistic":
            facts = [_fit_logistic(fitter, network, *part, seed) for network, part in members]
        else:
            settings = fitter.experiment.settings.model_dump(include=set(asdict(Recipe())))
            trainers = [Trainer(n, fitter.bags, *p, Recipe(**settings), seed) for n, p in members]
            _train(fitter, team, trainers, on_epoch or (lambda curve: None))
            facts = [_training_facts(trainer) for trainer in trainers]
    return [_finished(fitter, *member, own) for member, own in zip(members, facts, strict=True)]


def score(fitter: "Fitter", fit: Entry, cases: list[int]) -> list[float]:
    """Raw probabilities, in exact arithmetic however the network was trained."""
    with _ONE_AT_A_TIME:
        network = _new_network(fitter)
    network.load_state_dict(load_file(fitter.study.store.path(fit, "weights")))
    return [float(p) for p in probabilities(predict_logits(network, fitter.bags, cases))]


def _parts(fitter: "Fitter", fold: int) -> tuple[Part, Part]:
    train, val = (fitter.folds.having(fold, role) for role in ("train", "val"))
    return Part(train, fitter.folds.labels_of(train)), Part(val, fitter.folds.labels_of(val))


def _first_network(fitter: "Fitter", seed: int, start: Entry | None) -> Network:
    torch.manual_seed(seed)
    network = _new_network(fitter)
    if start:
        weights = load_file(fitter.study.store.path(start, "weights"))
        network.load_state_dict(weights, strict=False)  # it has no tail
    return network


def _new_network(fitter: "Fitter") -> Network:
    settings, tail = fitter.experiment.settings, None
    bag = fitter.bags.plain(fitter.folds.ever("val")[:1])[0]
    if isinstance(settings, FinetuneSettings):
        backbone = fitter.backbone.load()
        tail = backbone.trainable_tail(settings.blocks)
        width = backbone.shared_tail(settings.blocks)(bag[:1]).shape[1]
    else:
        width = bag.shape[1]
    if settings.pool == "logistic":
        planes = min(len(bag), len(fitter.experiment.slices.planes))  # a 2D scan has one
        spec = HeadSpec("logistic", width, planes)
    else:
        spec = HeadSpec(settings.pool, width, hidden=settings.hidden, dropout=settings.dropout)
    return Network(Head(spec), tail).to(device())


def _train(
    fitter: "Fitter", team: Sequence["Job"], trainers: list[Trainer], on_epoch: "OnEpoch"
) -> None:
    first = trainers[0]
    if len(team) > 1 and first.recipe.batch_size <= first.at_once:
        for active in track(epochs_in_lockstep(trainers), EPOCHS, first.recipe.epochs):
            if active[0] is first:
                on_epoch(first.curve)
        return
    for job, trainer in zip(team, trainers, strict=True):
        for _ in _resumable_epochs(fitter, job, trainer):
            if trainer is first:
                on_epoch(first.curve)


def _resumable_epochs(fitter: "Fitter", job: "Job", trainer: Trainer) -> Iterator[None]:
    store, resume_key = fitter.study.store, hash_values("resume", fitter.key(job))
    if saved := store.get(resume_key):
        trainer.resume(load_file(store.path(saved, "state")), saved.facts)
        print(f"Resuming {fitter.experiment.name} after epoch {len(trainer.curve)}.", flush=True)
    for _ in track(trainer.epochs(), EPOCHS, trainer.recipe.epochs - len(trainer.curve)):
        if trainer.network.tail:  # a head alone trains again faster than it saves
            tensors, facts = trainer.snapshot()
            previous, saved = saved, store.put(resume_key, {"state": to_bytes(tensors)}, facts)
            if previous and previous.checksums != saved.checksums:
                store.discard(previous)
        yield
    if saved:
        store.discard(saved)


def _training_facts(trainer: Trainer) -> Facts:
    best = trainer.curve[trainer.best_epoch - 1]
    return {"curve": trainer.curve, "best_epoch": trainer.best_epoch, "val_auc": best["val_auc"]}


def _finished(
    fitter: "Fitter", network: Network, parts: Sequence[Part], facts: Facts
) -> tuple[Files, Facts]:
    network.eval()
    network.familiarity.fit(
        *(
            over_bags(lambda x: network.vectors(x).mean(1), fitter.bags, p.cases[:FAMILIAR_BAGS])
            for p in parts
        )
    )
    return {"weights": to_bytes(network.state_dict())}, facts | {
        "head": asdict(network.head.spec),
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
    }


def _fit_logistic(fitter: "Fitter", network: Network, train: Part, val: Part, seed: int) -> Facts:
    from tmjoa.stats.logistic import fit_logistic

    planes = network.head.spec.planes
    features = over_bags(lambda x: plane_statistics(x, planes), fitter.bags, train.cases)
    groups = fitter.groups(list(train.cases))
    line = fit_logistic(features.cpu().numpy(), np.array(train.labels), np.array(groups), seed)
    weights = {"weight": torch.tensor(line.weights[None]), "bias": torch.tensor([line.intercept])}
    network.head.output.load_state_dict(weights)
    logits = predict_logits(network, fitter.bags, val.cases)
    return {"curve": [], "strength": line.strength, "val_auc": auc(val.labels, logits.numpy())}
