import csv
import html
import re
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import docx
import numpy as np
import pytest
from PIL import Image
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from tests.report.builders import OF_TARGETS, context_for, picture
from tests.stats.builders import QUICK, analysed, study
from tmjoa.cohort.scores import read_scores
from tmjoa.report import manuscript
from tmjoa.report.cells import SYNTHETIC
from tmjoa.report.context import CaseFlow, Context
from tmjoa.report.pages import png_uri
from tmjoa.report.pseudonyms import visit_numbers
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
    settings = QUICK.model_copy(update={"names": {"model-0": "Our model", "one": "Radiologist"}})
    return analysed(replace(cases, visit=["2019-03-04"] * len(cases)), roles, raw, settings)


@pytest.fixture(scope="module")
def folder(analysis, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_report(folder, analysis, context_for(analysis))
    return folder


def test_every_table_and_figure_is_written_and_marked_synthetic(folder):
    for name in TABLES.keys() - OF_TARGETS:
        assert {row["Note"] for row in rows_of(folder / "tables" / f"{name}.csv")} == {SYNTHETIC}
    for name in [*FIGURES.keys() - OF_TARGETS, "missed-positives", "false-alarms", "heat-maps-1"]:
        assert (
            SYNTHETIC in ElementTree.parse(folder / "figures" / f"{name}.svg").getroot().itertext()
        )
        for suffix, dpi in (("png", 300), ("tiff", 600)):
            with Image.open(folder / "figures" / f"{name}.{suffix}") as image:
                assert image.info["dpi"] == pytest.approx((dpi, dpi), abs=0.01)
                assert image.width / dpi in (3.6, 7.2)
        assert b"/Type3" not in (folder / "figures" / f"{name}.pdf").read_bytes()
    assert page_of(folder).count("<table") == page_of(folder).count(">synthetic data<")


def test_the_tables_hold_the_analysis(folder, analysis):
    rows = rows_of(folder / "tables" / "models.csv")
    assert [row["Role"] for row in rows] == ["primary", "exploratory", "exploratory"]
    assert [row["Model"] for row in rows] == ["Our model", "model-1", "model-2"]
    for row, name in zip(rows, analysis.names, strict=True):
        stored = [float(row[f"Test AUC{end}"]) for end in ("", ", 95% low", ", 95% high")]
        assert stored == pytest.approx(analysis.performance["test"][name]["auc"], abs=1e-6)
    flow = {
        row["Stage"]: int(row["Joints"]) for row in rows_of(folder / "tables" / "case-flow.csv")
    }
    assert list(flow.items())[:4] == [
        ("In the sheet", 245),
        ("Excluded", 3),
        ("Without a label", 2),
        ("Analysed", 240),
    ]
    assert flow["Training"] + flow["Validation"] + flow["Test"] == 240


def test_the_calibration_slope_is_fitted_on_the_test_predictions(folder):
    tested = [r for r in rows_of(folder / "tables" / "predictions.csv") if r["split"] == "test"]
    logits = logit([[float(row["model-1"])] for row in tested])
    theirs = LogisticRegression(alpha=0, tol=1e-12).fit(logits, [row["label"] for row in tested])
    ours = rows_of(folder / "tables" / "calibration.csv")[1]
    assert float(ours["Calibration slope"]) == pytest.approx(theirs.coef_[0, 0], abs=1e-5)


def test_the_cohort_table_counts_positive_joints_apart_from_positive_patients(folder, analysis):
    rows = {row["Level"]: row for row in rows_of(folder / "tables" / "cohort.csv")}
    positives = str(analysis.cases.labels.sum())
    assert [rows["positive"][f"{group} patients"] for group in ("All", "Positive", "Negative")] == [
        positives,
        positives,
        "0",
    ]
    assert int(rows["negative"]["Positive patients"]) > 0


def test_the_roc_legend_has_intervals_and_readers_under_their_display_names(folder, analysis):
    drawn = set(ElementTree.parse(folder / "figures" / "roc.svg").getroot().itertext())
    auc = analysis.performance["test"]["model-0"]["auc"]
    assert {"Our model, AUC {:.2f} ({:.2f}-{:.2f})".format(*auc), "Radiologist", "two"} <= drawn
    others = [path for path in folder.rglob("*.svg") if b"model-0" in path.read_bytes()]
    assert (others, "model-0" in page_of(folder)) == ([], False)


def printed(row, column):
    """What a journal would print for a cell of one of the report's CSV files."""
    value, low, high = (row.get(column + end) for end in ("", ", 95% low", ", 95% high"))
    if not re.fullmatch(r"-?\d\.\d+(e-\d+)?|\de-\d+", value):
        return value
    if column.startswith("p"):
        return "<0.001" if float(value) < 0.001 else f"{float(value):.3f}"
    value, low, high = (
        f"{float(x):z.2f}".replace("-", "\N{MINUS SIGN}") if x else "" for x in (value, low, high)
    )
    if not low:
        return f"{value} (CI not estimable)"
    return f"{value} ({low}-{high})" if low[0].isdigit() else f"{value} ({low} to {high})"


def test_each_cell_of_the_word_file_equals_the_reports(folder):
    tables = docx.Document(folder / "manuscript.docx").tables
    names = [name for name in manuscript.TABLES if name not in OF_TARGETS]
    for table, name in zip(tables, names, strict=True):
        header, *body = ([cell.text for cell in row.cells] for row in table.rows)
        group = ""
        for (first, *rest), row in zip(body, rows_of(folder / f"tables/{name}.csv"), strict=True):
            group = first or group
            assert [group, *rest] == [printed(row, column) for column in header], name


def test_the_word_files_text_is_the_pages_and_its_results_are_the_tables(folder):
    document = docx.Document(folder / "manuscript.docx")
    prose = [p.text for p in document.paragraphs if p.text and p.style.name == "Normal"]
    assert [text for text in prose if text not in html.unescape(page_of(folder))] == []
    assert len(document.inline_shapes) == len(list(folder.glob("figures/*.png")))

    def cells(name, *columns, row=0):
        return [printed(rows_of(folder / f"tables/{name}.csv")[row], c) for c in columns]

    guesses = rows_of(folder / "tables/shortcuts.csv")
    assert re.findall(r"\S+ \([^)]*\d\)", prose[-1].replace("95% CI ", "")) == [
        *cells("thresholds", "AUC", "Sensitivity", "Specificity"),
        *cells("patient-level", "AUC", "Sensitivity", "Specificity"),
        *cells("calibration", "Calibration slope", "Calibration intercept", "Brier score"),
        *(cells("readers", "The reader", row=row)[0] for row in (0, 1, 3, 4)),
        printed(max(guesses, key=lambda row: float(row["AUC"])), "AUC"),
    ]
    flow = {row["Stage"]: row for row in rows_of(folder / "tables/case-flow.csv")}
    (ages,) = cells("cohort", "All patients", row=4)
    assert re.findall(r"\d+(?:\.\d+)?", prose[-2]) == [
        *(flow["Analysed"][column] for column in ("Joints", "Patients", "Positive")),
        *(flow[stage]["Joints"] for stage in ("In the sheet", "Excluded", "Without a label")),
        *re.findall(r"[\d.]+", ages),
        *(flow["Test"][column] for column in ("Joints", "Positive", "Patients")),
    ]


def test_the_word_file_and_the_figures_hold_not_even_a_pseudonym(folder):
    with zipfile.ZipFile(folder / "manuscript.docx") as packed:
        texts = [packed.read(name).decode() for name in packed.namelist() if name.endswith("xml")]
    texts += [" ".join(ElementTree.parse(p).getroot().itertext()) for p in folder.rglob("*.svg")]
    assert any("Missed positives" in text for text in texts)
    assert not re.search(r"CANARY|2019-|\bP\d{3}\b", " ".join(texts))


def test_the_predictions_file_reproduces_the_aucs(folder, analysis):
    scores = read_scores(folder / "tables" / "predictions.csv")
    assert not any(problem.fatal for problem in scores.problems)
    assert list(scores.models) == analysis.names
    assert {(row.visit, row.synthetic) for row in scores.rows} == {("1", True)}
    tested, labels = np.array([(row.split == "test", row.label) for row in scores.rows], bool).T
    for name, column in scores.models.items():
        assert (
            auc(labels[tested], column[tested]) == analysis.performance["test"][name]["auc"].value
        )


def test_visits_are_numbered_within_each_patient():
    cases = Cases("aabab", [0] * 5, visit=["2020-05", "2019-01", "2021-01", "2020-05", None])
    assert visit_numbers(cases) == [2, 1, 1, 2, None]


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
