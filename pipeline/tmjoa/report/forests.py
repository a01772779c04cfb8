"""Forest plots: one row per estimate, with its interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tmjoa.report.canvas import (
    ACCENT,
    INK,
    MUTED,
    PAGE_WIDTH_IN,
    WARNING,
    Chart,
    blank,
    place,
    short,
)
from tmjoa.report.cells import in_print, p_value
from tmjoa.report.context import Context
from tmjoa.stats.analysis import PART_NAMES, Analysis
from tmjoa.stats.estimate import Estimate

ROW_IN = 0.19
TOP_IN = 0.28
AUC_COLUMN_IN = 4.4
FURTHER_COLUMNS_IN = (5.72, 6.68)


@dataclass(frozen=True)
class ForestLine:
    label: str
    estimate: Estimate | None = None  # None for a heading
    cells: Sequence[str] = ()  # one for each further column
    colour: str = MUTED


def _forest(
    rows: Sequence[ForestLine], columns: Sequence[str], x_title: str, reference: float
) -> Figure:
    figure, page = blank(PAGE_WIDTH_IN, TOP_IN + ROW_IN * len(rows) + 0.42)
    for x, heading in [
        (AUC_COLUMN_IN, "AUC (95% CI)"),
        *zip(FURTHER_COLUMNS_IN, columns, strict=False),
    ]:
        page.text(x, TOP_IN / 2, heading, va="center", size=7, color=MUTED, weight="bold")
    for index, row in enumerate(rows):
        y, strong = TOP_IN + ROW_IN * (index + 0.5), row.estimate is None or row.colour == ACCENT
        colour, weight = ACCENT if row.colour == ACCENT else INK, "bold" if strong else "normal"
        x = 0.04 if row.estimate is None else 0.16
        page.text(x, y, short(row.label, 32), va="center", color=colour, weight=weight)
        if row.estimate is not None:
            page.text(AUC_COLUMN_IN, y, in_print(row.estimate), va="center", size=7.5, c=colour)
        for x, text in zip(FURTHER_COLUMNS_IN, row.cells, strict=False):
            page.text(x, y, text, va="center", size=7.5, color=INK)
    axes = place(figure, 2.1, TOP_IN, 2.15, ROW_IN * len(rows))
    _intervals(axes, rows)
    axes.axvline(reference, color=MUTED, linewidth=0.7, linestyle=(0, (3, 3)))
    axes.set(ylim=(len(rows) - 0.5, -0.5), yticks=[], xlabel=x_title)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    return figure


def _intervals(axes: Axes, rows: Sequence[ForestLine]) -> None:
    value, low, high = np.array([row.estimate or Estimate() for row in rows]).T
    colours, y = [row.colour for row in rows], np.arange(len(rows))
    axes.hlines(y, low, high, colors=colours, linewidth=1.2)
    axes.scatter(value, y, s=18, c=colours, marker="s", linewidths=0, zorder=3, clip_on=False)
    axes.set_xlim(np.nanmin([0.5, *low, *value]) - 0.03, 1.01)


def _x_title(analysis: Analysis) -> str:
    return f"AUC, {PART_NAMES[analysis.shown]} set"


def _p(p: float) -> str:
    return "\N{EN DASH}" if math.isnan(p) else p_value(p)


def models(analysis: Analysis, context: Context) -> Chart | None:
    found = analysis.performance[analysis.shown]
    if math.isnan(found[analysis.primary]["auc"].value):
        return None
    rows = [
        ForestLine(analysis.title(name), performance["auc"], colour=ACCENT)
        if name == analysis.primary
        else ForestLine(
            analysis.title(name), performance["auc"], [_p(analysis.differences[name].p_holm)]
        )
        for name, performance in found.items()
    ]
    note, columns = "The dashed line is chance.", []
    if analysis.differences:
        note += " Each p compares a model with the primary one, in bold, after Holm's correction."
        columns = ["p"]
    return Chart(_forest(rows, columns, _x_title(analysis), 0.5), "AUC of each model", note)


def findings(analysis: Analysis, context: Context) -> Chart | None:
    model = analysis.target_model or ""
    rows = [
        ForestLine(name, found.models[model]["auc"], [_size(found.counts)])
        for name, found in analysis.targets.findings[analysis.shown].items()
        if model in found.models
    ]
    if not rows:
        return None
    figure = _forest(rows, [f"{context.unit.title()}s (with it)"], _x_title(analysis), 0.5)
    title = f"AUC of {analysis.title(model)} for each finding"
    return Chart(figure, title, "The dashed line is chance.")


def _size(counts: dict[str, int]) -> str:
    return f"{counts['cases']:,} ({counts['positives']:,})"


def shortcuts(analysis: Analysis, context: Context) -> Chart | None:
    auc = analysis.performance[analysis.shown][analysis.primary]["auc"]
    if not analysis.shortcuts or math.isnan(auc.value):
        return None
    rows = [
        ForestLine(analysis.title(analysis.primary), auc, colour=ACCENT),
        ForestLine("Without images"),
        *(ForestLine(name, found, colour=WARNING) for name, found in analysis.shortcuts.items()),
    ]
    note = (
        "The lower rows guess the label from the sheet and the scans' headers alone. The dashed "
        "line is chance."
    )
    return Chart(_forest(rows, [], _x_title(analysis), 0.5), "Check for shortcuts", note)


def subgroups(analysis: Analysis, context: Context) -> Chart | None:
    overall = analysis.performance[analysis.shown][analysis.primary]["auc"]
    if not analysis.subgroups or math.isnan(overall.value):
        return None

    rows = [ForestLine("All", overall, [_size(analysis.part.counts)], ACCENT)]
    for factor in analysis.subgroups:
        rows.append(ForestLine(factor.name, cells=["", _p(factor.p_holm)]))
        rows += [
            ForestLine(g.level, g.performance["auc"], [_size(g.counts)]) for g in factor.subgroups
        ]
    note = (
        "The dashed line is the overall AUC. Each p tests whether a factor's levels differ, after "
        "Holm's correction."
    )
    columns = [f"{context.unit.title()}s (positive)", "p"]
    figure = _forest(rows, columns, _x_title(analysis), overall.value)
    return Chart(figure, f"{analysis.title(analysis.primary)} in subgroups", note)
