"""Ordinary slips give the right result, or a stop that names the way out."""

import gzip
import shutil
import zipfile
from pathlib import Path

import nibabel
import numpy as np
import pytest

import tmjoa
from tests.imaging.scan_builders import dicom_slices, write_dicom
from tests.studies.harness import Driven, logistic_params, phantom_sheet, read_rows, write_rows
from tmjoa.errors import UserError
from tmjoa.imaging.read import read_volume

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("put_back")]


@pytest.fixture(scope="module")
def study(tmp_path_factory, checkpoints):
    """Its cohort grew after the first split, so dealing afresh would test other patients."""
    folder = tmp_path_factory.mktemp("slips")
    sheet = phantom_sheet(folder / "cohort", 18)
    rows = [row | {"patient": row["patient"].replace("P", "0")} for row in read_rows(sheet)]
    study = Driven.create(
        folder / "study", write_rows(sheet, rows[:24]), logistic_params(checkpoints)
    )
    study.repro("split")
    write_rows(sheet, rows)
    study.repro()
    study.commit()
    return study


@pytest.fixture(autouse=True)
def inside(study, put_back, monkeypatch):
    monkeypatch.chdir(study.root)


def scans_tested(study):
    return {Path(row["path"]).name for row in study.tested_rows()}


def score(study, model="auto"):
    row = read_rows(study.sheet)[0]
    (result,) = tmjoa.predict(model, study.sheet.parent / row["path"], side=row["side"])
    return result.probability, result.model_identity


def stops(study, cause):
    for command in (
        tmjoa.results,
        lambda: score(study),
        lambda: score(study, "models/bundles/auto"),
    ):
        with pytest.raises(UserError, match=f"{cause}.*Run `dvc repro`"):
            command()


def test_after_switching_back_nothing_of_the_other_branch_is_used(study):
    figures, first = tmjoa.results(), score(study)
    page = (study.root / "reports/index.html").read_text(encoding="utf-8")
    assert first[1] == figures["auto"]["identity"]
    assert f"auto {first[1][:12]}" in page
    study.run("git", "switch", "-c", "sagittal")
    study.set("slices.axial.planes", ["sagittal"])
    stops(study, "params.yaml has changed")
    unrun = study.run("git", "stash", "create").stdout.strip()
    with pytest.raises(UserError, match="had not been run"):
        tmjoa.compare("HEAD", unrun)
    study.repro()
    assert score(study)[0] != first[0]

    for away, back in (("stash",), ("stash", "pop")), (("switch", "-"), ("switch", "-")):
        if away[0] == "switch":
            study.commit()
        study.run("git", *away)
        assert tmjoa.results() == figures
        with pytest.raises(UserError, match=r"another branch.*dvc repro"):
            score(study)
        with pytest.raises(UserError, match="another run"):
            tmjoa.compare("HEAD")
        study.run("git", *back)
    study.run("git", "switch", "-")
    study.run("dvc", "checkout")
    assert score(study) == first
    assert "belongs to another run" in study.run("tmjoa", "results").stdout
    before = study.entries()
    study.repro()
    assert study.computed_since(before) == {}
    assert f"auto {first[1][:12]}" in (study.root / "reports/index.html").read_text("utf-8")
    assert "The report is reports/index.html" in study.run("tmjoa", "results").stdout


def test_an_applied_experiment_gives_its_own_model_and_disowns_the_report(study):
    first = score(study)
    study.run("dvc", "exp", "run", "--temp", "--name", "fewer", "-S", "slices.axial.count=2")
    assert score(study) == first
    study.run("dvc", "exp", "apply", "fewer")
    assert score(study)[1] == tmjoa.results()["auto"]["identity"] != first[1]
    assert "belongs to another run" in study.run("tmjoa", "results").stdout


def test_edits_and_unfinished_runs_stop_both_commands_and_harmless_edits_do_not(study):
    figures, rows = tmjoa.results(), read_rows(study.sheet)
    with (study.root / "params.yaml").open("a") as file:
        file.write("# a remark\n")
    unlabelled = rows[0] | {"patient": "new", "path": "later.nii", "label": ""}
    write_rows(
        study.sheet, [unlabelled, *(row | {"patient": f"x{row['patient']}"} for row in rows[::-1])]
    )
    assert tmjoa.results() == figures

    write_rows(study.sheet, [rows[0] | {"label": 1 - int(rows[0]["label"])}, *rows[1:]])
    stops(study, "cohort.csv or its scans have changed")
    write_rows(study.sheet, rows)
    for path, cause in [
        (study.sheet.parent / rows[3]["path"], "its scans have changed"),
        (study.root / "metrics/experiments/auto.json", "metrics/ have changed"),
    ]:
        content = path.read_bytes()
        path.write_bytes(content + b"0")
        stops(study, cause)
        path.write_bytes(content)
    assert tmjoa.results() == figures
    (study.root / "metrics/identity.json").unlink()  # as DVC does before the stage `evaluate`
    stops(study, "no results of a finished run")


def test_a_study_whose_scans_are_archived_still_answers(study, capsys):
    figures = tmjoa.results()
    shutil.rmtree(study.sheet.parent / "scans")
    assert tmjoa.results() == figures
    assert "out of reach" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new"), [('"count": 4', '"count": 3'), ('"threshold": 0.', '"threshold": 0.1')]
)
def test_an_edited_bundle_is_refused(study, tmp_path, old, new):
    folder = shutil.copytree(study.root / "models/bundles/auto", tmp_path / "model")
    assert score(study, folder) == score(study)
    text = (folder / "bundle.json").read_text()
    assert old in text
    (folder / "bundle.json").unlink()
    (folder / "bundle.json").write_text(text.replace(old, new))
    with pytest.raises(UserError, match="has been edited"):
        score(study, folder)


def test_a_copied_project_reads_its_own_sheet_and_a_study_moved_alone_the_original(study, tmp_path):
    project = shutil.copytree(study.root.parent, tmp_path / "José" / "바탕 화면")
    copy = Driven(project / "study", project / "cohort" / study.sheet.name)
    copy.edit_sheet(lambda rows: rows.pop())
    said = copy.run("dvc", "repro", "split", PYTHONIOENCODING="utf-8").stdout
    assert f"Reading {copy.sheet}" in said
    assert copy.metrics("inputs")["cases"] == study.metrics("inputs")["cases"] - 1
    assert str(study.root) not in (copy.root / ".dvc/config.local").read_text()
    alone = Driven(shutil.copytree(study.root, tmp_path / "alone"), study.sheet)
    assert f"Reading {study.sheet}" in alone.run("dvc", "repro", "inputs").stdout


def test_a_second_validation_keeps_the_first_and_copies_of_training_scans_are_known(study):
    predicted = study.predictions()
    columns = ("patient", "side", "path", "label")
    outside = [{c: row[c] for c in columns} for row in predicted if row["split"] == "test"]
    sheet = write_rows(study.root.parent / "outside.csv", outside)
    first = tmjoa.validate("auto", sheet)
    page = Path(first["report"]).read_bytes()
    assert first["report"] == str(Path("reports/validation/index.html"))
    assert first["model_identity"][:12].encode() in page
    own = f"{len(outside)} of {len(outside)} cases are not external"
    assert own.encode() in page
    assert own in first["notes"][-1]
    assert tmjoa.validate("logistic", sheet)["report"] != first["report"]
    with pytest.raises(UserError, match="another model or cohort"):
        tmjoa.validate("auto", write_rows(sheet, outside[1:]), "reports/validation")
    assert Path(first["report"]).read_bytes() == page

    trained = next(row for row in predicted if row["split"] == "val")
    copy = reoriented(Path(trained["path"]), sheet.parent)
    outside.append(outside[0] | {"patient": "other", "side": trained["side"], "path": copy})
    with pytest.raises(UserError, match=f"row {len(outside) + 1}: the model was trained"):
        tmjoa.validate("auto", write_rows(sheet, outside))

    model = shutil.copytree(study.root / "models/bundles/auto", study.root.parent / "model")
    study.set("evaluate.sealed", True)
    with pytest.raises(UserError, match="test set, which is sealed"):
        tmjoa.validate(model, write_rows(sheet, outside[:-1]))
    study.set("cohort.positive", [2, 3])
    with pytest.raises(UserError, match=r"counts the labels 2.*3 as positive.*--positive 1"):
        tmjoa.validate(model, sheet)


def reoriented(path, folder):
    volume = read_volume(path)
    image = nibabel.Nifti1Image(
        volume.voxels.T.astype("f4"), np.diag([-1, -1, 1, 1]) @ volume.affine
    )
    image.as_reoriented(np.array([[2, -1], [0, 1], [1, -1]])).to_filename(folder / "turned.nii.gz")
    return folder / "turned.nii.gz"


def gzipped(path, folder):
    (folder / "packed.nii.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
    return folder / "packed.nii.gz"


def zipped_dicom(path, folder):
    with zipfile.ZipFile(folder / "export.zip", "w") as archive:
        for file in write_dicom(folder / "series", dicom_slices(read_volume(path))).iterdir():
            archive.write(file, file.name)
    return folder / "export.zip"


@pytest.mark.parametrize("convert", [gzipped, reoriented, zipped_dicom])
def test_a_converted_copy_is_neither_another_patient_nor_the_other_joint(study, tmp_path, convert):
    rows = read_rows(study.sheet)
    index = next(i for i, row in enumerate(rows) if row["path"].endswith(".nii") and i % 2 == 0)
    copy = convert(study.sheet.parent / rows[index]["path"], tmp_path)

    def problems(changed):
        checked = tmjoa.check(write_rows(study.sheet, changed))
        return " ".join(problem.message for problem in checked.problems if problem.fatal)

    stranger = rows[index] | {"patient": "stranger", "path": copy, "split": "test"}
    assert f"the very voxels of row {index + 2}, which is another" in problems([*rows, stranger])
    rows[index + 1] |= {"path": copy, "mirrored": "yes"}  # so that the anatomy fits its side
    assert "both left and right" in problems(rows)


def test_no_slip_changes_the_test_set(study, tmp_path):
    expected = scans_tested(study)
    assert not any(
        row["patient"] in (study.root / "split.json").read_text().split('"')
        for row in read_rows(study.sheet)
    )
    study.set("split.val", 0.25)
    study.edit_sheet(lambda rows: [row.update(patient=int(row["patient"]) + 100) for row in rows])
    study.run("git", "clean", "-fdx")
    study.run("tmjoa", "init", ".", "--cohort", study.sheet)
    study.repro("split")
    assert scans_tested(study) == expected

    study.run("git", "clone", ".", tmp_path / "clone")
    clone = Driven(tmjoa.init(tmp_path / "clone", cohort=study.sheet), study.sheet)
    (clone.root / "split.json").unlink()
    clone.repro("split")
    assert scans_tested(clone) == expected
    (clone.root / "split.json").write_text('{"deals": {}}')
    shutil.rmtree(clone.root / "data/splits")
    clone.repro("split")
    assert scans_tested(clone) != expected


def test_a_damaged_split_and_ids_that_join_both_sides_stop_the_run(study):
    saved, tested = (study.root / "split.json").read_bytes(), scans_tested(study)
    (study.root / "split.json").write_bytes(saved[: len(saved) // 2])
    assert "git checkout HEAD -- split.json" in study.run("dvc", "repro", fails=True).stderr
    study.run("git", "checkout", "HEAD", "--", "split.json")
    rows = read_rows(study.sheet)
    owner = {Path(row["path"]).name in tested: row["patient"] for row in rows}
    merged = [
        row | {"patient": owner[False], "visit": "2"} if row["patient"] == owner[True] else row
        for row in rows
    ]
    write_rows(study.sheet, merged)
    assert "both the test set and" in study.run("dvc", "repro", fails=True).stderr


def test_a_moved_centre_keeps_the_test_sets_name_and_a_rename_leaves_nothing_behind(study):
    name, tested = study.metrics("evaluate")["test_set"], scans_tested(study)
    rows = read_rows(study.sheet)
    row = next(row for row in rows if Path(row["path"]).name in tested)
    middle = read_volume(study.sheet.parent / row["path"]).bounds_lps.mean(0)
    row |= dict(zip("xyz", middle + 1, strict=True))
    write_rows(study.sheet, rows)
    study.set("heads", {"renamed": {"slices": "axial", "backbone": "tiny", "pool": "logistic"}})
    before = study.entries()
    study.repro("evaluate")
    assert study.computed_since(before)["boxes"] == 1
    assert study.metrics("evaluate")["test_set"] == name
    outputs = [study.root / folder for folder in ("metrics", "models", "features")]
    assert [path for folder in outputs for path in folder.rglob("*logistic*")] == []
