"""Stage `train`: a head on frozen embeddings."""

from typing import TYPE_CHECKING

from tmjoa.stages.backbones import stored_backbone
from tmjoa.stages.embeddings import Embeddings
from tmjoa.stages.fitting import Fitter, write_run
from tmjoa.stages.folds import Folds
from tmjoa.stages.plans import Experiment
from tmjoa.stages.study import Study

if TYPE_CHECKING:
    from tmjoa.training.bags import Bags


def run(study: Study, experiment: Experiment) -> None:
    embeddings = Embeddings.read(study.embeddings(experiment.name))
    write_run(head_fitter(study, experiment, embeddings), "train")


def head_fitter(study: Study, experiment: Experiment, embeddings: Embeddings) -> Fitter:
    folds = Folds.read(study)
    row_of = {case: row for row, case in enumerate(embeddings.cases)}
    rows = [row_of[case] for case in folds.cases]

    def open_bags() -> "Bags":
        import torch

        from tmjoa.nets.device import device
        from tmjoa.training.bags import HeldBags

        return HeldBags(torch.from_numpy(embeddings.vectors[rows]).to(device()))

    backbone = stored_backbone(study, *experiment.features.backbone)
    digests = [embeddings.digests[row] for row in rows]
    return Fitter(study, experiment, folds, backbone, digests, open_bags)
