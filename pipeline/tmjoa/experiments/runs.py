"""An experiment's run folder: each fit's weights, learning curve and raw probabilities."""

from dataclasses import dataclass
from statistics import fmean

from tmjoa.experiments.fitting import Fitter, Repeat
from tmjoa.inference.bundle import weights_file
from tmjoa.parallel import map_tasks
from tmjoa.store.entries import Entry
from tmjoa.store.files import empty_folder, from_json, link_or_copy, read_json, write_json
from tmjoa.study.layout import Study
from tmjoa.training.records import FitRecord

RUN_FILE = "run.json"


@dataclass(frozen=True)
class Fit:
    fold: int
    seed: int
    held_out: int
    weights: str  # the checksum that names its file in the run folder
    record: FitRecord
    scores: dict[str, float]  # raw probabilities, by the key of each validation and test case


def read_run(study: Study, name: str) -> list[Fit]:
    return from_json(list[Fit], read_json(study.run(name) / RUN_FILE))


def write_run(fitter: Fitter, stage: str) -> None:
    """Fit what the store lacks, and write models/runs/<experiment> and the stage's metrics."""
    study, store, folds = fitter.study, fitter.study.store, fitter.folds
    done: dict[Repeat, tuple[Entry, Entry]] = {}
    for repeat in fitter.repeats:
        fit, scores = store.get(fitter.key(repeat)), store.get(fitter.scores_key(repeat))
        if fit and scores:
            done[repeat] = fit, scores
    if missing := [repeat for repeat in fitter.repeats if repeat not in done]:
        from tmjoa.nets.device import announce_device

        announce_device()
        fitter.prepare()
        results = map_tasks(fitter.fit_and_score, missing, "Folds and seeds", threads=1)
        done |= dict(zip(missing, results, strict=True))

    folder, fits = empty_folder(study.run(fitter.experiment.name)), []
    for repeat, (fit, scores) in sorted(done.items()):
        checksum = fit.checksums["weights"]
        link_or_copy(store.path(fit, "weights"), weights_file(folder, checksum))
        record, (_, val) = fit.record_as(FitRecord), folds.parts(repeat.fold, repeat.held_out)
        cases = [folds.cases[index] for index in (*val.cases, *folds.having(repeat.fold, "test"))]
        by_case = dict(zip(cases, record.val_scores + scores.record_as(list[float]), strict=True))
        fits.append(Fit(*repeat, checksum, record, by_case))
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
