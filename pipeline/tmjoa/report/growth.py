"""The curve of AUC against the number of training patients, as a figure and a table."""

from itertools import cycle

import numpy as np
from matplotlib.ticker import MaxNLocator

from tmjoa.experiments.training_size import SizePoint
from tmjoa.report.canvas import ACCENT, OTHERS, Chart, short
from tmjoa.report.cells import ReportTable
from tmjoa.report.context import Context
from tmjoa.report.curves import finish, square
from tmjoa.stats.analysis import Analysis
from tmjoa.stats.estimate import Estimate

TITLE = "Validation AUC by the number of training patients"


def _estimate(point: SizePoint) -> Estimate:
    return Estimate(point.auc, *(point.interval or ()))


def figure(analysis: Analysis, context: Context) -> Chart | None:
    if not context.training_sizes:
        return None
    drawn, axes = square("Training patients", "Validation AUC", len(context.training_sizes))
    legend = []
    for (name, points), colour in zip(context.training_sizes.items(), cycle((ACCENT, *OTHERS))):
        sizes = [point.patients for point in points]
        mean, low, high = np.array([_estimate(point) for point in points]).T
        axes.fill_between(sizes, low, high, color=colour, alpha=0.15, linewidth=0)
        (line,) = axes.plot(sizes, mean, "o-", color=colour, markersize=3.5)
        legend.append((short(analysis.title(name), 50), line))
    seen = axes.dataLim
    axes.set(xlim=(0, 1.05 * seen.x1), ylim=(min(0.5, seen.y0) - 0.02, 1.02))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    finish(axes, legend)
    note = (
        "Models that are quick to fit were fitted again on fewer patients; no test case was used. "
        "Bands are 95% intervals. A curve that still rises would gain from more."
    )
    return Chart(drawn, TITLE, note)


def table(analysis: Analysis, context: Context) -> ReportTable:
    return ReportTable(
        TITLE,
        ["Model", "Training patients", "Validation AUC"],
        [
            [analysis.title(name), point.patients, _estimate(point)]
            for name, points in context.training_sizes.items()
            for point in points
        ],
        grouped=True,
    )
