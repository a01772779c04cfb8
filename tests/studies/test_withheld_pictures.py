"""A name may be printed in an `images` case, so no shareable file shows one unless asked."""

import zipfile

import numpy as np
import pytest
from PIL import Image

from tests.studies.harness import Driven, tiny_params, write_rows

GALLERIES = ("heat-maps", "missed-positives", "false-alarms")


def noise_sheet(folder, count, seed):
    """The labels cannot be learnt, so there are errors to picture."""
    folder.mkdir()
    random = np.random.default_rng(seed)
    rows = [{"patient": f"{seed}-{i}", "path": f"{i}.png", "label": i % 2} for i in range(count)]
    for row in rows:
        Image.fromarray(random.integers(255, size=(32, 32), dtype="u1")).save(folder / row["path"])
    return write_rows(folder / "sheet.csv", rows)


def pictures_in(folder):
    """How many the page, the figure files and the Word file hold."""
    page = (folder / "index.html").read_text(encoding="utf-8")
    files = [path for path in folder.glob("figures/*.png") if path.name.startswith(GALLERIES)]
    with zipfile.ZipFile(folder / "manuscript.docx") as word:
        embedded = sum(name.startswith("word/media/") for name in word.namelist())
    charts = len(list(folder.glob("figures/*.png"))) - len(files)
    return page.count("data:image/png"), len(files), max(0, embedded - charts)


@pytest.mark.slow
def test_reports_on_images_show_pictures_only_when_asked(tmp_path, checkpoints):
    params = tiny_params(checkpoints / "vit") | {"cohort": {"modality": "images"}, "finetunes": {}}
    params["resample"] = {"size": 32}
    study = Driven.create(tmp_path / "study", noise_sheet(tmp_path / "own", 40, 0), params)
    reports = study.root / "reports"
    study.set("evaluate.show_pictures", True)
    study.repro("report")
    assert min(pictures_in(reports)[:2]) > 0
    assert "withheld" not in (reports / "index.html").read_text(encoding="utf-8")

    sheet = noise_sheet(tmp_path / "other", 12, 1)
    validate = ("tmjoa", "validate", "attention", sheet, "--out", reports / "validation")
    study.run(*validate, "--show-pictures")
    assert min(pictures_in(reports / "validation")[:2]) > 0
    study.run(*validate)
    assert pictures_in(reports / "validation") == (0, 0, 0)
    assert "--show-pictures" in (reports / "validation/index.html").read_text(encoding="utf-8")

    study.set("evaluate", params["evaluate"])
    assert "report" in study.repro("report")
    assert pictures_in(reports) == (0, 0, 0)
    assert "show_pictures: true" in (reports / "index.html").read_text(encoding="utf-8")
