"""The manual's worked example, run as it is written, on synthetic joints and a tiny backbone."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import tmjoa
from tests.cohort.builders import write_workbook
from tests.studies.harness import ENVIRONMENT, read_rows, tiny_params
from tmjoa.errors import UserError
from tmjoa.inference.predict import Prediction, Refusal
from tmjoa.phantom import cbct

pytestmark = pytest.mark.slow

MANUAL = (Path(__file__).parents[2] / "docs/your-cohort.md").read_text(encoding="utf-8")
EXAMPLE = MANUAL.partition("## A worked example")[2].partition("\n## ")[0]
PATIENTS, NEW_PATIENTS = 12, 2


def block(language):
    return re.search(rf"```{language}\n(.*?)```", EXAMPLE, re.DOTALL)[1]


def write_clinic(folder):
    """Returns each joint's grade by its file's name."""
    header = re.search(r"^\| (.*) \|$", EXAMPLE, re.MULTILINE)[1].split(" | ")
    joints = cbct.write_cohort(folder, patients=PATIENTS + NEW_PATIENTS, seed=3, grades=("severe",))
    (folder / "new").mkdir()
    grades, patients = {}, {}
    for n, joint in enumerate(joints):
        chart, letter = 20400 + n // 2, joint["side"][0].upper()
        scan, known = folder / joint["path"], n // 2 < PATIENTS
        name = f"{chart}_{letter}{''.join(scan.suffixes)}"
        scan.rename(folder / ("scans" if known else "new") / name)
        if known:
            grades[name] = 2 * joint["label"] + n // 2 % 2
            cells = {"Chart No.": chart, "Sex": joint["sex"], "Age": joint["age"]}
            patients.setdefault(chart, cells)[f"{letter} Grade"] = grades[name]
    rows = [[cells[name] for name in header] for cells in patients.values()]
    write_workbook(folder / "clinic.xlsx", patients=[header, *rows])
    return grades


@pytest.fixture(scope="module")
def example(tmp_path_factory, checkpoints):
    """The clinic's folder, each joint's grade, and what the last command printed."""
    here = folder = tmp_path_factory.mktemp("clinic")
    grades = write_clinic(folder)
    for line in block("sh").splitlines():
        command, answer = shlex.split(line, comments=True), line.partition("# answer ")[2]
        if command[0] == "cd":
            here /= command[1]
            small = tiny_params(checkpoints / "dinov2_with_registers")
            heads = {"logistic": {"slices": "axial", "backbone": "tiny", "pool": "logistic"}}
            params = YAML().load(here / "params.yaml")
            params.update(small | {"heads": heads, "finetunes": {}, "auto": True})
            YAML().dump(params, here / "params.yaml")
            continue
        done = subprocess.run(
            command, cwd=here, env=ENVIRONMENT, input=answer, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
    return folder, grades, done.stdout


def test_one_answer_takes_the_clinics_sheet_to_a_report(example):
    folder, grades, _ = example
    written = YAML().load(folder / "study/params.yaml")["cohort"]
    assert {key: written[key] for key in ("columns", "positive")} == YAML().load(block("yaml"))[
        "cohort"
    ]
    rows = read_rows(folder / "study/data/predictions.csv")
    assert {row["split"] for row in rows} >= {"val", "test"}
    for row in rows:
        name = Path(row["path"]).name
        assert name.startswith(f"{row['patient']}_{row['side'][0].upper()}")
        assert int(row["label"]) == (grades[name] >= 2)
    counts = json.loads((folder / "study/metrics/inputs.json").read_text())
    assert (counts["cases"], counts["positive"]) == (24, sum(g >= 2 for g in grades.values()))
    assert (folder / "study/reports/index.html").is_file()


def test_predict_scores_a_folder_and_takes_each_side_from_its_name(example, tmp_path):
    folder, _, printed = example
    found = re.findall(r"(\d+)_([LR])\S+ +(left|right)", printed)
    assert found == [(c, s[0].upper(), s) for c in ("20412", "20413") for s in ("left", "right")]

    model, scan = folder / "study/models/bundles/auto", min((folder / "new").glob("*_L*"))
    plain = shutil.copy(scan, tmp_path / scan.name.replace("_L", ""))
    (named,), (told,) = tmjoa.predict(model, scan), tmjoa.predict(model, plain, side="left")
    assert named.probability == told.probability
    assert isinstance(tmjoa.predict(model, plain)[0], Refusal)
    refused, scored = tmjoa.predict(model, [scan, min((folder / "new").glob("*_R*"))], side="right")
    assert re.search(r"its name says left.*mirrored", refused.reason)
    assert isinstance(scored, Prediction)


def test_a_side_in_a_whole_heads_name_does_not_halve_it(example, tmp_path):
    row = cbct.write_cohort(tmp_path, patients=1, seed=4, heads=1)[0]
    head = tmp_path / row["path"]
    head = head.rename(head.with_name(head.name.replace("-head", "_R")))
    results = tmjoa.predict(example[0] / "study/models/bundles/auto", head)
    assert [(type(each), each.side) for each in results] == [
        (Prediction, "right"),
        (Prediction, "left"),
    ]


def test_validate_takes_the_same_settings_outside_a_study(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [["MRN", "Rt grade", "Lt grade"], [20412, 3, 0], [20413, 1, 2]]
    sheet = write_workbook(tmp_path / "other.xlsx", patients=rows)
    model, scans = example[0] / "study/models/bundles/auto", example[0] / "new"
    with pytest.raises(UserError, match="--positive") as error:
        tmjoa.validate(model, sheet, scans=scans)
    assert "params.yaml" not in str(error.value)
    result = tmjoa.validate(model, sheet, scans=scans, positive=[2, 3])
    scores = [each.probability for each in tmjoa.predict(model, scans)]  # left, then right
    wins = [scores[ill] > scores[well] for ill in (1, 2) for well in (0, 3)]
    assert result["test"]["auc"] == pytest.approx(sum(wins) / 4)
