"""Hyperparameter search. It reads the split as training does, which hides the test cases."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ruamel.yaml import YAML

from tmjoa.errors import UserError, missing_extra
from tmjoa.experiments.experiment import experiment_of
from tmjoa.experiments.fitting import Fitter, Repeat, fitter_of
from tmjoa.parallel import map_tasks
from tmjoa.params import ExperimentSettings
from tmjoa.store.hashing import hash_values
from tmjoa.study.layout import Study
from tmjoa.study.settings import load_params
from tmjoa.training.head import HEADS
from tmjoa.training.loop import DivergedError
from tmjoa.training.records import Epoch, FitRecord

if TYPE_CHECKING:
    import optuna
    from optuna.distributions import BaseDistribution

RATE_RANGE = 30  # learning rates are tried from this many times below the setting to above it


@dataclass(frozen=True)
class Tuned:
    trials: int
    val_auc: float
    synthetic: bool
    settings: dict[str, float]
    yaml: str


def tune(experiment: str, trials: int = 30) -> Tuned:
    """Search an experiment's settings on the validation cases of the surrounding study.

    Args:
        experiment: A name under `heads` or `finetunes` in params.yaml.
        trials: How many in all. Those of an earlier call count, so calling again carries on.

    Example:
        >>> print(tmjoa.tune("finetune", trials=20).yaml)
    """
    try:
        import optuna
    except ImportError:
        raise missing_extra("tmjoa tune", "tune") from None
    study = Study.require()
    params = load_params(study.params)
    if experiment not in params.experiments:
        raise UserError(f"There is no experiment {experiment!r}: {', '.join(params.experiments)}.")
    settings = params.experiments[experiment]
    if not HEADS[settings.pool].uses_loop:
        raise UserError(f"{experiment} has no training settings to search.")
    if params.split.protocol not in ("holdout", "date"):
        raise UserError(
            "With folds, each test case validates in another fold, so tuning would choose on the "
            "test set. Set split.protocol to holdout or date; without split.val, tuning is then "
            "cross-validated among the development patients."
        )
    _bring_up_to_date(study, settings.slices)
    present = fitter_of(study, experiment_of(params, experiment))
    present.prepare()
    search, state = _open_search(present), optuna.trial.TrialState
    finished = len(search.get_trials(states=(state.COMPLETE, state.PRUNED)))
    if not finished:  # the present settings go first, so that the best is never worse
        search.enqueue_trial({name: getattr(settings, name) for name in _space(settings)})
    map_tasks(partial(_run_trial, present), range(finished, trials), "Trials", threads=1)
    if not search.get_trials(states=(state.COMPLETE,)):
        raise UserError(f"Every trial diverged. Lower the learning rates of {experiment}.")
    best = {name: _rounded(value) for name, value in search.best_params.items()}
    return Tuned(
        max(trials, finished),
        search.best_value,
        present.folds.synthetic,
        best,
        _as_yaml(
            study, experiment, "finetunes" if experiment in params.finetunes else "heads", best
        ),
    )


def _open_search(present: Fitter, seed: int = 0) -> optuna.Study:
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    journal = str(present.study.home / "data" / "tuning.log")  # a file that workers can share
    warm_up = max(2, present.experiment.settings.epochs // 5)
    return optuna.create_study(
        storage=JournalStorage(JournalFileBackend(journal, JournalFileOpenLock(journal))),
        # Other cases, labels, settings or code make another search.
        study_name=hash_values([present.key(repeat) for repeat in present.repeats]),
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=seed),
        pruner=optuna.pruners.MedianPruner(n_warmup_steps=warm_up),
        load_if_exists=True,
    )


def _run_trial(present: Fitter, number: int) -> None:
    import optuna

    search = _open_search(present, seed=number)  # so that a resumed search equals an unbroken one
    trial = search.ask(_space(present.experiment.settings))
    try:
        search.tell(trial, _val_auc(present, trial))
    except optuna.TrialPruned, DivergedError:
        search.tell(trial, state=optuna.trial.TrialState.PRUNED)


def _val_auc(present: Fitter, trial: optuna.Trial) -> float:
    """The mean over folds and seeds, unless the trial falls behind the earlier ones on the way."""
    from optuna import TrialPruned

    settings = present.experiment.settings.model_copy(update=trial.params)
    fitter = replace(present, experiment=replace(present.experiment, settings=settings))
    records: dict[Repeat, FitRecord] = {}

    def on_epoch(curve: Sequence[Epoch]) -> None:
        """Trials are compared at the same epoch of the same fit.

        The pruner goes by a trial's highest report, so the fits so far are added up.
        """
        curves = [*(record.learned.curve for record in records.values()), curve]
        best = sum(max(epoch.val_auc or 0 for epoch in each) for each in curves)
        trial.report(best, len(records) * settings.epochs + len(curve))
        if trial.should_prune():
            raise TrialPruned

    for repeat in fitter.repeats:
        records[repeat] = fitter.fit(repeat, on_epoch).record_as(FitRecord)
    return fitter.val_auc(records)


def _bring_up_to_date(study: Study, slice_set: str) -> None:
    scripts = Path(sys.executable).parent  # so that the stages' `python` is this one
    environment = os.environ | {"PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}"}
    command = [sys.executable, "-m", "dvc", "repro", "--quiet", "split", f"slice@{slice_set}"]
    if subprocess.run(command, cwd=study.root, env=environment, check=False).returncode:
        raise UserError("The split and the slices could not be made; `dvc repro` shows why.")


def _space(settings: ExperimentSettings) -> dict[str, BaseDistribution]:
    """What the bone-scan paper searched (rate, loss, hidden size), and the regularisation."""
    from optuna.distributions import CategoricalDistribution, FloatDistribution

    def around(rate: float) -> BaseDistribution:
        return FloatDistribution(rate / RATE_RANGE, rate * RATE_RANGE, log=True)

    def among(name: str, *choices: float) -> dict[str, BaseDistribution]:
        return {name: CategoricalDistribution(sorted({*choices, getattr(settings, name)}))}

    space = {"lr": around(settings.lr)}
    space |= among("dropout", 0.0, 0.3, 0.5) | among("weight_decay", 0.0, 0.01, 0.1)
    space |= among("focal_gamma", 0.0, 2.0)
    if settings.finetune:
        space["backbone_lr"] = around(settings.finetune.backbone_lr)
    if settings.hidden and not (settings.finetune and settings.finetune.start_from):
        space |= among("hidden", 64, 128, 256, 512)
    return space


def _rounded(value: float) -> float:
    return value if isinstance(value, int) else float(f"{value:.3g}")


def _as_yaml(study: Study, name: str, section: str, best: dict[str, float]) -> str:
    own = YAML(typ="safe").load(study.params)[section][name]
    entries = ", ".join(f"{key}: {json.dumps(value)}" for key, value in (own | best).items())
    return f"{section}:\n  {name}: {{{entries}}}"
