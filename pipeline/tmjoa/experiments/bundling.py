"""A study's models as bundles."""

from pathlib import Path

from tmjoa import __version__
from tmjoa.experiments.models import Blend, Share
from tmjoa.experiments.results import Results
from tmjoa.features.backbones import stored_backbone
from tmjoa.inference.bundle import (
    BackboneRecord,
    Bundle,
    FindingRecord,
    FoldRecord,
    GradeRecord,
    Member,
    NetworkRecord,
    notice,
    weights_file,
    write_bundle,
)
from tmjoa.params import CLINICAL, COMBINED, Params
from tmjoa.stats.decisions import Outcome
from tmjoa.stats.ordinal import Graded
from tmjoa.store.files import empty_folder
from tmjoa.study.layout import Study


def write_bundles(study: Study, params: Params, results: Results, meaning: str) -> dict[str, str]:
    """`meaning` says what a positive label is. Returns each bundle's identity."""
    files: dict[str, Path] = {}
    networks = {}
    used = {params.experiments[name].backbone for name in results.runs}
    backbones = {name: stored_backbone(study, name, params.backbones[name]) for name in used}
    for name, fits in results.runs.items():
        settings = params.experiments[name]
        backbone = backbones[settings.backbone]
        files[backbone.path.name] = backbone.path
        checksums = (each for fit in fits for each in (fit.weights, fit.readout) if each)
        files |= {each: weights_file(study.run(name), each) for each in checksums}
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

    def member(share: Share) -> Member:
        source, folds = share.source, []
        for fold, (line, weight) in enumerate(
            zip(share.lines, share.weights.tolist(), strict=True)
        ):
            runs = results.runs.get(source.experiment, [])
            fits = [fit for fit in runs if fit.fold == fold and weight]
            seeds = [fit.weights for fit in fits]
            readouts = tuple(fit.readout for fit in fits if fit.readout and source.outputs)
            folds.append(FoldRecord(seeds=seeds, readouts=readouts, share=weight, **vars(line)))
        network = networks.get(source.experiment)
        return Member(name=source.name, network=network, outputs=source.outputs, folds=folds)

    def finding(blend: Blend[Outcome]) -> FindingRecord:
        threshold = float(blend.outcome.thresholds.mean())
        return FindingRecord(threshold=threshold, members=list(map(member, blend.members)))

    def grade(blend: Blend[Graded]) -> GradeRecord:
        return GradeRecord(
            column=str(params.cohort.grade),
            scale=results.folds.scale,
            members=list(map(member, blend.members)),
            folds=blend.outcome.ordinals,
        )

    folds = results.folds
    seen = folds.ever("train", "val")
    voxel_mm = [mm for index in seen if (mm := results.origins[index].voxel_mm)]
    scans = {results.cohort.cases[index].scan_hash for index in seen}
    scans |= {results.origins[index].scan_identity for index in seen}
    resample = params.resample
    if not any(row.side or row.mirrored for row in results.rows):
        # It has learned from images as they are, so a side that is given later must turn none.
        resample = resample.model_copy(update={"mirror_left": False})
    empty_folder(study.bundles)
    identities = {}
    for name, blend in results.models.items():
        bundle = Bundle(
            tmjoa=__version__,
            name=name,
            notice=notice(folds.synthetic),
            synthetic=folds.synthetic,
            modality=params.cohort.modality,
            resample=resample,
            threshold=float(results.analysis.outcomes[name].thresholds.mean()),
            members=list(map(member, blend.members)),
            positive_means=meaning,
            outputs=len(folds.targets),
            grade=grade(results.grades[name]) if name in results.grades else None,
            findings={
                n: finding(each[name]) for n, each in results.findings.items() if name in each
            },
            clinical=results.clinical.record
            if results.clinical and name in (CLINICAL, COMBINED)
            else None,
            voxel_mm=(min(voxel_mm), max(voxel_mm)) if voxel_mm else None,
            trained_on=sorted(scans),
            needs_side=params.resample.mirror_left
            and any(results.rows[index].side == "left" for index in seen),
        )
        identities[name] = write_bundle(study.bundles / name, bundle, files)
    return identities
