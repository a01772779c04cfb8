"""Line charts: ROC, precision-recall, reliability, net benefit and learning curves."""

import math
from collections.abc import Callable, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from tmjoa.report.canvas import (
    ACCENT,
    FAINT,
    INK,
    MUTED,
    OTHERS,
    PAGE_WIDTH_IN,
    Chart,
    new_figure,
    place,
    short,
    two_lines,
)
from tmjoa.report.cells import in_print
from tmjoa.report.context import Context, Run
from tmjoa.stats.analysis import PART_NAMES, Analysis
from tmjoa.stats.performance import Performance
from tmjoa.stats.roc import Floats, curve, has_both_classes
from tmjoa.stats.usefulness import RISKS, net_benefit, reliability

UNIT_RANGE = (-0.02, 1.02)
LEGEND_ROW_IN = 0.135
READER_MARKERS = "s^DvPX*<>p"
Legend = list[tuple[str, Line2D]]


def square(x_title: str, y_title: str, legend_rows: int) -> tuple[Figure, Axes]:
    figure = new_figure(PAGE_WIDTH_IN / 2, 3.3 + LEGEND_ROW_IN * legend_rows)
    axes = place(figure, 0.52, 0.08, 2.9, 2.72)
    axes.set(xlim=UNIT_RANGE, ylim=UNIT_RANGE, xlabel=x_title, ylabel=y_title)
    axes.grid()
    return figure, axes


def finish(axes: Axes, legend: Legend) -> None:
    axes.legend(
        [line for _, line in legend],
        [label for label, _ in legend],
        loc="upper left",
        bbox_to_anchor=(-0.02, -0.145),
        labelspacing=0.35,
    )


def _guide(axes: Axes, x: Sequence[float] | Floats, y: Sequence[float] | Floats) -> Line2D:
    return axes.plot(x, y, color=MUTED, linewidth=0.7, linestyle=(0, (3, 3)))[0]


def _all_models(
    analysis: Analysis,
    titles: tuple[str, str],
    key: str,
    trace: Callable[[Floats], list[Floats]],
    further_rows: int = 0,
) -> tuple[Figure, Axes, Legend]:
    """Draw a line per model: the primary one bold, the next few in colour, and the rest in grey."""
    ranked = sorted(analysis.names, key=lambda name: name != analysis.primary)
    colours = dict(zip(ranked, (ACCENT, *OTHERS), strict=False))
    figure, axes = square(*titles, legend_rows=min(len(ranked), len(colours) + 1) + further_rows)
    legend = []
    for rank, name in enumerate(ranked):
        (line,) = axes.plot(
            *trace(analysis.part.scores[analysis.names.index(name)]),
            color=colours.get(name, FAINT),
            linewidth=1.9 if rank == 0 else 0.9 if name in colours else 0.6,
            zorder=3 - rank / len(ranked),
        )
        value = in_print(analysis.performance[analysis.shown][name][key])
        if name in colours:
            measure = "AUC" if key == "auc" else "AP"
            legend.append((f"{short(analysis.title(name), 30)}, {measure} {value}", line))
        elif rank == len(colours):
            legend.append((f"{len(ranked) - len(colours)} more", line))
    return figure, axes, legend


def _operating_point(found: Performance) -> tuple[float, float]:
    return 1 - found["specificity"].value, found["sensitivity"].value


def roc(analysis: Analysis, context: Context) -> Chart | None:
    labels = analysis.part.labels
    if not has_both_classes(labels):
        return None

    def trace(scores: Floats) -> list[Floats]:
        points = curve(labels, scores)
        return [np.r_[0, points.false_positive_rate], np.r_[0, points.sensitivity]]

    readers = [c for c in analysis.readers if 0 < c.counts["positives"] < c.counts["cases"]]
    titles = ("1 \N{MINUS SIGN} specificity", "Sensitivity")
    figure, axes, legend = _all_models(analysis, titles, "auc", trace, len(readers))
    _guide(axes, [0, 1], [0, 1])
    point = _operating_point(analysis.performance[analysis.shown][analysis.primary])
    axes.plot(*point, "o", color="white", markeredgecolor=ACCENT, mew=1.5, zorder=4, clip_on=False)
    for found, marker in zip(readers, cycle(READER_MARKERS)):
        x, y = _operating_point(found.reader)
        axes.hlines(y, *(1 - np.array(found.reader["specificity"][1:])), color=INK, linewidth=0.4)
        axes.vlines(x, *found.reader["sensitivity"][1:], color=INK, linewidth=0.4)
        (mark,) = axes.plot(x, y, marker, color=INK, markersize=4, zorder=5, clip_on=False)
        legend.append((short(analysis.title(found.name), 50), mark))
    finish(axes, legend)
    where = "its threshold" if len(analysis.roles) == 1 else "each fold's own threshold"
    note = f"The ring marks the primary model at {where}. Intervals are 95%."
    if readers:
        note += f" Black marks are the readers, each on the {context.unit}s that they read."
    return Chart(figure, f"ROC curves, {PART_NAMES[analysis.shown]} set", note)


def precision_recall(analysis: Analysis, context: Context) -> Chart | None:
    labels = analysis.part.labels
    if not has_both_classes(labels):
        return None

    def trace(scores: Floats) -> list[Floats]:
        points = curve(labels, scores)
        return [np.r_[0, points.sensitivity.repeat(2)[:-1]], points.precision.repeat(2)]

    titles = ("Recall (sensitivity)", "Precision (PPV)")
    figure, axes, legend = _all_models(analysis, titles, "average_precision", trace)
    finish(axes, legend)
    _guide(axes, [0, 1], [labels.mean()] * 2)
    title = f"Precision and recall, {PART_NAMES[analysis.shown]} set"
    return Chart(figure, title, "The dashed line is the prevalence. AP is average precision.")


def calibration(analysis: Analysis, context: Context) -> Chart | None:
    if not analysis.gives_probabilities(analysis.primary):
        return None
    labels, (scores,) = analysis.part.labels, analysis.primary_part.scores
    figure, axes = square("Predicted probability", "Observed share of positives", legend_rows=3)
    counts, edges = np.histogram(scores, 20, (0, 1))
    axes.stairs(0.14 * counts / counts.max(), edges, fill=True, color=FAINT, alpha=0.6, linewidth=0)
    bins, fit = reliability(labels, scores), analysis.calibration[analysis.primary]
    (dots,) = axes.plot(bins.predicted, bins.observed, "o", color=INK, markersize=3.5, zorder=4)
    legend = [(short(analysis.title(analysis.primary), 50), dots)]
    note = f"Each point is about {round(bins.count.mean())} predictions; bars show their spread."
    if fit.line:
        grid = np.linspace(scores.min(), scores.max(), 200)
        middle, low, high = fit.curve(grid)
        axes.fill_between(grid, low, high, color=ACCENT, alpha=0.15, linewidth=0)
        (line,) = axes.plot(grid, middle, color=ACCENT, zorder=3)
        legend.append((f"Logistic fit, slope {in_print(fit.slope)}", line))
        note += " The band is the fit's pointwise 95% interval." * bool(fit.slope.interval)
    finish(axes, [*legend, ("Perfect calibration", _guide(axes, [0, 1], [0, 1]))])
    return Chart(figure, f"Calibration curve, {PART_NAMES[analysis.shown]} set", note)


def decision_curve(analysis: Analysis, context: Context) -> Chart | None:
    labels, (scores,) = analysis.part.labels, analysis.primary_part.scores
    if not (has_both_classes(labels) and analysis.gives_probabilities(analysis.primary)):
        return None
    figure, axes = square("Probability at which one would act", "Net benefit", legend_rows=3)
    axes.set_ylim(-0.2 * labels.mean(), 1.08 * labels.mean())
    (line,) = axes.plot(RISKS, net_benefit(labels, scores), color=ACCENT)
    legend = [
        (short(analysis.title(analysis.primary), 44), line),
        ("Act on all", _guide(axes, RISKS, net_benefit(labels, np.ones(len(labels))))),
        ("Act on none", axes.plot([0, 1], [0, 0], color=MUTED, linewidth=0.7)[0]),
    ]
    finish(axes, legend)
    note = "The model is of use where its curve lies above both of the others."
    return Chart(figure, f"Decision curve, {PART_NAMES[analysis.shown]} set", note)


def learning_curves(analysis: Analysis, context: Context) -> Chart | None:
    names = [name for name in analysis.names if any(context.curves.get(name, ()))]
    if not names:
        return None
    columns = min(len(names), 4 if len(names) <= 8 else 5)
    step_in, row_in = (PAGE_WIDTH_IN - 0.25) / columns, 2.22
    figure = new_figure(PAGE_WIDTH_IN, 0.14 + row_in * math.ceil(len(names) / columns))
    series = (("train_loss", OTHERS[0]), ("val_loss", ACCENT))
    for index, name in enumerate(names):
        row, column = divmod(index, columns)
        left, top = 0.55 + column * step_in, 0.48 + row * row_in
        loss = place(figure, left, top, step_in - 0.38, 0.8)
        area = place(figure, left, top + 0.9, step_in - 0.38, 0.62)
        lines = [_runs(loss, context.curves[name], key, colour) for key, colour in series]
        _runs(area, context.curves[name], "val_auc", ACCENT)
        loss.set_title(two_lines(analysis.title(name), round(15 * step_in)), size=7, pad=3)
        loss.set(xticks=[], ylabel="" if column else "Loss")
        area.set(xlim=loss.get_xlim(), ylabel="" if column else "AUC")
        area.set_xlabel("Epoch", size=7, labelpad=1)
        area.xaxis.set_major_locator(
            MaxNLocator(4, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        )
        for axes in (loss, area):
            axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
            axes.ticklabel_format(axis="y", useOffset=False)
    figure.legend(lines, ["Training", "Validation"], loc="upper right", ncols=2, borderpad=0)
    return Chart(figure, "Learning curves", "One line for each fold and seed.")


def _runs(axes: Axes, runs: Sequence[Run], key: str, colour: str) -> Line2D:
    """Draw all runs as one line, broken between them."""
    points = [(row.get("epoch"), row.get(key)) for run in runs for row in (*run, {})]
    marker = "." if min(map(len, runs)) < 3 else ""
    width = 1.2 if len(runs) == 1 else 0.6
    return axes.plot(*np.array(points, float).T, color=colour, linewidth=width, marker=marker)[0]
