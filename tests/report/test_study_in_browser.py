"""The study page in headless Chromium, for 14 models and a sheet full of awkward text."""

import csv
import shutil
from dataclasses import replace
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.report.builders import OF_TARGETS, context_for
from tests.stats.builders import analysed, study
from tmjoa.report.study import FIGURES, write_report

SCRIPT = "<script>alert(1)</script>"
FORMULA = "=1+1"
SCANNERS = [FORMULA, r"$\nonsense$ 서울", '"><img src=x.png>']
A4_TEXT_WIDTH_PX = 688


@pytest.fixture(scope="module")
def analysis():
    cases, roles, raw = study(separations=np.linspace(2, 0.5, 14), folds=3, seeds=2)
    awkward = replace(
        cases,
        patient=[f"={patient}" for patient in cases.patient],
        site=np.where(cases.site == cases.site[0], SCRIPT, "plain"),
        scanner=np.array(SCANNERS)[cases.clusters % 3],
        readers={"@reader": cases.readers["one"], SCRIPT: cases.readers["two"]},
    )
    return analysed(awkward, roles, {f"dinov2-518-partial-{k}": v for k, v in raw.items()})


@pytest.fixture(scope="module")
def folder(analysis, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_report(folder, analysis, context_for(analysis, title=SCRIPT, caveats=[SCRIPT]))
    return folder


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1280, "height": 900}, offline=True)
    yield page
    page.close()


def test_the_page_alone_shows_everything_without_a_request_or_an_error(page, folder, tmp_path):
    alone = tmp_path / "index.html"
    shutil.copy(folder / "index.html", alone)
    requests, events = [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda found: events.append(found))
    page.goto(alone.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
    assert events == []
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert (
        len(widths) == len(FIGURES.keys() - OF_TARGETS) + 12 + 1
    )  # figures, errors, the extra gallery
    assert min(widths) > 0


def test_the_headline_is_the_analysis_and_every_link_leads_somewhere(page, folder, analysis):
    page.goto((folder / "index.html").as_uri())
    value, low, high = analysis.performance["test"][analysis.primary]["auc"]
    shown = " ".join(page.inner_text("#card-auc").split())
    assert shown == f"AUC {value:.3f} 95% CI {low:.3f} to {high:.3f}"
    links = page.evaluate("[...document.links].map(link => link.getAttribute('href'))")
    assert len(links) > 30
    for link in links:
        assert page.locator(link).count() if link[0] == "#" else (folder / unquote(link)).is_file()


def test_awkward_text_stays_text_in_the_page(page, folder):
    page.goto((folder / "index.html").as_uri())
    assert page.locator("script, img[src='x.png']").count() == 0
    assert page.title() == page.inner_text("h1") == SCRIPT
    assert {SCRIPT, *SCANNERS} <= set(page.locator("#table-cohort td").all_inner_texts())


def test_awkward_text_stays_text_in_the_files(folder):
    cells = set()
    for path in folder.rglob("*.csv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            cells.update(*csv.reader(file))
    assert {SCRIPT, f"'{FORMULA}", "'=CANARY0000", "'@reader"} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]
    drawn = ElementTree.parse(folder / "figures" / "subgroups.svg").getroot().itertext()
    assert {SCRIPT, *SCANNERS} <= set(drawn)


@pytest.mark.parametrize(("media", "width"), [("screen", 1280), ("print", A4_TEXT_WIDTH_PX)])
def test_nothing_is_cut_off(page, folder, media, width):
    page.emulate_media(media=media)
    page.set_viewport_size({"width": width, "height": 900})
    page.goto((folder / "index.html").as_uri())
    overflowing = page.evaluate(
        """[...document.querySelectorAll('html, .scroll')]
            .filter(box => box.scrollWidth > box.clientWidth).map(box => box.innerText)"""
    )
    assert overflowing == []
    assert page.get_by_text("Research software, not a diagnosis").is_visible()
    assert page.locator("nav").is_visible() == (media == "screen")
