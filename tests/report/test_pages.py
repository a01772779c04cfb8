import base64
import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from tmjoa.report.pages import png_uri, render


def test_the_base_page_escapes_its_values_and_says_what_it_is():
    page = render("base.html", title="<b>&")
    assert "<h1>&lt;b&gt;&amp;</h1>" in page
    assert "not a diagnosis" in page
    assert "Synthetic" not in page


@pytest.mark.parametrize("shape", [(4, 6), (4, 6, 3)])
def test_pictures_are_embedded_without_loss(shape):
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    data = base64.b64decode(png_uri(image).removeprefix("data:image/png;base64,"))
    assert (np.asarray(Image.open(io.BytesIO(data))) == image).all()


def test_pages_do_not_import_matplotlib():
    code = "import sys, tmjoa.report.pages; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
