"""A gallery of cases as one figure for print. Its panels have letters, and name no patient."""

import textwrap
from string import ascii_uppercase

from tmjoa.report.canvas import PAGE_WIDTH_IN, Chart, new_figure, place
from tmjoa.report.context import Gallery

ROW_IN = 1.12  # a row holds two joints in three planes each, or three slices with their heat maps
TALL_ROW_IN = 2.6  # for whole-body views
GAP_IN = 0.08
CAPTION_IN = 0.34
NARROWEST_IN = 1.1  # leaves room for a caption under a narrow picture
LETTERS_PER_IN = 20


def plate(gallery: Gallery) -> Chart | None:
    if not gallery.pictures:
        return None
    aspects = [picture.image.shape[1] / picture.image.shape[0] for picture in gallery.pictures]
    height = TALL_ROW_IN if max(aspects) < 1 else ROW_IN
    corners, left, top = [], 0.0, 0.0
    widths = [min(height * aspect, PAGE_WIDTH_IN) for aspect in aspects]
    for width in widths:
        if left + width > PAGE_WIDTH_IN:
            left, top = 0.0, top + height + CAPTION_IN
        corners.append((left, top))
        left += max(width, NARROWEST_IN) + GAP_IN
    figure = new_figure(PAGE_WIDTH_IN, top + height + CAPTION_IN)
    panels = zip(ascii_uppercase, gallery.pictures, corners, widths, strict=False)
    for letter, picture, corner, width in panels:
        axes = place(figure, *corner, width, height)
        # Without interpolation, the SVG and the PDF hold the picture's own pixels.
        axes.imshow(picture.image, cmap="gray", vmin=0, vmax=255, interpolation="none")
        axes.set_axis_off()
        letters = round(LETTERS_PER_IN * max(width, NARROWEST_IN))
        caption = textwrap.fill(f"({letter}) {picture.caption}", letters, max_lines=3)
        axes.text(0, -0.04 / height, caption, transform=axes.transAxes, va="top", size=6.5)
    return Chart(figure, gallery.title, gallery.note)
