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
from tmjoa.report.cells import interval, number, p_value
from tmjoa.report.context import Context
from tmjoa.stats.analysis import PART_NAMES, Analysis
from tmjoa.stats.estimate import Estimate

ROW_IN = 0.19
TOP_IN = 0.28


@dataclass(frozen=True)
class ForestLine:
    label: str
    estimate: Estimate | None = None  # None for a heading
    remark: str = ""
    colour: str = MUTED


def _forest(rows: Sequence[ForestLine], remarks: str, x_title: str, reference: float) -> Figure:
    figure, page = blank(PAGE_WIDTH_IN, TOP_IN + ROW_IN * len(rows) + 0.42)
    for x, heading in ((4.72, "AUC (95% CI)"), (6.12, remarks)):
        page.text(x, TOP_IN / 2, heading, va="center", size=7, color=MUTED, weight="bold")
    for index, row in enumerate(rows):
        y, strong = TOP_IN + ROW_IN * (index + 0.5), row.estimate is None or row.colour == ACCENT
        colour, weight = ACCENT if row.colour == ACCENT else INK, "bold" if strong else "normal"
        x = 0.04 if row.estimate is None else 0.16
        page.text(x, y, short(row.label, 32), va="center", color=colour, weight=weight)
        if row.estimate is not None:
            ends = interval(row.estimate)
            text = number(row.estimate.value) + (f" ({ends})" if ends else "")
            page.text(4.72, y, text, va="center", size=7.5, color=colour)
        if row.remark:
            page.text(6.12, y, row.remark, va="center", size=7.5, color=MUTED)
    axes = place(figure, 2.1, TOP_IN, 2.45, ROW_IN * len(rows))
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


def models(analysis: Analysis, context: Context) -> Chart | None:
    found = analysis.performance[analysis.shown]
    if math.isnan(found[analysis.primary]["auc"].value):
        return None
    rows = [ForestLine("Models")]
    for name, performance in found.items():
        if name == analysis.primary:
            rows.append(ForestLine(name, performance["auc"], "primary", ACCENT))
        else:
            rows.append(
                ForestLine(name, performance["auc"], p_value(analysis.differences[name].p_holm))
            )
    note = "The dashed line is chance."
    if analysis.shortcuts:
        rows.append(ForestLine("Without images"))
        rows += [ForestLine(name, auc, colour=WARNING) for name, auc in analysis.shortcuts.items()]
        note += " The lower rows guess the label from the sheet and the scans' headers alone."
    remarks = "Against primary, p" if analysis.differences else ""
    figure = _forest(rows, remarks, f"AUC, {PART_NAMES[analysis.shown]} set", 0.5)
    if analysis.differences:
        note += " The p-values have Holm's correction."
    return Chart(figure, "AUC of each model", note)


def subgroups(analysis: Analysis, context: Context) -> Chart | None:
    overall = analysis.performance[analysis.shown][analysis.primary]["auc"]
    if not analysis.subgroups or math.isnan(overall.value):
        return None

    def size(counts: dict[str, int]) -> str:
        return f"{counts['cases']:,} ({counts['positives']:,})"

    rows = [ForestLine("All", overall, size(analysis.part.counts), ACCENT)]
    for factor in analysis.subgroups:
        p = p_value(factor.p_holm)
        test = "" if math.isnan(factor.p) else f"p {'= ' if p[0] != '<' else ''}{p}"
        rows.append(ForestLine(factor.name, remark=test))
        rows += [
            ForestLine(g.level, g.performance["auc"], size(g.counts)) for g in factor.subgroups
        ]
    note = "The dashed line is the overall AUC. The p-values have Holm's correction."
    x_title = f"AUC, {PART_NAMES[analysis.shown]} set"
    figure = _forest(rows, f"{context.unit.title()}s (positive)", x_title, overall.value)
    return Chart(figure, f"{analysis.primary} in subgroups", note)
