"""Test AUCs of the default recipes, beside the baselines, through the whole product.

    python -m benchmarks accuracy [SET ...] [--arms ARM ...] [--first] [--jobs N] [--work FOLDER]

The named arms are run on the named sets. The figures then cover all that the folder holds for
those sets, so the work can be done in parts; `--arms` with no name only reads it.
"""

import argparse
import json
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.accuracy_sets import SETS, Trial, knee_learners, read_rows
from benchmarks.accuracy_studies import ARMS, predictions_of, run_study, study_of
from benchmarks.heat_maps import finding_hits, hit_rates
from benchmarks.timing import Result
from benchmarks.versions import code_of
from tmjoa.stats.roc import auc

RESAMPLES = 2_000
SCORED_ARMS = [name for name, arm in ARMS.items() if arm.models]
TESTED_SETS = [name for name in SETS if name not in ("all-grades", "adrenal-few")]


@dataclass(frozen=True)
class Tested:
    """One model's test cases in one trial, in the order of their files."""

    patients: NDArray[np.str_]  # unique across cohorts
    labels: NDArray[np.int_]
    scores: NDArray[np.float64]


def run(*words: str) -> Result:
    parser = argparse.ArgumentParser("python -m benchmarks accuracy")
    parser.add_argument("sets", nargs="*", metavar="SET", help=", ".join([*SETS, "heat-maps"]))
    parser.add_argument("--arms", nargs="*", choices=ARMS, default=SCORED_ARMS)
    parser.add_argument("--first", action="store_true", help="run only a set's first split or seed")
    parser.add_argument("--jobs", type=int, default=1, help="studies to run at once")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "tmjoa-accuracy"))
    arguments = parser.parse_args(words)
    work, names = arguments.work.resolve(), arguments.sets or [*TESTED_SETS, "heat-maps"]
    if unknown := set(names) - {*SETS, "heat-maps"}:
        parser.error(f"there is no set {min(unknown)}")
    result: Result = {}
    sets = {name: list(SETS[name](work / "cohorts")) for name in names if name in SETS}
    for name in arguments.arms:
        code_of(work, ARMS[name].revision)  # before several studies ask for it at once
    with ThreadPoolExecutor(arguments.jobs) as pool:
        running = [
            pool.submit(run_study, work, trial, arm)
            for arm in (ARMS[name] for name in arguments.arms)
            for trials in sets.values()
            for trial in islice(trials, 1 if arguments.first else None)
            if trial.recipe in arm.recipes
            and (arm.name == "ours" or "cohort" not in trial.settings)
        ]
    for study in running:
        study.result()
    for name, trials in sets.items():
        result |= {f"{name} {key}": value for key, value in _figures(work, name, trials).items()}
    if done := [
        t for t in sets.get("findings", ()) if predictions_of(work, t, ARMS["ours"]).exists()
    ]:
        result |= finding_hits(study_of(work, done[0], ARMS["ours"]) / "models" / "bundles")
    if "heat-maps" in names:
        trial = next(SETS["mild"](work / "cohorts"))
        if not predictions_of(work, trial, ARMS["ours"]).exists():
            run_study(work, trial, ARMS["ours"])
        result |= hit_rates(study_of(work, trial, ARMS["ours"]) / "models" / "bundles")
    return result


def _figures(work: Path, name: str, trials: Sequence[Trial]) -> Result:
    tested: dict[str, dict[str, Tested]] = {}
    for arm in ARMS.values():
        for trial in (each for each in trials if predictions_of(work, each, arm).exists()):
            rows = [
                row for row in read_rows(predictions_of(work, trial, arm)) if row["split"] == "test"
            ]
            for model in (model for model in arm.models if model in rows[0]):
                tested.setdefault(arm.models[model], {})[trial.name] = _tested(rows, model)

    result: Result = {}
    ours = tested.get("ours", {})
    for model, by_trial in tested.items():
        each = ", ".join(f"{auc(one.labels, one.scores):.3f}" for one in by_trial.values())
        result[model] = (
            f"{_mean_auc([(1, one) for one in by_trial.values()], len(by_trial))}; each {each}"
        )
        if model != "ours" and (shared := [trial for trial in by_trial if trial in ours]):
            terms = [term for t in shared for term in ((1, ours[t]), (-1, by_trial[t]))]
            result[f"ours less {model}"] = _mean_auc(terms, len(shared))
    for arm in ARMS.values():
        result |= _validated(arm.name, [study_of(work, trial, arm) for trial in trials])
    result |= _targets(
        [study_of(work, trial, ARMS["ours"]) for trial in trials if trial.name in ours]
    )
    if name in ("knees", "graded") and ours:
        unseen = [(1, _without(one, knee_learners(0))) for one in ours.values()]
        result["ours, on patients who guided no choice"] = _mean_auc(unseen, len(unseen))
    return result


def _validated(arm: str, studies: Sequence[Path]) -> Result:
    """Each model's AUC on the development patients."""
    figures: dict[str, list[float]] = {}
    for file in (f for study in studies for f in sorted(study.glob("metrics/experiments/*.json"))):
        validation = json.loads(file.read_bytes())["val"]
        figures.setdefault(f"{arm} {file.stem} val.auc", []).append(validation["auc"])
    return _means(figures)


def _targets(studies: Sequence[Path]) -> Result:
    """The mean of each target's figure over the studies, as they report it."""
    figures: dict[str, list[float]] = {}
    for study in studies:
        test = json.loads((study / "metrics/experiments/auto.json").read_bytes())["test"]
        own = {f"{name} AUC": each["auc"] for name, each in test.get("findings", {}).items()}
        own |= {"mean AUC of the findings": float(np.mean(list(own.values())))} if own else {}
        own |= {"kappa": test["grade"]["kappa"]} if "grade" in test else {}
        for name, value in own.items():
            figures.setdefault(name, []).append(value)
    return _means(figures)


def _means(figures: Mapping[str, Sequence[float]]) -> Result:
    return {
        name: f"{np.mean(values):.3f}; each {', '.join(f'{value:.3f}' for value in values)}"
        for name, values in figures.items()
    }


def _tested(rows: Sequence[dict[str, str]], model: str) -> Tested:
    rows = sorted(rows, key=lambda row: row["path"])
    return Tested(
        np.array([f"{Path(row['path']).parents[1].name}/{row['patient']}" for row in rows]),
        np.array([int(row["label"]) for row in rows]),
        np.array([float(row[model]) for row in rows]),
    )


def _without(tested: Tested, patients: set[str]) -> Tested:
    kept = np.array([patient.partition("/")[2] not in patients for patient in tested.patients])
    return Tested(tested.patients[kept], tested.labels[kept], tested.scores[kept])


def _mean_auc(terms: Sequence[tuple[int, Tested]], trials: int) -> str:
    """The signed sum of AUCs over `trials`, with a 95% interval from resampling patients.

    A patient is drawn once for all terms, which pairs the models and allows for overlapping splits.
    """
    patients = np.unique(np.concatenate([tested.patients for _, tested in terms]))
    places = [np.searchsorted(patients, tested.patients) for _, tested in terms]

    def figure(counts: NDArray[np.int_]) -> float:
        return (
            sum(
                sign * auc(one.labels.repeat(counts[place]), one.scores.repeat(counts[place]))
                for (sign, one), place in zip(terms, places, strict=True)
            )
            / trials
        )

    even = np.full(len(patients), 1 / len(patients))
    drawn = np.random.default_rng(0).multinomial(len(patients), even, RESAMPLES)
    low, high = np.quantile([figure(counts) for counts in drawn], [0.025, 0.975])
    return f"{figure(np.ones(len(patients), int)):.3f} ({low:.3f} to {high:.3f})"
