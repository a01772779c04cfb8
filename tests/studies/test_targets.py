"""A study with a grade, findings, clinical columns and labels to leave out."""

import shutil

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from tests.report.builders import OF_TARGETS
from tests.studies.harness import Driven, logistic_params, read_rows, run, write_rows
from tmjoa.phantom.cbct import write_cohort

pytestmark = pytest.mark.slow

SCALE = ["none", "moderate", "severe"]


def sheet_of(folder, patients, seed):
    rows = write_cohort(folder, patients=patients, seed=seed)
    random = np.random.default_rng(seed)
    for number, row in enumerate(rows):
        listed = row.pop("findings")
        row |= {name: int(name in listed) for name in ("erosion", "flattening")}
        row |= {"label": row["grade"], "fracture": int(number == 0), "reader_a": row["grade"]}
        row |= {"opening": f"{random.normal(40, 5):.0f}.0731", "sound": f"CANARY{number % 3}"}
    rows[2]["erosion"] = ""
    return write_rows(folder / "cohort.csv", rows)


@pytest.fixture(scope="module")
def study(tmp_path_factory, checkpoints):
    folder, params = tmp_path_factory.mktemp("targets"), logistic_params(checkpoints)
    head = params["heads"]["logistic"]
    params["heads"]["detectors"] = head | {"pool": "detectors"}
    params["finetunes"] = {"tuned": {"slices": "axial", "backbone": "tiny", "epochs": 1}}
    params["cohort"] = {"positive": SCALE[1:], "negative": ["none"], "leave_out": ["mild"]}
    study = Driven.create(folder / "study", sheet_of(folder / "cohort", 36, 5), params)
    study.repro("evaluate")
    study.plain, before = study.predictions(), study.entries()
    study.set("cohort.grade", "grade")
    study.set("cohort.findings", ["erosion", "flattening", "fracture"])
    study.set("cohort.clinical", ["pain", "opening", "sound", "sex"])
    study.set("evaluate.subgroups", ["grade", "erosion", "pain"])
    study.stages = study.repro()
    study.computed = study.computed_since(before)
    return study


def rows_tested(study):
    return [row for row in study.predictions() if row["split"] == "test"]


def test_new_targets_compute_no_image_and_leave_each_experiments_label_alone(study):
    assert study.computed == {}
    assert not {stage.partition("@")[0] for stage in study.stages} & {"resample", "slice", "embed"}
    assert [row["detectors"] for row in study.predictions()] == [
        r["detectors"] for r in study.plain
    ]


def test_left_out_joints_are_counted_and_scored_and_have_no_part(study):
    mild = {(r["patient"], r["side"]) for r in read_rows(study.sheet) if r["grade"] == "mild"}
    aside = [row for row in study.predictions() if not row["split"]]
    assert {(row["patient"], row["side"]) for row in aside} == mild
    assert all(0 < float(row["combined"]) < 1 for row in aside)
    assert study.metrics("inputs")["left_out"] == len(mild) > 0
    flow = {
        row["Stage"]: row["Joints"]
        for row in read_rows(study.root / "reports/tables/case-flow.csv")
    }
    assert flow["Left out by their label"] == str(len(mild))


def test_the_figures_are_scikit_learns_and_evaluate_gives_them_again(study):
    rows, figures = rows_tested(study), study.metrics("experiments/auto")["test"]
    grades = [[SCALE.index(row[name]) for row in rows] for name in ("grade", "auto: grade")]
    kappa = cohen_kappa_score(*grades, labels=range(3), weights="quadratic")
    assert figures["grade"]["kappa"] == pytest.approx(kappa, abs=1e-4)
    assert list(figures["findings"]) == ["erosion", "flattening"]
    known = [row for row in rows if row["erosion"]]
    auc = roc_auc_score(
        *([float(row[name]) for row in known] for name in ("erosion", "auto: erosion"))
    )
    assert figures["findings"]["erosion"]["auc"] == pytest.approx(auc, abs=1e-4)
    again = study.json("tmjoa", "evaluate", "data/predictions.csv")
    assert sorted(again["models"]) == [
        "auto",
        "clinical",
        "combined",
        "detectors",
        "logistic",
        "tuned",
    ]
    assert again["models"]["auto"]["grade"]["kappa"] == pytest.approx(kappa)
    assert again["models"]["auto"]["findings"]["erosion"]["auc"] == pytest.approx(auc)
    added = study.metrics("details/combined")["test"]["image_adds"]
    assert again["image_adds"]["p"] == pytest.approx(added["p"], abs=1e-4)


def test_the_report_has_each_target_and_says_what_positive_means(study):
    page, tables = (
        (study.root / "reports/index.html").read_text("utf-8"),
        study.root / "reports/tables",
    )
    assert all(f'id="table-{name}"' in page for name in OF_TARGETS)
    assert "The finding fracture is skipped" in page
    kappa = study.metrics("experiments/auto")["test"]["grade"]["kappa"]
    assert f"the quadratic kappa of auto was {kappa:.2f} (" in page
    assert "with &#34;mild&#34; it was left out" in page
    subgroups = {(row["Factor"], row["Level"]) for row in read_rows(tables / "subgroups.csv")}
    assert {("grade", "severe"), ("erosion", "present")} <= subgroups
    described = {row["Characteristic"] for row in read_rows(tables / "cohort.csv")}
    assert {"grade, per joint", "pain, per joint"} <= described
    (reader,) = read_rows(tables / "grade-agreement.csv")
    kappa = study.metrics("experiments/auto")["test"]["grade"]["kappa"]
    assert float(reader["Quadratic kappa"]) == pytest.approx(kappa, abs=1e-4)


@pytest.mark.parametrize("model", ["combined", "tuned", "clinical"])
def test_predict_gives_the_studys_scores(study, model, tmp_path):
    rows = [*rows_tested(study)[:3], study.predictions()[-1]]
    scans = [row["path"] for row in rows]
    found = study.json(
        "tmjoa", "predict", model, *scans, "--sheet", study.sheet, "--csv", tmp_path / "s.csv"
    )
    by_scan = {each["scan"]: each for each in found}
    for row in rows:
        assert by_scan[row["path"]]["probability"] == pytest.approx(float(row[model]), abs=1e-4)
    for row in rows[:3] if model != "clinical" else ():
        own = by_scan[row["path"]]
        assert own["grade"] == row[f"{model}: grade"]
        assert own["findings"]["erosion"] == pytest.approx(
            float(row[f"{model}: erosion"]), abs=1e-4
        )
        assert sum(own["grade_probabilities"].values()) == pytest.approx(1)
    assert ("erosion" in read_rows(tmp_path / "s.csv")[0]) == (model != "clinical")


def test_predict_fills_no_clinical_value_silently(study, tmp_path):
    row = read_rows(study.sheet)[0]
    scan = study.sheet.parent / row["path"]
    command = ("tmjoa", "predict", "combined", scan)
    assert "also takes 'pain'" in study.run(*command, fails=True).stderr
    sheet = write_rows(
        tmp_path / "new.csv", [{"path": scan, "side": row["side"], "pain": 3, "sex": "F"}]
    )
    assert "no column 'opening'" in study.run(*command, "--sheet", sheet, fails=True).stderr
    values = ("pain=", "opening=4000", "sound=new", "sex=female")
    (found,) = study.json(*command, *(f"--clinical={value}" for value in values))
    assert [flag.split()[1] for flag in found["flags"][-3:]] == ["has", "sound", "opening"]
    assert len(study.json("tmjoa", "predict", "auto", "--sheet", sheet)) == 1


def test_a_joints_page_has_its_findings_and_its_visits_in_order(study, tmp_path):
    scans = [study.sheet.parent / row["path"] for row in read_rows(study.sheet)[:6:2]]
    visits = [
        {"patient": "new", "path": scan, "side": "right", "visit": f"month {month}"}
        for scan, month in zip(scans, (12, 0, 6), strict=True)
    ]
    sheet, out = write_rows(tmp_path / "visits.csv", visits), tmp_path / "pages"
    last, first, second = study.json(
        "tmjoa", "predict", "auto", "--sheet", sheet, "--report", "--out", out
    )
    page = min(out.glob("*.html")).read_text("utf-8")
    assert (
        page.index("<b>month 0") < page.index("<b>month 6") < page.index("<b>month 12 (this scan)")
    )
    assert f"({second['probability'] - first['probability']:+.2f})" in page
    assert f"erosion: {last['findings']['erosion']:.2f}" in page
    assert len(list(out.glob("*-erosion-heat.nii.gz"))) == 3


def test_validate_tests_what_an_outside_sheet_has(study, tmp_path):
    bundle = shutil.copytree(study.root / "models/bundles/combined", tmp_path / "model")
    sheet = sheet_of(tmp_path / "outside", 10, 6)
    write_rows(sheet, [{k: v for k, v in r.items() if k != "flattening"} for r in read_rows(sheet)])
    options = ("--positive", "moderate,severe", "--leave-out", "mild", "--subgroup", "pain")
    output = run("tmjoa", "validate", bundle, sheet, *options, cwd=tmp_path)
    assert "grade (kappa)" in output.stdout
    assert "erosion (AUC)" in output.stdout
    assert "Not tested, since the sheet gives no value: flattening." in output.stderr


def test_no_clinical_value_reaches_git_or_a_remote(study, put_back, tmp_path):
    study.run("dvc", "remote", "add", "--local", "--default", "shared", tmp_path / "remote")
    study.commit()
    study.run("dvc", "push", "--run-cache")
    shared = [path.read_bytes() for path in (tmp_path / "remote").rglob("*") if path.is_file()]
    shared.append(study.run("git", "log", "-p", "--text").stdout.encode())
    values = {row[name].encode() for row in read_rows(study.sheet) for name in ("opening", "sound")}
    assert all(value in (study.root / "data/inputs/rows.json").read_bytes() for value in values)
    assert any(b'"opening"' in data for data in shared)
    assert not [value for value in values if any(value in data for data in shared)]


def test_no_test_cases_targets_change_a_prediction(study, put_back):
    patients = {row["patient"] for row in rows_tested(study)}

    def scores():
        return [[v for k, v in row.items() if "combined" in k] for row in study.predictions()]

    def change(rows):
        for row in (row for row in rows if row["patient"] in patients):
            row |= {"erosion": 1, "fracture": 1, "grade": "minimal"}

    before = scores()
    study.edit_sheet(change)
    study.repro("evaluate")
    assert scores() == before
