"""The look that all figures share, and how they are saved."""

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from tmjoa.report.cells import SYNTHETIC

INK, MUTED, FAINT, WASH = "#1b2733", "#5d6b79", "#c3ccd4", "#eef3f6"
ACCENT, WARNING = "#0b5d7a", "#a8480b"
# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
OTHERS = ("#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
PAGE_WIDTH_IN = 7.2  # two columns of a journal
FOOTER_IN = 0.16
DPI = 600  # what journals ask of figures that mix lines and shades; the PNG has half of it
FORMATS = ("svg", "pdf", "png", "tiff")
STYLE = {
    "font.size": 8,
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "text.color": INK,
    "text.parse_math": False,  # a dollar sign in a site's name is a dollar sign
    "text.hinting": "no_hinting",
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 8,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.axisbelow": True,
    "grid.color": WASH,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "pdf.fonttype": 42,  # TrueType: journals refuse Type 3 fonts
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "tmjoa",
    **{f"{axis}tick.color": MUTED for axis in "xy"},
    **{f"{axis}tick.labelsize": 7 for axis in "xy"},
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
}


@dataclass(frozen=True)
class Chart:
    figure: Figure
    title: str
    note: str = ""


@contextmanager
def house_style() -> Iterator[None]:
    """Draw and save inside this, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(STYLE, after_reset=True), warnings.catch_warnings():
        # Only the SVG has such a letter: browsers draw its text with their own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def new_figure(width_in: float, height_in: float) -> Figure:
    return Figure((width_in, height_in + FOOTER_IN), dpi=DPI)


def place(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    """Add axes, in inches from the top left. A layout engine would double the drawing time."""
    across, down = figure.get_size_inches()
    return figure.add_axes(
        (left / across, 1 - (top + height) / down, width / across, height / down)
    )


def blank(width_in: float, height_in: float) -> tuple[Figure, Axes]:
    """Return a figure and invisible axes over it, whose units are inches from the top left."""
    figure = new_figure(width_in, height_in)
    axes = place(figure, 0, 0, width_in, height_in)
    axes.set(xlim=(0, width_in), ylim=(height_in, 0))
    axes.set_axis_off()
    return figure, axes


def short(text: str, letters: int) -> str:
    """Drop the middle of a long name: experiments mostly differ at their ends."""
    half = (letters - 1) // 2
    return text if len(text) <= letters else f"{text[:half]}…{text[-half:]}"


def two_lines(text: str, letters: int) -> str:
    first, *rest = textwrap.wrap(text, letters) or [""]
    return f"{first}\n{short(text[len(first) :].strip(), letters)}" if rest else first


def save(figure: Figure, stem: Path, synthetic: bool) -> None:
    """Write `stem` in each of FORMATS. No file holds a date, so a rerun gives the same bytes."""
    if synthetic:
        inches = figure.dpi_scale_trans
        figure.text(0.04, 0.04, SYNTHETIC, color=WARNING, size=6.5, transform=inches)
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    image = Image.frombuffer("RGBA", size, pixels).convert("RGB")
    image.save(stem.with_suffix(".tiff"), dpi=(DPI, DPI), compression="tiff_lzw")
    image.reduce(2).save(stem.with_suffix(".png"), dpi=(DPI / 2, DPI / 2), compress_level=2)
    figure.savefig(stem.with_suffix(".svg"), metadata={"Date": None, "Creator": None})
    figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})
