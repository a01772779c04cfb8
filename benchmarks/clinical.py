"""The models `clinical` and `combined` on simulated columns and image scores of known strength.

Each study has 150 patients to learn from, or 90 with 100 columns, and 1,000 to test. A strength is
the distance between the classes in standard deviations, so the best possible AUC is known.
"""

from pathlib import Path

import numpy as np

from benchmarks.timing import Result
from tmjoa.cohort.rows import Row
from tmjoa.experiments.clinical import clinical_models
from tmjoa.experiments.models import Blender
from tmjoa.params import Params
from tmjoa.stats.decisions import decide, expit
from tmjoa.stats.roc import auc
from tmjoa.study.folds import Folds

STUDIES, TESTED = 10, 1000
# The images' strength, each column's, and the patients to learn from.
SCENARIOS = {
    "both tell": (1.3, [1.0], 150),
    "a column of noise": (1.3, [0.0], 150),
    "images of noise": (0.0, [1.3], 150),
    "3 of 100 columns tell": (1.3, [0.8] * 3 + [0.0] * 97, 90),
    "100 columns of noise": (1.3, [0.0] * 100, 90),
}


def simulate(image: float, columns: list[float], learners: int, seed: int) -> dict[str, float]:
    """Test AUCs. A patient has two joints with one label, and a tenth of the cells are empty."""
    random, count = np.random.default_rng(seed), 2 * (learners + TESTED)
    patients = np.arange(count) // 2
    labels = (random.random(count // 2) < 0.4).repeat(2)
    strengths = np.array([image, *columns])
    drawn = random.normal(size=(count, len(strengths))) + strengths * (labels[:, None] - 0.5)
    drawn[:, 1:][random.random((count, len(columns))) < 0.1] = np.nan
    names, learns = [f"c{number}" for number in range(len(columns))], patients < learners
    rows = [
        Row(
            0,
            "",
            Path(),
            further={n: None if v != v else v for n, v in zip(names, cells, strict=True)},
        )
        for cells in drawn[:, 1:].tolist()
    ]
    folds = Folds(
        cases=list(map(str, range(count))),
        labels=[int(label) if known else None for label, known in zip(labels, learns, strict=True)],
        patients=patients.tolist(),
        roles=[np.where(learns, "val", "test").tolist()],
        inner=[[patient % 5 if patient < learners else None for patient in patients.tolist()]],
        cross_validated=True,
        synthetic=True,
    )
    params = Params(cohort={"clinical": names}, slices={}, backbones={}, heads={}, finetunes={})
    alone = decide(expit(drawn[None, None, :, 0]), folds.roles, labels & learns, params.evaluate)
    found = clinical_models(Blender(params, folds, {}), rows, "images", alone)
    scores = {"best possible": np.nan_to_num(drawn) @ strengths, "images": drawn[:, 0]}
    scores |= {name: getattr(found, name).probabilities[0] for name in ("clinical", "combined")}
    return {name: auc(labels[~learns], each[~learns]) for name, each in scores.items()}


def run() -> Result:
    result: Result = {}
    for name, scenario in SCENARIOS.items():
        found = [simulate(*scenario, seed) for seed in range(STUDIES)]
        means = (f"{model} {np.mean([each[model] for each in found]):.3f}" for model in found[0])
        worst = max(max(each["images"], each["clinical"]) - each["combined"] for each in found)
        result[name] = f"{', '.join(means)}; worst loss against the better part {worst:.3f}"
    return result
