"""A study's models as bundles."""

from pathlib import Path

from tmjoa import __version__
from tmjoa.experiments.results import Results
from tmjoa.features.backbones import stored_backbone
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
from tmjoa.params import Params
from tmjoa.store.files import empty_folder
from tmjoa.study.layout import Study


def write_bundles(study: Study, params: Params, results: Results) -> dict[str, str]:
    """Returns each bundle's identity."""
    files: dict[str, Path] = {}
    networks = {}
    for name, fits in results.runs.items():
        settings = params.experiments[name]
        backbone = stored_backbone(study, settings.backbone, params.backbones[settings.backbone])
        files[backbone.path.name] = backbone.path
        files |= {fit.weights: weights_file(study.run(name), fit.weights) for fit in fits}
        networks[name] = NetworkRecord(
            slices=params.slices[settings.slices],
            backbone=BackboneRecord(
                checkpoint=backbone.checkpoint,
                checkpoint_hash=backbone.checkpoint_hash,
                spec=backbone.spec,
                weights=backbone.path.name,
            ),
            tail_blocks=settings.finetune.blocks if settings.finetune else 0,
            head=fits[0].record.head,
        )

    def member(name: str, shares: list[float]) -> Member:
        fits = results.runs.get(name, [])
        folds = [
            FoldRecord(
                seeds=[fit.weights for fit in fits if fit.fold == fold and shares[fold]],
                share=shares[fold],
                **vars(calibration),
            )
            for fold, calibration in enumerate(results.analysis.outcomes[name].calibrations)
        ]
        return Member(name=name, network=networks.get(name), folds=folds)

    folds = results.folds
    seen = folds.ever("train", "val")
    voxel_mm = [mm for index in seen if (mm := results.origins[index].voxel_mm)]
    scans = {results.cohort.cases[index].scan_hash for index in seen}
    scans |= {results.origins[index].scan_identity for index in seen}
    empty_folder(study.bundles)
    identities = {}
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
            trained_on=sorted(scans),
            needs_side=params.resample.mirror_left
            and any(results.rows[index].side == "left" for index in seen),
        )
        identities[name] = write_bundle(study.bundles / name, bundle, files)
    return identities
