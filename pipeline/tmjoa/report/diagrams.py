"""Figures made of boxes: the case flow and the confusion matrices."""

import math

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle

from tmjoa.report.canvas import (
    ACCENT,
    FAINT,
    INK,
    MUTED,
    PAGE_WIDTH_IN,
    WASH,
    Chart,
    blank,
    short,
    two_lines,
)
from tmjoa.report.cohort_tables import losses, stages
from tmjoa.report.context import Context
from tmjoa.stats.analysis import PART_NAMES, Analysis
from tmjoa.words import counted

BOX_WIDTH_IN = 2.1
LINE_IN = 0.15
CELL_IN = 0.44
SHADES = LinearSegmentedColormap.from_list("shades", [WASH, ACCENT])


def _box(axes: Axes, x: float, top: float, lines: list[str], fill: str = WASH) -> float:
    """Draw a box centred on `x` whose first line is bold, and return where it ends."""
    height = LINE_IN * len(lines) + 0.14
    corner = (x - BOX_WIDTH_IN / 2, top)
    axes.add_artist(Rectangle(corner, BOX_WIDTH_IN, height, fc=fill, ec=FAINT, lw=0.7, zorder=3))
    for index, line in enumerate(lines):
        y, weight = top + 0.07 + LINE_IN * (index + 0.5), "normal" if index else "bold"
        axes.text(x, y, line, ha="center", va="center_baseline", weight=weight, zorder=4)
    return top + height


def case_flow(analysis: Analysis, context: Context) -> Chart:
    lost = [f"{reason}: {count:,}" for reason, count in losses(analysis, context).items()]
    analysed, *parts = (
        [name, f"{counted(cases, context.unit)}, {ill:,} positive", counted(patients, "patient")]
        for name, (cases, ill, patients) in stages(analysis, context).items()
    )
    gap = LINE_IN * len(lost) + 0.3 if lost else 0.22
    figure, axes = blank(PAGE_WIDTH_IN, gap + 2.05)
    middle = PAGE_WIDTH_IN / 2
    end = _box(axes, middle, 0.04, ["In the sheet", counted(context.flow.rows, context.unit)])
    links = [([middle, middle], [end, end + gap])]
    if lost:
        _box(axes, middle + 2.4, end, ["Not analysed", *lost], "white")
        links.append(([middle, middle + 2.4], [end + gap / 2] * 2))
    end = _box(axes, middle, end + gap, analysed)
    for index, lines in enumerate(parts):
        x = middle + 2.4 * (index - (len(parts) - 1) / 2)
        _box(axes, x, end + 0.32, lines)
        links.append(([middle, middle, x, x], [end, end + 0.16, end + 0.16, end + 0.32]))
    for xs, ys in links:
        axes.plot(xs, ys, color=MUTED, linewidth=0.7)
    return Chart(figure, "Case flow")


def _cells(axes: Axes, left: float, top: float, counts: list[int]) -> None:
    """One row of a confusion matrix."""
    for column, count in enumerate(counts):
        share, x = count / max(sum(counts), 1), left + CELL_IN * column
        axes.add_artist(Rectangle((x, top), CELL_IN, CELL_IN, fc=SHADES(share), ec="white"))
        ink = "white" if share > 0.6 else INK
        axes.text(x + CELL_IN / 2, top + CELL_IN / 2, str(count), ha="center", va="center", c=ink)


def grade_confusion(analysis: Analysis, context: Context) -> Chart | None:
    model, scale = analysis.target_model or "", analysis.cases.scale
    if not (found := analysis.targets.grades[analysis.shown].get(model)):
        return None
    side, top = CELL_IN * len(scale), 0.42
    figure, axes = blank(PAGE_WIDTH_IN, top + side + 0.05)
    left = (PAGE_WIDTH_IN - side) / 2
    axes.text(left + side / 2, 0.14, "The model's grade", ha="center", weight="bold")
    axes.text(
        left - 0.8, top + side / 2, "The sheet's grade", va="center", weight="bold", rotation=90
    )
    for place, grade in enumerate(scale):
        centre, name = CELL_IN * (place + 0.5), short(grade, 9)
        axes.text(left + centre, top - 0.06, name, ha="center", size=6, c=MUTED)
        axes.text(left - 0.06, top + centre, name, ha="right", va="center", size=6, c=MUTED)
        _cells(axes, left, top + CELL_IN * place, found.confusion[place].tolist())
    title = f"The grades of {analysis.title(model)}, {PART_NAMES[analysis.shown]} set"
    return Chart(figure, title, "Shaded by the share of each row.")


def confusion(analysis: Analysis, context: Context) -> Chart:
    found = analysis.performance[analysis.shown]
    columns, step_in, row_in = min(len(found), 5), 1.33, 1.5
    figure, axes = blank(PAGE_WIDTH_IN, row_in * math.ceil(len(found) / columns))
    margin = (PAGE_WIDTH_IN - columns * step_in) / 2 + 0.48
    for index, (name, performance) in enumerate(found.items()):
        left, top = margin + step_in * (index % columns), 0.52 + row_in * (index // columns)
        colour = ACCENT if name == analysis.primary else INK
        title = two_lines(analysis.title(name), 21)
        axes.text(left + CELL_IN, top - 0.24, title, ha="center", size=7.5, weight="bold", c=colour)
        for row, keys in enumerate((("tp", "fn"), ("fp", "tn"))):
            sign, centre = "+\N{MINUS SIGN}"[row], CELL_IN * (row + 0.5)
            axes.text(left + centre, top - 0.06, f"Model {sign}", ha="center", size=6, c=MUTED)
            if index % columns == 0:
                label = f"Label {sign}"
                axes.text(
                    left - 0.06, top + centre, label, ha="right", va="center", size=6, c=MUTED
                )
            _cells(axes, left, top + CELL_IN * row, [performance.confusion[key] for key in keys])
    note = "Shaded by the share of each row."
    if len(analysis.part) > analysis.part.counts["cases"]:
        note += f" A {context.unit} counts once for each fold in which it validates."
    return Chart(figure, f"Confusion matrices, {PART_NAMES[analysis.shown]} set", note)
