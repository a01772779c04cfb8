"""The Methods, sentence by sentence, against the files that a real run left behind."""

import json
import re
import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image
from ruamel.yaml import YAML

import tmjoa
from tests.studies.harness import phantom_sheet, read_rows, write_rows
from tmjoa.experiments.results import load_results
from tmjoa.phantom import bone_scan
from tmjoa.report.analysis_methods import methods
from tmjoa.report.study_context import study_context
from tmjoa.stages.plans import all_plans
from tmjoa.stages.runner import run_stage
from tmjoa.study.layout import Study
from tmjoa.study.recipes import FOLDER
from tmjoa.study.settings import load_params

RECIPES = sorted(path.stem for path in FOLDER.glob("*.yaml"))
SPLITS = [
    ("holdout", None),
    ("kfold", None),
    *((name, 0.25) for name in ("holdout", "site", "scanner", "date")),
]


def image_sheet(folder, *, sites):
    random, rows = np.random.default_rng(0), []
    for number in range(60):
        image = random.integers(200, size=(16, 16), dtype=np.uint8)
        image[4:10, 4:10] += np.uint8(40 * (number % 2))
        Image.fromarray(image).save(folder / f"{number}.png")
        row = {"patient": number, "path": f"{number}.png", "label": number % 2}
        row |= {"scanner": "XY"[number // 2 % 2], "date": f"{1960 + number}-01-15"}
        rows.append(row | ({"site": "ABC"[number % 3]} if sites else {}))
    return write_rows(folder / "sheet.csv", rows)


def sheet_for(modality, folder):
    if modality in ("cbct", "volumes"):
        return phantom_sheet(folder, 30)
    if modality == "images":
        return image_sheet(folder, sites=False)
    task = modality.removeprefix("bone-scan-")
    rows = bone_scan.write_cohort(folder, patients=50, seed=0, task=task)
    return write_rows(folder / "sheet.csv", rows)


def shrunk(params, checkpoint):
    """The same experiments, on a tiny backbone and for a few epochs. Some stop early."""
    params.pop("phantom", None)
    params["resample"] = {"box_mm": 32, "spacing_mm": 1, "single_joint": "middle", "size": 16}
    for backbone in params["backbones"].values():
        backbone["image_size"] = 32
        if backbone["checkpoint"] != "vgg16-lite":
            backbone["checkpoint"] = str(checkpoint)
    for index, own in enumerate([*params["heads"].values(), *params["finetunes"].values()]):
        own |= {"epochs": 4, "patience": 10 if index % 2 else 1, "views": 2}
    params["split"]["inner_folds"] = 2
    params["evaluate"] |= {"bootstrap": 100, "permutations": 100}
    return params


def finished(root, recipe, sheet, params, monkeypatch):
    study = Study.at(tmjoa.init(root, recipe, sheet))
    YAML().dump(params, study.params)
    monkeypatch.chdir(root)
    return ran(study)


def ran(study):
    """Run every stage before the report, and return the Methods as one text."""
    settings = load_params(study.params)
    for stage in dict.fromkeys(["inputs", "resample", *(p.stage for p in all_plans(settings))]):
        if stage not in ("contact", "report"):
            run_stage(study, stage)
    results = load_results(study, settings)
    return " ".join(methods(results.analysis, study_context(study, settings, results)).values())


def read(root, name):
    return json.loads((root / name).read_text(encoding="utf-8"))


def span(values):
    return f"{min(values)} to {max(values)}" if min(values) < max(values) else str(min(values))


def check_cohort_and_split(text, root, sheet):
    rows, folds = read_rows(sheet), read(root, "data/folds.json")
    protocol = load_params(root / "params.yaml").split.protocol
    patients, sites = {row["patient"] for row in rows}, {row.get("site") for row in rows} - {None}
    assert re.search(rf"included {len(folds['cases'])} \w+ of {len(patients)} patients", text)
    assert ("label and site" in text) == (len(sites) > 1)
    assert (f"from {len(sites)} site" in text) == bool(sites)

    def size(role):
        counts = [
            len(set(np.array(folds["patients"])[np.array(f) == role])) for f in folds["roles"]
        ]
        return f"{span(counts)} patients"

    tested = {
        "holdout": f"A test set of {size('test')} was held out at random",
        "kfold": f"into {len(folds['roles'])} folds at random, stratified by label, and each "
        f"fold ({size('test')})",
        "site": f"Each of {len(sites)} sites ({size('test')})",
        "scanner": f"Each of 2 scanners ({size('test')})",
        "date": f"cut-off date onwards, of {size('test')}",
    }
    assert [name for name, words in tested.items() if words in text] == [protocol]
    inner = len(set(folds["inner"][0]) - {None})
    developed = {
        True: f"The other {size('val')} were cross-validated in {inner} inner folds",
        False: f"{size('train')} for training and {size('val')} for validation",
    }
    assert [crossed for crossed, words in developed.items() if words in text] == [
        folds["cross_validated"]
    ]
    centres = read(root, "metrics/resample.json")["centres"]
    assert ("found automatically" in text) == ("located" in centres)
    for source, words in {"located": "found automatically", "middle": "middle of the scan"}.items():
        assert (f"{words} in {centres.get(source)} " in text) == (source in centres)


def said_of(text, name):
    """The sentences whose subject includes that model."""
    sentences = re.findall(
        r"(The models?|All \d+) (.+?) ((?:used|was|were|had|ran) .+?)\.(?: |$)", text
    )
    return " ".join(
        predicate
        for start, names, predicate in sentences
        if start[0] == "A" or name in re.split(", | and ", names)
    )


def check_models(text, root):
    params = load_params(root / "params.yaml")
    for name, settings in params.experiments.items():
        said, fits = said_of(text, name), read(root, f"models/runs/{name}/run.json")
        crossed = len({fit["held_out"] for fit in fits}) > 1
        assert ("fitted once" in said) == settings.fitted_once
        (network,) = read(root, f"models/bundles/{name}/bundle.json")["members"]
        assert f"{network['network']['backbone']['checkpoint']} at 32 x 32 pixels" in said
        assert ("frozen backbone" in said) == (network["network"]["tail_blocks"] == 0)
        ran = [len(fit["record"]["learned"]["curve"]) for fit in fits]
        if not any(ran):
            assert "epoch" not in said
            continue
        assert f"ran for {span(ran)} epoch" in said
        assert ("cosine" in said) == ("kept the last weights" in said) == crossed
        if not crossed:
            kept = [int(fit["record"]["learned"]["chosen"]["best_epoch"]) for fit in fits]
            assert said.endswith(f"from epoch {span(kept)}")
        assert ("without improvement" in said) == (min(ran) < 4)
        assert re.findall(r"learning rate of ([\d.e-]+)(?: and|,| [^i]|$)", said) == [
            f"{settings.lr:g}"
        ]
        assert ("weight decay" in said) == ("AdamW" in said) == bool(settings.weight_decay)
    shared = Counter(re.findall(r"batches of \d+|dropout of [\d.]*\d|\S+ at 32 x 32", text))
    assert set(shared.values()) == {1}

    aucs = {p.stem: read(root, p)["val"]["auc"] for p in root.glob("metrics/experiments/*.json")}
    primary, best = read(root, "metrics/evaluate.json")["primary"], max(aucs.values())
    assert f"The primary model, {primary}," in text
    leaders = [name for name, auc in aucs.items() if auc == best]
    chosen = primary != "auto"
    assert ("specified in advance" in text) != chosen
    assert ("had the best validation AUC" in text) == (chosen and leaders == [primary])
    assert ("tied with" in text) == (chosen and len(leaders) > 1)


@pytest.mark.parametrize(("protocol", "val"), SPLITS)
def test_each_split_protocol(protocol, val, tmp_path, checkpoints, monkeypatch):
    sheet = image_sheet(tmp_path, sites=protocol == "site" or (protocol, val) == ("holdout", None))
    params = shrunk(YAML().load(FOLDER / "images.yaml"), checkpoints / "vit")
    on = {"slices": "image", "backbone": "small", "epochs": 4, "views": 1}
    params["heads"] = {"early": on | {"patience": 1}, "late": on | {"lr": 0.01}}
    params |= {"finetunes": {}, "auto": val is None}
    params["split"] = {"protocol": protocol, "folds": 3, "val": val, "inner_folds": 2}
    text = finished(tmp_path / "study", "images", sheet, params, monkeypatch)
    check_cohort_and_split(text, tmp_path / "study", sheet)
    check_models(text, tmp_path / "study")


@pytest.mark.parametrize(
    ("mark", "words"),
    [("test", "held out as the label sheet gave."), ("train", "that the label sheet had not assi")],
)
def test_the_sheets_part_in_the_split_is_told_after_its_column_is_gone(
    mark, words, tmp_path, checkpoints, monkeypatch
):
    sheet = image_sheet(tmp_path, sites=False)
    rows = read_rows(sheet)
    marked = sorted({row["patient"] for row in rows})[::3]
    write_rows(sheet, [row | {"split": mark * (row["patient"] in marked)} for row in rows])
    params = shrunk(YAML().load(FOLDER / "images.yaml"), checkpoints / "vit")
    params |= {"heads": {"grid": params["heads"]["grid"]}, "auto": False}
    assert words in finished(tmp_path / "study", "images", sheet, params, monkeypatch)
    write_rows(sheet, rows)
    assert words in ran(Study.at(tmp_path / "study"))


@pytest.mark.parametrize("sides", [False, True])
def test_a_side_mirrors_a_new_image_only_if_the_study_had_sides(
    sides, tmp_path, checkpoints, monkeypatch
):
    sheet = image_sheet(tmp_path, sites=False)
    write_rows(sheet, [row | {"side": "right" * sides} for row in read_rows(sheet)])
    params = shrunk(YAML().load(FOLDER / "images.yaml"), checkpoints / "vit")
    params |= {"heads": {"grid": params["heads"]["grid"]}, "auto": False}
    params["resample"]["mirror_left"] = True
    finished(tmp_path / "study", "images", sheet, params, monkeypatch)
    image = (tmp_path / "0.png").rename(tmp_path / "knee_left.png")
    model = shutil.copytree("models/bundles/grid", tmp_path / "model")
    (plain,), (left,), (wrong,) = (
        tmjoa.predict(model, shutil.copy(image, tmp_path / "new.png"), side="right"),
        *(tmjoa.predict(model, image, side=side) for side in ("left", "right")),
    )
    assert (left.probability != plain.probability) == sides
    assert "its name says left" in wrong.reason


@pytest.mark.slow
@pytest.mark.parametrize("recipe", RECIPES)
def test_each_recipe(recipe, tmp_path, checkpoints, monkeypatch):
    params = shrunk(YAML().load(FOLDER / f"{recipe}.yaml"), checkpoints / "vit")
    sheet = sheet_for(params["cohort"]["modality"], tmp_path)
    text = finished(tmp_path / "study", recipe, sheet, params, monkeypatch)
    check_cohort_and_split(text, tmp_path / "study", sheet)
    check_models(text, tmp_path / "study")
