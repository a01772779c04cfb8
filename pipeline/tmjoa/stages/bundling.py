"""A study's models as bundles."""

from pathlib import Path

from tmjoa import __version__
from tmjoa.inference.bundle import (
    BackboneRecord,
    Bundle,
    FoldRecord,
    Member,
    NetworkRecord,
    notice,
    weights_file,
    write_bundle,
)
from tmjoa.params import FinetuneSettings, Params
from tmjoa.stages.backbones import stored_backbone
from tmjoa.stages.plans import experiment_of
from tmjoa.stages.results import Results
from tmjoa.stages.study import Study
from tmjoa.store.files import empty_folder, read_json


def write_bundles(study: Study, params: Params, results: Results) -> None:
    files: dict[str, Path] = {}
    networks = {}
    for name, fits in results.runs.items():
        experiment = experiment_of(params, name)
        backbone, settings = (
            stored_backbone(study, *experiment.features.backbone),
            experiment.settings,
        )
        files[backbone.path.name] = backbone.path
        files |= {fit["weights"]: weights_file(study.run(name), fit["weights"]) for fit in fits}
        networks[name] = NetworkRecord(
            slices=experiment.slices,
            backbone=BackboneRecord(
                checkpoint=backbone.checkpoint,
                checkpoint_hash=backbone.weights,
                spec=backbone.facts["spec"],
                weights=backbone.path.name,
            ),
            tail_blocks=settings.blocks if isinstance(settings, FinetuneSettings) else 0,
            head=fits[0]["head"],
        )

    def member(name: str, shares: list[float]) -> Member:
        fits = results.runs.get(name, [])
        folds = [
            FoldRecord(
                seeds=[fit["weights"] for fit in fits if fit["fold"] == fold and shares[fold]],
                share=shares[fold],
                **vars(calibration),
            )
            for fold, calibration in enumerate(results.analysis.outcomes[name].calibrations)
        ]
        return Member(name=name, network=networks.get(name), folds=folds)

    folds, facts = results.folds, results.facts
    seen = folds.ever("train", "val")
    scans = read_json(study.inputs / "scans.json")
    voxel_mm = [facts[index]["voxel_mm"] for index in seen if facts[index]["voxel_mm"]]
    empty_folder(study.bundles)
    for name, members in results.shares.items():
        bundle = Bundle(
            tmjoa=__version__,
            name=name,
            notice=notice(folds.synthetic),
            synthetic=folds.synthetic,
            modality=params.cohort.modality,
            resample=params.resample,
            threshold=float(results.analysis.outcomes[name].thresholds.mean()),
            members=[member(each, shares.tolist()) for each, shares in members.items()],
            voxel_mm=(min(voxel_mm), max(voxel_mm)) if voxel_mm else None,
            trained_on=sorted({scans[folds.cases[index]]["path"] for index in seen}),
        )
        write_bundle(study.bundles / name, bundle, files)
