"""What a study's report says of its run, beyond the statistics."""

from dataclasses import asdict

from tmjoa.experiments.results import Results
from tmjoa.features.backbones import backbone_in_use
from tmjoa.features.boxes import read_box
from tmjoa.imaging.modality import MODALITIES
from tmjoa.params import AUTO, UPTAKE_RATIO, Params
from tmjoa.report import methods
from tmjoa.report.caveats import case_flow, caveats
from tmjoa.report.context import Context
from tmjoa.report.galleries import explanation_galleries
from tmjoa.report.pictures import overview
from tmjoa.study.layout import Study


def study_context(study: Study, params: Params, results: Results) -> Context:
    folds, rows, modality = results.folds, results.rows, MODALITIES[params.cohort.modality]
    lines = {name: _describe(study, params, results, name) for name in results.analysis.names}
    return Context(
        title=modality.title,
        synthetic=folds.synthetic,
        flow=case_flow(rows, results.cohort.left_out, len(folds.ever("train", "val", "test"))),
        unit=modality.unit,
        caveats=caveats(rows, uptake_ratio=UPTAKE_RATIO in lines),
        descriptions=lines,
        curves={
            name: [list(map(asdict, fit.record.learned.curve)) for fit in fits]
            for name, fits in results.runs.items()
            if fits[0].record.learned.curve
        },
        methods=[
            modality.method(params.resample),
            methods.splitting(params.split, len(folds.roles), from_sheet={r.split for r in rows}),
            *(
                methods.training(name, lines[name], s, cross_validated=folds.cross_validated)
                for name, s in params.experiments.items()
            ),
            *(f"The model {n} was {line}." for n, line in lines.items() if n not in results.runs),
        ],
        picture=lambda index: overview(read_box(results.boxes, folds.cases[index])),
        extra=explanation_galleries(study, results, flat=modality.flat),
    )


def _describe(study: Study, params: Params, results: Results, name: str) -> str:
    if settings := params.experiments.get(name):
        checkpoint = backbone_in_use(study, settings.backbone).checkpoint
        slices = None if MODALITIES[params.cohort.modality].flat else params.slices[settings.slices]
        shape = params.backbones[settings.backbone].shape
        return methods.description(settings, slices, checkpoint, shape)
    shares = results.shares[name]
    if name == UPTAKE_RATIO:
        return "the counts in a box on the joint over those in a box on the parietal bone"
    if name == AUTO:
        weights = ", ".join(f"{member} {share.mean():.0%}" for member, share in shares.items())
        return f"a blend with weights chosen on validation ({weights})"
    return f"the mean probability of {', '.join(shares)}"
