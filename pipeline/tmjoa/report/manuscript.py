"""The Word file: the report's text, main tables and figures, laid out as a journal wants them."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches, Mm, Pt, RGBColor

from tmjoa.report.canvas import PAGE_WIDTH_IN, Chart
from tmjoa.report.cells import (
    PRINT_DIGITS,
    SYNTHETIC,
    Cell,
    P,
    ReportTable,
    in_print,
    number,
    shown,
)
from tmjoa.report.context import Context
from tmjoa.stats.estimate import Estimate

MANUSCRIPT = "manuscript.docx"
# The tables that a paper has room for, each with the columns that it can spare.
TABLES = {
    "cohort": (),
    "cohort-by-part": (),
    "thresholds": ("F1", "Average precision"),
    "patient-level": ("F1", "Average precision"),
    "models": ("SD over seeds",),
    "calibration": (),
    "findings": (),
    "grades": (),
    "image-adds": (),
    "readers": (),
    "agreement": (),
    "grade-agreement": (),
    "subgroups": ("p, against the rest", "p, factor"),
}
MARGIN_MM = 15
TEXT_WIDTH_IN = (210 - 2 * MARGIN_MM) / 25.4  # on A4
TALLEST_FIGURE_IN = 9.2  # leaves room for a caption on the same page
TABLE_TEXT, NOTE, PLAIN_TABLE = "Table Text", "Table Note", "Normal Table"


@dataclass(frozen=True)
class PaperText:
    methods: Mapping[str, str]  # by heading
    results: Sequence[str]
    cautions: Sequence[str]


def write_manuscript(
    folder: Path,
    context: Context,
    text: PaperText,
    tables: Mapping[str, ReportTable],
    figures: Mapping[str, Chart],
) -> None:
    """Write the file into `folder`, whose figures/ must hold each figure's PNG."""
    document = _blank_document(context)
    document.add_heading(context.title, 1)
    if context.synthetic:
        document.add_paragraph("All data were synthetic.")
    document.add_heading("Methods", 2)
    for heading, paragraph in text.methods.items():
        document.add_heading(heading, 3)
        document.add_paragraph(paragraph)
    document.add_heading("Results", 2)
    for paragraph in text.results:
        document.add_paragraph(paragraph)
    if text.cautions:
        document.add_heading("Cautions for the authors", 2)
        for caution in text.cautions:
            document.add_paragraph(caution, "List Bullet")

    document.add_heading("Tables", 2).paragraph_format.page_break_before = True
    for count, name in enumerate((name for name in TABLES if name in tables), start=1):
        _add_table(document, f"Table {count}.", tables[name].without(*TABLES[name]))
    document.add_heading("Figures", 2).paragraph_format.page_break_before = True
    for count, (name, chart) in enumerate(figures.items(), start=1):
        _add_figure(document, f"Figure {count}.", chart, folder / "figures" / f"{name}.png")
    _save(document, folder / MANUSCRIPT)


def _blank_document(context: Context) -> Document:
    document = docx.Document()
    properties = document.core_properties
    properties.title, properties.author, properties.comments = context.title, "", ""
    (section,) = document.sections
    section.page_width, section.page_height = Mm(210), Mm(297)
    section.left_margin = section.right_margin = Mm(MARGIN_MM)
    section.top_margin = section.bottom_margin = Mm(20)
    if context.synthetic:
        section.header.paragraphs[0].text = SYNTHETIC
    styles = document.styles
    for name in (TABLE_TEXT, NOTE):
        styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = styles["Normal"]
    # Each style's size, and the space before and after it, in points.
    layout = {
        "Normal": (10.5, 0, 8),
        "Heading 1": (16, 0, 10),
        "Heading 2": (13, 14, 4),
        "Heading 3": (11, 8, 2),
        "Caption": (9, 6, 6),
        "Header": (8, 0, 0),
        TABLE_TEXT: (7.5, 2, 2),
        NOTE: (8, 4, 18),
    }
    for name, (size, before, after) in layout.items():
        styles[name].font.size, styles[name].font.color.rgb = Pt(size), RGBColor(0, 0, 0)
        styles[name].element.rPr._remove_rFonts()  # the template's theme fonts would win
        styles[name].font.name = "Arial"
        spacing = styles[name].paragraph_format
        spacing.space_before, spacing.space_after = Pt(before), Pt(after)
    styles["Caption"].font.bold = False
    return document


def _printed(cell: Cell) -> str:
    if isinstance(cell, Estimate):
        return in_print(cell)
    if isinstance(cell, float) and not isinstance(cell, P):
        return number(cell, PRINT_DIGITS)
    return shown(cell)[0]


def _add_table(document: Document, label: str, found: ReportTable) -> None:
    caption = document.add_paragraph(style="Caption")
    caption.add_run(f"{label} ").bold = True
    caption.add_run(f"{found.title}.")
    caption.paragraph_format.keep_with_next = True

    texts = [list(found.header), *([_printed(cell) for cell in row] for row in found.rows)]
    if found.grouped:
        for row, this, above in zip(texts[2:], found.rows[1:], found.rows, strict=False):
            row[0] = "" if this[0] == above[0] else row[0]
    table = document.add_table(len(texts), len(found.header), PLAIN_TABLE)
    table.autofit = False
    widths = _column_widths(texts)
    for column, width in zip(table.columns, widths, strict=True):
        column.width = width
    style = document.styles[TABLE_TEXT].style_id
    for index, (cells, row) in enumerate(zip(table.rows, texts, strict=True)):
        # As journals rule a table: above and below its header, and at its foot.
        rules = ("top", "bottom") if index == 0 else ("bottom",) * (index == len(texts) - 1)
        marks = ("cantSplit", "tblHeader") if index == 0 else ("cantSplit",)
        for mark in marks:
            cells._tr.get_or_add_trPr().append(parse_xml(f"<w:{mark} {nsdecls('w')}/>"))
        for cell, width, words in zip(cells.cells, widths, row, strict=True):
            cell.width, (paragraph,) = width, cell.paragraphs
            paragraph._p.style = style  # by name, each cell would search all the styles
            paragraph.paragraph_format.keep_with_next = True
            paragraph.add_run(words).bold = index == 0 or row[0] == found.highlight
            if rules:
                sides = "".join(f'<w:{side} w:val="single" w:sz="6"/>' for side in rules)
                borders = parse_xml(f"<w:tcBorders {nsdecls('w')}>{sides}</w:tcBorders>")
                cell._tc.get_or_add_tcPr().append(borders)
    document.add_paragraph(found.footnote, NOTE)


def _column_widths(texts: Sequence[Sequence[str]]) -> list[Inches]:
    """Share the page by the length of each column's text. Headers and long names may wrap."""
    letters = [
        4 + max(*map(len, header.split()), *(min(len(text), 18) for text in cells))
        for header, *cells in zip(*texts, strict=True)
    ]
    return [Inches(TEXT_WIDTH_IN * each / sum(letters)) for each in letters]


def _add_figure(document: Document, label: str, chart: Chart, png: Path) -> None:
    width_in, height_in = chart.figure.get_size_inches()
    scale = min(TEXT_WIDTH_IN / PAGE_WIDTH_IN, TALLEST_FIGURE_IN / height_in)
    document.add_picture(str(png), Inches(width_in * scale))
    document.paragraphs[-1].paragraph_format.keep_with_next = True
    caption = document.add_paragraph(style="Caption")
    caption.add_run(f"{label} ").bold = True
    caption.add_run(f"{chart.title}. {chart.note}".strip())
    caption.paragraph_format.space_after = Pt(20)


def _save(document: Document, path: Path) -> None:
    """Pack the file again without the time of day, so that a rerun gives the same bytes."""
    dated = io.BytesIO()
    document.save(dated)
    with zipfile.ZipFile(dated) as source, zipfile.ZipFile(path, "w") as packed:
        for name in source.namelist():
            packed.writestr(zipfile.ZipInfo(name), source.read(name), zipfile.ZIP_DEFLATED, 1)
