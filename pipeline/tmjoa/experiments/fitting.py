"""Each fold and seed of an experiment, through the store."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

from tmjoa.experiments.experiment import Experiment
from tmjoa.features.backbones import StoredBackbone, stored_backbone
from tmjoa.features.embeddings import Embedded
from tmjoa.features.patches import gather_embedded
from tmjoa.features.tokens import Tokens
from tmjoa.features.views import Views
from tmjoa.progress import track
from tmjoa.stats.roc import auc
from tmjoa.store.code import hash_code
from tmjoa.store.entries import Entry
from tmjoa.store.hashing import hash_values
from tmjoa.study.folds import Folds
from tmjoa.study.layout import Study
from tmjoa.training.head import HEADS, FitInput, TargetInput
from tmjoa.training.records import Epoch, FitRecord

if TYPE_CHECKING:
    from torch import Tensor

    from tmjoa.training.bags import Bags
    from tmjoa.training.learning import Learner
    from tmjoa.training.loop import Trainer

OnEpoch = Callable[[Sequence[Epoch]], None]  # is given the learning curve so far


class Repeat(NamedTuple):
    """Which of an experiment's fits."""

    fold: int
    seed: int
    held_out: int  # the inner fold that validates it


class Finished(NamedTuple):
    """All that the store holds of one fit."""

    fit: Entry  # the file "weights", and a `FitRecord`
    scores: Entry  # the probability of each case in `Folds.scored`
    readout: Entry | None  # the file "weights", and the logits of the validation and those cases


@dataclass(frozen=True)
class Fitter:
    """`input_hashes` stand for each case's bag, so a fit is found again without opening any."""

    study: Study
    experiment: Experiment
    folds: Folds
    backbone: StoredBackbone
    input_hashes: list[str]
    open_bags: Callable[[], Bags]
    prepare: Callable[[], None] = lambda: None  # runs once before any fit that is not stored
    start: Fitter | None = None
    frozen_means: dict[int, Tensor] = field(default_factory=dict)  # shared with its copies

    @cached_property
    def learner(self) -> Learner:
        from tmjoa.training.learning import Learner

        settings, planes = self.experiment.settings, len(self.experiment.slices.planes)
        return Learner(settings, planes, self.open_bags(), self.backbone.load, self.frozen_means)

    @property
    def repeats(self) -> list[Repeat]:
        settings = self.experiment.settings
        seeds = range(settings.seed, settings.seed + settings.seeds)
        folds = range(len(self.folds.roles))
        return [Repeat(f, seed, k) for f in folds for seed in seeds for k in self.folds.held_out(f)]

    def key(self, repeat: Repeat) -> str:
        """Test cases are not in it, so nothing about them can change a fit."""
        settings = self.experiment.settings
        train, val = self.folds.parts(repeat.fold, repeat.held_out)
        return hash_values(
            hash_code("tmjoa.training.learning", HEADS.module(settings.pool)),
            settings.model_dump(exclude={"slices", "backbone", "start_from", "seed", "seeds"}),
            len(self.experiment.slices.planes),
            [([self.input_hashes[i] for i in part.cases], part.labels) for part in (train, val)],
            train.patients,
            self.folds.cross_validated,
            repeat.seed,
            self.start and self.start.key(repeat),
        )

    def scores_key(self, repeat: Repeat) -> str:
        scored = self.folds.scored(repeat.fold)
        return hash_values(self.key(repeat), [self.input_hashes[index] for index in scored])

    def readout_key(self, repeat: Repeat) -> str:
        return hash_values(self.scores_key(repeat), self._target_values(repeat))

    def val_auc(self, records: Mapping[Repeat, FitRecord]) -> float:
        """The mean over folds and seeds, each with the scores of its inner folds pooled."""
        pooled: dict[tuple[int, int], list[tuple[int, float]]] = {}
        for (fold, seed, held_out), record in records.items():
            pairs = zip(self.folds.parts(fold, held_out)[1].labels, record.val_scores, strict=True)
            pooled.setdefault((fold, seed), []).extend(pairs)
        return fmean(auc(*zip(*pairs, strict=True)) for pairs in pooled.values())

    def fit(self, repeat: Repeat, on_epoch: OnEpoch = lambda curve: None) -> Entry:
        """The entry holds the file "weights", and a `FitRecord`."""
        store, key = self.study.store, self.key(repeat)
        if entry := store.get(key):
            return entry
        from tmjoa.nets.weights import to_bytes

        start = store.path(self.start.fit(repeat), "weights") if self.start else None
        run_epochs = partial(self._run_epochs, hash_values("resume", key), on_epoch)
        train, val = self.folds.parts(repeat.fold, repeat.held_out)
        settings = self.experiment.settings
        given = FitInput(
            self.learner.bags,
            train,
            val,
            settings,
            repeat.seed,
            not self.folds.cross_validated,
            run_epochs,
        )
        network, record = self.learner.learn(given, start)
        return store.put(key, {"weights": to_bytes(network.state_dict())}, record)

    def stored(self, repeat: Repeat) -> Finished | None:
        store, has_targets = self.study.store, bool(self.folds.targets)
        fit, scores = store.get(self.key(repeat)), store.get(self.scores_key(repeat))
        readout = store.get(self.readout_key(repeat)) if has_targets else None
        if fit and scores and (readout or not has_targets):
            return Finished(fit, scores, readout)
        return None

    def finish(self, repeat: Repeat) -> Finished:
        store, fit = self.study.store, self.fit(repeat)
        weights, scored = store.path(fit, "weights"), self.folds.scored(repeat.fold)
        scores = store.memo(
            self.scores_key(repeat),
            lambda: ({}, self.learner.score(weights, scored) if scored else []),
        )
        if not self.folds.targets:
            return Finished(fit, scores, None)
        from tmjoa.nets.weights import to_bytes

        train, val = self.folds.parts(repeat.fold, repeat.held_out)
        given = TargetInput(self.learner.bags, train, self._target_values(repeat), repeat.seed)
        readout, logits = self.learner.learn_targets(weights, given, [*val.cases, *scored])
        files = {"weights": to_bytes(readout.state_dict())}
        return Finished(fit, scores, store.put(self.readout_key(repeat), files, logits))

    def _target_values(self, repeat: Repeat) -> list[list[int | None]]:
        train, _ = self.folds.parts(repeat.fold, repeat.held_out)
        return [[values[index] for index in train.cases] for values in self.folds.targets]

    def _run_epochs(self, resume_key: str, on_epoch: OnEpoch, trainer: Trainer) -> None:
        from safetensors.torch import load_file

        from tmjoa.nets.weights import to_bytes

        store = self.study.store
        if saved := store.get(resume_key):
            trainer.resume(load_file(store.path(saved, "state")), saved.record_as(list[Epoch]))
            print(f"Resuming {self.experiment.name} after epoch {len(trainer.curve)}.", flush=True)
        left = trainer.settings.epochs - len(trainer.curve)
        for _ in track(trainer.epochs(), "Epochs, at most", left):
            if trainer.network.tail:  # a head alone trains again faster than it saves
                state = {"state": to_bytes(trainer.snapshot())}
                previous, saved = saved, store.put(resume_key, state, trainer.curve)
                if previous and previous.checksums != saved.checksums:
                    store.discard(previous)
            on_epoch(trainer.curve)
        if saved:
            store.discard(saved)


def fitter_of(study: Study, experiment: Experiment, embeddings: Embedded | None = None) -> Fitter:
    """A frozen experiment's `embeddings` come from the store, unless they are given."""
    folds, features = Folds.read(study).of(experiment.settings), experiment.features
    if finetune := experiment.settings.finetune:
        views = Views.of(study, features, finetune.blocks, finetune.precision)
        tokens = Tokens(views, folds, finetune)
        study.store.used.update(views.key(*view) for view in tokens.wanted)
        # The key of an augmented view covers the plain one, and the box that it is cut from.
        hashes = [views.key(case, 1) for case in folds.all_cases]
        head = experiment.start
        start = replace(fitter_of(study, head), folds=folds) if head else None
        return Fitter(
            study, experiment, folds, views.backbone, hashes, tokens.bags, tokens.store, start
        )
    embeddings = embeddings or gather_embedded(Views.of(study, features), features)
    rows = embeddings.rows_of(folds.all_cases)
    hashes = [embeddings.hashes[row] for row in rows]
    backbone = stored_backbone(study, *features.backbone)
    bags = partial(embeddings.bags, rows, mix_views=experiment.settings.moves == "slices")
    return Fitter(study, experiment, folds, backbone, hashes, bags)
