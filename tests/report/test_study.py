import csv
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from tests.report.builders import context_for, picture
from tests.stats.builders import QUICK, analysed, study
from tmjoa.cohort.scores import read_scores
from tmjoa.report.cells import SYNTHETIC
from tmjoa.report.context import CaseFlow, Context
from tmjoa.report.pages import png_uri
from tmjoa.report.study import FIGURES, TABLES, write_report
from tmjoa.stats.analysis import analyse
from tmjoa.stats.cases import Cases
from tmjoa.stats.decisions import Outcome
from tmjoa.stats.roc import auc


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def files_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}


def page_of(folder):
    return (folder / "index.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def analysis():
    cases, roles, raw = study(seeds=2)
    return analysed(replace(cases, visit=["2019-03-04"] * len(cases)), roles, raw)


@pytest.fixture(scope="module")
def folder(analysis, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_report(folder, analysis, context_for(analysis))
    return folder


def test_every_table_and_figure_is_written_and_marked_synthetic(folder):
    for name in TABLES:
        assert {row["Note"] for row in rows_of(folder / "tables" / f"{name}.csv")} == {SYNTHETIC}
    for name in FIGURES:
        assert (
            SYNTHETIC in ElementTree.parse(folder / "figures" / f"{name}.svg").getroot().itertext()
        )
        with Image.open(folder / "figures" / f"{name}.png") as image:
            assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert page_of(folder).count("<table") == page_of(folder).count(">synthetic data<")


def test_the_tables_hold_the_analysis(folder, analysis):
    rows = rows_of(folder / "tables" / "models.csv")
    assert [row["Role"] for row in rows] == ["primary", "exploratory", "exploratory"]
    for row in rows:
        stored = [float(row[f"Test AUC{end}"]) for end in ("", ", 95% low", ", 95% high")]
        assert stored == pytest.approx(analysis.performance["test"][row["Model"]]["auc"], abs=1e-6)
    flow = {
        row["Stage"]: int(row["Joints"]) for row in rows_of(folder / "tables" / "case-flow.csv")
    }
    assert list(flow.items())[:4] == [
        ("Rows in the sheet", 245),
        ("Excluded", 3),
        ("Without a label", 2),
        ("Analysed", 240),
    ]
    assert flow["Training"] + flow["Validation"] + flow["Test"] == 240


def test_the_predictions_file_reproduces_the_aucs(folder, analysis):
    scores = read_scores(folder / "tables" / "predictions.csv")
    assert not any(problem.fatal for problem in scores.problems)
    assert list(scores.models) == analysis.names
    tested, labels = np.array([(row.split == "test", row.label) for row in scores.rows], bool).T
    for name, column in scores.models.items():
        assert (
            auc(labels[tested], column[tested]) == analysis.performance["test"][name]["auc"].value
        )


def test_ids_and_dates_are_in_the_key_alone(folder):
    telling = [name for name, data in files_of(folder).items() if re.search(b"CANARY|2019-", data)]
    assert telling == ["pseudonyms.csv"]


def test_the_worst_miss_comes_first_with_its_own_picture_and_pseudonym(folder, analysis):
    part = analysis.primary_part
    case = part.case[part.labels][part.scores[0, part.labels].argmin()]
    source, name = re.search(
        r'Missed positives.*?src="(.*?)".*?<b>(.*?)</b>', page_of(folder), re.DOTALL
    ).groups()
    assert source == png_uri(picture(case))
    (row,) = (row for row in rows_of(folder / "pseudonyms.csv") if row["pseudonym"] == name)
    assert (row["patient"], row["side"]) == (
        analysis.cases.patient[case],
        analysis.cases.side[case],
    )


def test_a_rerun_gives_the_same_bytes(folder, analysis, tmp_path):
    write_report(tmp_path, analysis, context_for(analysis))
    assert files_of(tmp_path) == files_of(folder)


def test_a_sealed_report_does_not_depend_on_the_test_predictions(tmp_path):
    cases, roles, raw = study(seeds=2)
    reversed_raw = {name: np.where(roles[0] == "test", 1 - p, p) for name, p in raw.items()}
    for name, scores in (("a", raw), ("b", reversed_raw)):
        analysis = analysed(cases, roles, scores, QUICK.model_copy(update={"sealed": True}))
        write_report(tmp_path / name, analysis, context_for(analysis, curves={}))
    assert files_of(tmp_path / "a") == files_of(tmp_path / "b")
    assert "The test set is sealed" in page_of(tmp_path / "a")


def test_an_outside_cohort_with_one_class_and_no_other_column(tmp_path):
    (tmp_path / "figures").mkdir()
    for name in ("roc.svg", "mine.svg"):
        (tmp_path / "figures" / name).touch()
    outcomes = {"bundle": Outcome.fixed([0.1, 0.2, 0.7], 0.4)}
    analysis = analyse(Cases(list("abc"), [0, 0, 0]), [["test"] * 3], outcomes, QUICK)
    write_report(tmp_path, analysis, Context("Outside", False, CaseFlow(4), unit="case"))
    page = re.sub(r'src=".*?"', "", page_of(tmp_path))
    assert "holds one class only" in page
    assert "threshold (0.400) were fixed" in page
    assert not re.search(r"\bnan\b|synthetic|\bjoint|Platt", page, re.IGNORECASE)
    assert rows_of(tmp_path / "tables" / "models.csv")[0]["Test AUC"] == "not estimable"
    assert rows_of(tmp_path / "tables" / "case-flow.csv")[1]["Stage"] == "Not accounted for"
    assert not (tmp_path / "figures" / "roc.svg").exists()
    assert (tmp_path / "figures" / "mine.svg").exists()
