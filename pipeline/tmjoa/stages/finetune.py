"""Stage `finetune`: the backbone's last blocks and a head, on stored trunk tokens."""

from tmjoa.experiments.experiment import Experiment
from tmjoa.experiments.fitting import fitter_of
from tmjoa.experiments.runs import write_run
from tmjoa.study.layout import Study


def run(study: Study, experiment: Experiment) -> None:
    write_run(fitter_of(study, experiment), "finetune")
