"""Stage `report`: the study's page, with its tables and figures."""

from tmjoa.params import AUTO, UPTAKE_RATIO, VOLUME_MODALITIES, Params
from tmjoa.report import methods
from tmjoa.report.context import Context
from tmjoa.report.pictures import overview
from tmjoa.report.study import write_report
from tmjoa.stages.boxes import read_box
from tmjoa.stages.cases import case_flow, caveats, unit_of
from tmjoa.stages.galleries import explanation_galleries
from tmjoa.stages.results import Results, load_results
from tmjoa.stages.study import Study
from tmjoa.store.files import read_json

TITLES = {
    "cbct": "TMJ osteoarthritis on CBCT",
    "bone-scan-head": "TMJ osteoarthritis on bone scans of the skull",
    "bone-scan-body": "TMJ osteoarthritis on whole-body bone scans",
    "volumes": "Classification of volumes",
    "images": "Classification of images",
}


def run(study: Study, params: Params) -> None:
    results = load_results(study, params)
    analysis, folds, modality = results.analysis, results.folds, params.cohort.modality
    lines = {name: _describe(study, params, results, name) for name in analysis.names}
    from_sheet = {row.split for row in results.rows}
    context = Context(
        title=TITLES[modality],
        synthetic=folds.synthetic,
        flow=case_flow(results.rows, results.left_out, len(folds.ever("train", "val", "test"))),
        unit=unit_of(modality),
        caveats=caveats(results.rows, uptake_ratio=UPTAKE_RATIO in lines),
        descriptions=lines,
        curves={
            n: [f["curve"] for f in fits] for n, fits in results.runs.items() if fits[0]["curve"]
        },
        methods=[
            methods.preprocessing(modality, params.resample),
            methods.splitting(params.split, len(folds.roles), from_sheet=from_sheet),
            *(methods.training(name, lines[name], s) for name, s in params.experiments.items()),
            *(f"The model {n} was {line}." for n, line in lines.items() if n not in results.runs),
        ],
        picture=lambda index: overview(read_box(results.volumes.checked(folds.cases[index]))),
        extra=explanation_galleries(study, results, modality),
    )
    write_report(study.reports, analysis, context)
    counts = {name: len(list((study.reports / name).iterdir())) for name in ("figures", "tables")}
    study.write_metrics("report", {f"{name[:-1]}_files": count for name, count in counts.items()})


def _describe(study: Study, params: Params, results: Results, name: str) -> str:
    if settings := params.experiments.get(name):
        checkpoint = read_json(study.inputs / "weights" / f"{settings.backbone}.json")["checkpoint"]
        slices = params.slices[settings.slices]
        sliced = params.cohort.modality in VOLUME_MODALITIES
        shape = params.backbones[settings.backbone].shape
        return methods.description(settings, slices if sliced else None, checkpoint, shape)
    shares = results.shares[name]
    if name == UPTAKE_RATIO:
        return "the counts in a box on the joint over those in a box on the parietal bone"
    if name == AUTO:
        weights = ", ".join(f"{member} {share.mean():.0%}" for member, share in shares.items())
        return f"a blend with weights chosen on validation ({weights})"
    return f"the mean probability of {', '.join(shares)}"
