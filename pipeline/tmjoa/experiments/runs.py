"""An experiment's run folder: each fit's weights, learning curve and raw probabilities."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

from tmjoa.experiments.fitting import Fitter, Repeat
from tmjoa.inference.bundle import weights_file
from tmjoa.parallel import map_tasks
from tmjoa.store.entries import Entry
from tmjoa.store.files import empty_folder, from_json, link_or_copy, read_json, write_json
from tmjoa.study.layout import Study
from tmjoa.training.head import HEADS
from tmjoa.training.records import FitRecord

RUN_FILE = "run.json"
FITS_AT_ONCE = 4  # in a large study, each may hold 2 GB


@dataclass(frozen=True)
class Fit:
    fold: int
    seed: int
    held_out: int
    weights: str  # the checksum that names its file in the run folder
    record: FitRecord
    scores: dict[str, float]  # raw probabilities, by the key of each case that it scores
    readout: str | None  # the checksum of its outputs for the grade and the findings
    logits: dict[str, list[float]]  # of those outputs, by case


def read_run(study: Study, name: str) -> list[Fit]:
    return from_json(list[Fit], read_json(study.run(name) / RUN_FILE))


def _fit_all(fitter: Fitter, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    from tmjoa.nets.device import announce_device, cores_shared

    announce_device()
    fitter.prepare()
    at_once = FITS_AT_ONCE if HEADS[fitter.experiment.settings.pool].side_by_side else 1
    with cores_shared(min(len(tasks), at_once)) as threads:
        return map_tasks(operator.call, tasks, "Fitting", threads=threads)


def write_run(fitter: Fitter, stage: str, further: Sequence[Callable[[], object]] = ()) -> None:
    """Fit what the store lacks, and write models/runs/<experiment> and the stage's metrics.

    `further` are other fits of this head. They fill the cores that the last folds leave idle.
    """
    study, store, folds = fitter.study, fitter.study.store, fitter.folds
    keys = folds.all_cases
    done = {repeat: found for repeat in fitter.repeats if (found := fitter.stored(repeat))}
    missing = [repeat for repeat in fitter.repeats if repeat not in done]
    if missing or further:
        results = _fit_all(fitter, [*(partial(fitter.finish, each) for each in missing), *further])
        done |= dict(zip(missing, results, strict=False))

    folder, fits = empty_folder(study.run(fitter.experiment.name)), []

    def kept(entry: Entry) -> str:
        link_or_copy(store.path(entry, "weights"), weights_file(folder, entry.checksums["weights"]))
        return entry.checksums["weights"]

    for repeat, (fit, scores, readout) in sorted(done.items()):
        record, (_, val) = fit.record_as(FitRecord), folds.parts(repeat.fold, repeat.held_out)
        cases = [keys[index] for index in (*val.cases, *folds.scored(repeat.fold))]
        by_case = dict(zip(cases, record.val_scores + scores.record_as(list[float]), strict=True))
        logits = zip(cases, readout.record_as(list[list[float]]), strict=True) if readout else ()
        fits.append(
            Fit(
                *repeat,
                kept(fit),
                record,
                by_case,
                kept(readout) if readout else None,
                dict(logits),
            )
        )
    write_json(folder / RUN_FILE, fits)

    figures = [fit.record.learned.chosen for fit in fits]
    val_auc = fitter.val_auc({Repeat(f.fold, f.seed, f.held_out): f.record for f in fits})
    study.write_metrics(
        f"{stage}/{fitter.experiment.name}",
        {
            "synthetic": folds.synthetic,
            "checkpoint": fitter.backbone.checkpoint,
            "weights": fitter.backbone.checkpoint_hash,
            "fits": len(fits),
            "device": ", ".join(sorted({fit.record.device for fit in fits})),
            "trained_parameters": fits[0].record.parameters,
            **{name: round(fmean(each[name] for each in figures), 4) for name in figures[0]},
            "val_auc": round(val_auc, 4),
        },
    )
