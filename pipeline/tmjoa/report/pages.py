"""Self-contained HTML pages. Every template extends base.html."""

import base64
import io
from functools import cache

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray
from PIL import Image

from tmjoa import __version__


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("tmjoa.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(template: str, **context: object) -> str:
    """Fill a file of report/templates; all values are escaped.

    base.html reads `title` and, optionally, `synthetic`. Its blocks are `kind` (the line above the
    title), `subtitle`, `style` (more CSS), `nav` and `content`.
    """
    return _environment().get_template(template).render(version=__version__, **context)


def data_uri(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode('ascii')}"


def png_uri(image: NDArray[np.uint8]) -> str:
    """Return a grey [row, column] or colour [row, column, 3 or 4] image as an `<img>` source."""
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "png", compress_level=3)
    return data_uri("image/png", buffer.getvalue())
