"""Each fold and seed of an experiment, through the store, and the run folder that collects them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tmjoa.parallel import map_tasks
from tmjoa.params import FinetuneSettings
from tmjoa.stages.backbones import StoredBackbone
from tmjoa.stages.folds import Folds
from tmjoa.stages.plans import Experiment
from tmjoa.stages.study import Study
from tmjoa.store.entries import Entry
from tmjoa.store.files import empty_folder, link_or_copy, write_json
from tmjoa.store.hashing import hash_code, hash_values

if TYPE_CHECKING:
    from tmjoa.training.bags import Bags

Job = tuple[int, int]  # fold and seed
OnEpoch = Callable[[list[dict[str, float]]], None]  # is given the learning curve so far


@dataclass(frozen=True)
class Fitter:
    """`digests` stand for each case's input, so a fit is found again without opening the bags."""

    study: Study
    experiment: Experiment
    folds: Folds
    backbone: StoredBackbone
    digests: list[str]
    open_bags: Callable[[], "Bags"]
    prepare: Callable[[], None] = lambda: None  # runs once before any fit that is not stored
    start: "Fitter | None" = None

    @cached_property
    def bags(self) -> "Bags":
        return self.open_bags()

    @property
    def jobs(self) -> list[Job]:
        settings = self.experiment.settings
        seeds = range(settings.seed, settings.seed + settings.seeds)
        return [(fold, seed) for fold in range(len(self.folds.roles)) for seed in seeds]

    def team(self, job: Job) -> tuple[Job, ...]:
        """The jobs that are trained with `job`: for a head, all folds of its seed."""
        settings = self.experiment.settings
        if isinstance(settings, FinetuneSettings) or settings.pool == "logistic":
            return (job,)
        return tuple((fold, job[1]) for fold in range(len(self.folds.roles)))

    def key(self, job: Job) -> str:
        """Test cases are not in it, so nothing about them can change a fit."""
        fold, seed = job
        names = {"slices", "backbone", "start_from", "seed", "seeds"}
        settings = self.experiment.settings.model_dump(exclude=names)
        parts = [self.folds.having(fold, role) for role in ("train", "val")]
        cases = [[(self.digests[i], self.folds.labels[i]) for i in part] for part in parts]
        return hash_values(
            hash_code("tmjoa.stages.finetune"),  # which reaches all the training code
            settings,
            len(self.experiment.slices.planes),
            cases,
            self.groups(parts[0]),
            seed,
            (self.team(job).index(job), len(self.team(job))),  # its place decides the rounding
            self.start and self.start.key(job),
        )

    def groups(self, indices: list[int]) -> list[int]:
        """The cases' patients, numbered among these cases alone."""
        numbers: dict[int, int] = {}
        return [numbers.setdefault(self.folds.patients[i], len(numbers)) for i in indices]

    def fit(self, job: Job, on_epoch: OnEpoch | None = None) -> Entry:
        store, team = self.study.store, self.team(job)
        if entry := store.get(self.key(job)):
            return entry
        from tmjoa.stages.learning import learn

        results = zip(team, learn(self, team, on_epoch), strict=True)
        return {each: store.put(self.key(each), *result) for each, result in results}[job]

    def scores_key(self, job: Job) -> str:
        scored = self.folds.having(job[0], "val", "test")
        return hash_values(self.key(job), [self.digests[index] for index in scored])

    def fit_and_score(self, team: tuple[Job, ...]) -> dict[Job, tuple[Entry, Entry]]:
        from tmjoa.stages.learning import score

        results = {}
        for job in team:
            fit = self.fit(job)
            facts = {"probabilities": score(self, fit, self.folds.having(job[0], "val", "test"))}
            results[job] = fit, self.study.store.put(self.scores_key(job), {}, facts)
        return results


def write_run(fitter: Fitter, stage: str) -> None:
    """Write weights, learning curves and raw probabilities to models/runs/<experiment>."""
    study, store, folds = fitter.study, fitter.study.store, fitter.folds
    done: dict[Job, tuple[Entry, Entry]] = {}
    for job in fitter.jobs:
        fit, scores = store.get(fitter.key(job)), store.get(fitter.scores_key(job))
        if fit and scores:
            done[job] = fit, scores
    if missing := sorted({fitter.team(job) for job in fitter.jobs if job not in done}):
        fitter.prepare()
        for results in map_tasks(fitter.fit_and_score, missing, "Folds and seeds", threads=False):
            done.update(results)

    folder = empty_folder(study.run(fitter.experiment.name))
    fits: list[dict[str, Any]] = []
    for fold, seed in fitter.jobs:
        fit, scores = done[fold, seed]
        checksum = fit.checksums["weights"]
        link_or_copy(store.path(fit, "weights"), folder / f"{checksum}.safetensors")
        cases = [folds.cases[index] for index in folds.having(fold, "val", "test")]
        probabilities = dict(zip(cases, scores.facts["probabilities"], strict=True))
        about = {"fold": fold, "seed": seed, "weights": checksum}
        fits.append(about | fit.facts | {"scores": probabilities})
    write_json(folder / "run.json", fits)

    def mean(name: str) -> float:
        return round(math.fsum(fit[name] for fit in fits) / len(fits), 4)

    facts: dict[str, Any] = {
        "synthetic": folds.synthetic,
        "checkpoint": fitter.backbone.checkpoint,
        "weights": fitter.backbone.weights,
        "fits": len(fits),
        "trained_parameters": fits[0]["parameters"],
        **{name: mean(name) for name in ("best_epoch", "val_auc", "strength") if name in fits[0]},
    }
    study.write_metrics(f"{stage}/{fitter.experiment.name}", facts)
