"""Stage `train`: a head on frozen embeddings."""

from tmjoa.experiments.experiment import Experiment
from tmjoa.experiments.fitting import fitter_of
from tmjoa.experiments.runs import write_run
from tmjoa.experiments.training_size import missing_fits, write_sizes
from tmjoa.features.embeddings import Embeddings
from tmjoa.nets.head_spec import PATCHES
from tmjoa.study.layout import Study


def run(study: Study, experiment: Experiment) -> None:
    in_store = experiment.features.feature == PATCHES
    embeddings = None if in_store else Embeddings.read(study.embeddings(experiment.name))
    fitter = fitter_of(study, experiment, embeddings)
    write_run(fitter, "train", missing_fits(fitter))
    write_sizes(fitter)
