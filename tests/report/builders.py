"""A report's context for a simulated study."""

from dataclasses import replace

import numpy as np

from tmjoa.experiments.training_size import SizePoint
from tmjoa.report.context import CaseFlow, Context, Gallery, Picture

# The tables and figures that only a study with further targets has.
OF_TARGETS = {
    *("left-out", "findings", "findings-by-model", "image-adds"),
    *("grades", "grade-confusion", "grade-agreement"),
}


def picture(case):
    """A grey ramp whose first pixel is the case's index."""
    return (case + np.add.outer(np.arange(48), np.arange(48))).astype(np.uint8)


def context_for(analysis, **changes):
    random = np.random.default_rng(0)
    runs = [
        [
            {
                "epoch": epoch,
                "train_loss": 0.7 * 0.9**epoch,
                "val_loss": 0.4 + 0.3 * 0.8**epoch + random.normal(0, 0.02),
                "val_auc": 0.85 - 0.3 * 0.7**epoch + random.normal(0, 0.02),
            }
            for epoch in range(1, 16)
        ]
        for _ in analysis.roles
    ]
    context = Context(
        title="Simulated cohort",
        synthetic=True,
        flow=CaseFlow(len(analysis.cases) + 5, [(1, "Alpha"), (0, "Alpha"), (None, None)], 2),
        caveats=["Joints inherit their patient's label."],
        descriptions=dict.fromkeys(analysis.names, "Simulated scores, with noise shared by joints"),
        curves=dict.fromkeys(analysis.names, runs),
        methods={"Models": ["Scores were drawn from normal distributions."]},
        training_sizes={
            analysis.names[0]: [
                SizePoint(n, 0.9 - 1 / n, (0.8 - 2 / n, 0.95 - 0.5 / n)) for n in (6, 13, 25, 51)
            ]
        },
        picture=picture,
        extra=[Gallery("Heat maps", [Picture(np.tile(picture(0), 3), "three slices", case=0)])],
    )
    return replace(context, **changes)
