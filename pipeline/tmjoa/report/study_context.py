"""What a study's report says of its run, beyond the statistics."""

import math
from dataclasses import asdict, replace

from tmjoa.cohort.splits import marks_deal
from tmjoa.experiments.results import Results
from tmjoa.experiments.training_size import read_sizes
from tmjoa.features.backbones import backbone_in_use
from tmjoa.features.boxes import read_box
from tmjoa.imaging.modality import MODALITIES
from tmjoa.params import UPTAKE_RATIO, Params
from tmjoa.report import methods, model_methods
from tmjoa.report.caveats import case_flow, caveats
from tmjoa.report.context import Context
from tmjoa.report.galleries import explanation_galleries
from tmjoa.report.pictures import overview
from tmjoa.study.layout import Study
from tmjoa.study.run_identity import RunIdentity
from tmjoa.study.split_file import read_split_file
from tmjoa.study.targets import skipped_notes


def study_context(study: Study, params: Params, results: Results) -> Context:
    folds, rows, modality = results.folds, results.rows, MODALITIES[params.cohort.modality]
    context = Context(
        title=methods.study_title(params.cohort),
        positive_means=methods.label_meaning(params.cohort),
        aside_scores=[
            p for p in results.of_aside(results.analysis.primary).tolist() if not math.isnan(p)
        ],
        identity=RunIdentity.read(study).line,
        synthetic=folds.synthetic,
        flow=case_flow(rows, results.cohort.left_out, len(folds.ever("train", "val", "test"))),
        unit=modality.unit,
        cross_validated=folds.cross_validated,
        caveats=caveats(
            rows,
            uptake_ratio=UPTAKE_RATIO in results.models,
            without_ratio=len(results.without_uptake_ratio),
        )
        + skipped_notes(folds, rows)
        + [
            f"{results.analysis.title(name)} was fitted once, so it can be compared with the "
            "others only on a test set that is not sealed."
            for name in results.not_shown
        ],
        descriptions=model_methods.descriptions(params, results, _checkpoints(study, params)),
        curves={
            name: [list(map(asdict, fit.record.learned.curve)) for fit in fits]
            for name, fits in results.runs.items()
            if fits[0].record.learned.curve
        },
        training_sizes={name: sizes for name in results.runs if (sizes := read_sizes(study, name))},
        methods=study_methods(study, params, results),
    )
    if modality.may_show_text and not params.evaluate.show_pictures:
        how = "set show_pictures: true under evaluate in params.yaml"
        return replace(context, how_to_show_pictures=how)
    return replace(
        context,
        picture=lambda index: overview(read_box(results.boxes, folds.cases[index])),
        extra=explanation_galleries(study, results, flat=modality.flat),
    )


def study_methods(study: Study, params: Params, results: Results) -> dict[str, list[str]]:
    """The sentences on all that came before the statistics, by heading."""
    rows, marked = results.rows, read_split_file(study).deals.get(marks_deal(params.split), {})
    marks = [marked.get(origin.scan_identity) for origin in results.origins]
    return {
        methods.PATIENTS: methods.patients(rows, params.cohort),
        methods.SCANS: methods.scans(
            rows, results.origins, params.cohort.modality, params.resample
        ),
        "Split": methods.split(results.folds, rows, marks, params.split),
        "Models": model_methods.models(params, results, _checkpoints(study, params)),
        "Training": model_methods.training(params, results),
        "Further targets": model_methods.targets(params, results),
    }


def _checkpoints(study: Study, params: Params) -> dict[str, str]:
    used = {settings.backbone for settings in params.experiments.values()}
    return {name: backbone_in_use(study, name).checkpoint for name in used}
