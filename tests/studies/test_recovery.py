"""Crashes, damage and random edits all end in the result of a clean build."""

import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from tests.store.test_entries import flip_a_byte
from tests.studies.harness import ENVIRONMENT, Driven, phantom_sheet, read_rows, tiny_params
from tmjoa.features import tokens
from tmjoa.nets.device import device
from tmjoa.stages.runner import run_stage
from tmjoa.study.layout import Study

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="needs signals")]
EPOCHS = 25


@pytest.fixture(scope="module")
def params(checkpoints):
    params = tiny_params(checkpoints / "dinov2")
    params["finetunes"]["tuned"] |= {"epochs": EPOCHS, "patience": EPOCHS}
    return params


@pytest.fixture(scope="module")
def clean(tmp_path_factory, params):
    folder = tmp_path_factory.mktemp("clean")
    study = Driven.create(folder / "study", phantom_sheet(folder / "cohort", 14), params)
    files = sorted(path for path in study.sheet.parent.rglob("*") if path.is_file())
    before = [(path.stat().st_mtime_ns, path.read_bytes()) for path in files]
    study.repro()
    yield study
    assert [(path.stat().st_mtime_ns, path.read_bytes()) for path in files] == before


@pytest.fixture
def study(tmp_path, clean, params):
    return Driven.create(tmp_path / "study", clean.sheet, params)


def result(study):
    bundles = sorted(study.root.glob("models/bundles/*/bundle.json"))
    return study.all_metrics(), study.predictions(), [path.read_text() for path in bundles]


def start(study, *command, **environment):
    return subprocess.Popen(
        command or ["dvc", "repro"],
        cwd=study.root,
        env=ENVIRONMENT | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def test_a_kill_in_every_stage_loses_no_finished_work(study, clean):
    # Each stage, and the stored file that shows it to be midway.
    stages = {"inputs": None, "resample": "box.h5", "split": None, "contact": None}
    stages |= {"slice@axial": "c.0.0.0", "embed@attention": "summary", "train@attention": None}
    stages |= {"finetune@tuned": "state", "evaluate": None, "report": None}
    kept = {}
    for stage, file in stages.items():
        before = study.entries()
        with start(study) as running:
            assert any(f"Running stage '{stage}'" in line for line in running.stdout)
            study.wait_for(file, before, running) if file else time.sleep(0.15)
            os.killpg(running.pid, signal.SIGKILL)
        kept |= {entry: file for entry, file in study.entries().items() if file != "state"}
        if file == "state":
            assert "Resuming tuned after epoch" in study.run("dvc", "repro", stage).stdout
    study.repro()
    assert result(study) == result(clean)
    assert kept.keys() <= study.entries().keys()


def test_failed_writes_and_then_changed_bytes(study, clean, tmp_path):
    study.repro("inputs")  # stores the backbone
    # Past this size every write fails, as on a full disk: the boxes fit and later files do not.
    (tmp_path / "python").write_text(f'#!/bin/bash\nulimit -f 100\nexec "{sys.executable}" "$@"\n')
    (tmp_path / "python").chmod(0o755)
    done = study.run("dvc", "repro", fails=True, PATH=f"{tmp_path}:{ENVIRONMENT['PATH']}")
    assert "File too large" in done.stderr
    boxes = {entry for entry, file in study.entries().items() if file == "box.h5"}
    assert boxes
    study.repro()
    assert result(study) == result(clean)
    assert boxes <= study.entries().keys()

    for pattern in ("features/volumes/*/box.h5", "features/slices/axial/*/c.0.0.0"):
        flip_a_byte(next(study.root.glob(pattern)), -10)  # a link to the store's own file
    before = study.entries()
    study.repro()
    assert study.computed_since(before) == {"boxes": 1, "bags": 1}
    assert result(study) == result(clean)


def test_two_runs_at_once_on_one_store(study, clean, params, tmp_path):
    twin = Driven.create(tmp_path / "twin", clean.sheet, params)
    with start(study) as one, start(twin, DVC_ROOT=str(study.root)) as other:
        outputs = [one.communicate()[0], other.communicate()[0]]
    assert (one.returncode, other.returncode) == (0, 0), outputs
    assert not (twin.root / "features/store").exists()
    assert result(study) == result(twin) == result(clean)


def test_without_disk_for_tokens_the_trunk_runs_at_every_step(study, clean):
    study.set("finetunes.tuned.epochs", 3)
    study.repro("evaluate", TMJOA_TOKEN_GB="0")
    assert "tokens" not in study.computed_since({})
    on_the_fly = [float(row["tuned"]) for row in study.predictions()]
    shutil.rmtree(study.root / "features/store")
    study.repro("--force", "--single-item", "finetune@tuned")
    study.repro("evaluate")
    assert "tokens" in study.computed_since({})
    assert [float(row["tuned"]) for row in study.predictions()] == pytest.approx(
        on_the_fly, abs=0.01
    )


@pytest.mark.parametrize(("disk_bytes_per_s", "stored"), [(0, False), (float("inf"), True)])
def test_tokens_are_stored_only_if_the_disk_is_faster(study, monkeypatch, disk_bytes_per_s, stored):
    study.set("finetunes.tuned.epochs", 1)
    study.repro("split", "slice@axial")
    monkeypatch.setitem(tokens.DISK_BYTES_PER_S, device().type, disk_bytes_per_s)
    run_stage(Study.at(study.root), "finetune@tuned")
    assert study.metrics("finetune/tuned")["best_epoch"] == 1
    assert ("tokens" in study.computed_since({})) == stored


def test_a_queued_experiment_runs_on_the_store(clean):
    clean.commit()
    before = clean.entries()
    clean.run("dvc", "exp", "run", "--queue", "--name", "queued", "-S", "heads.attention.lr=0.05")
    clean.run("dvc", "exp", "run", "--run-all")
    assert "metrics/experiments/attention.json" in clean.json(
        "dvc", "metrics", "diff", "HEAD", "queued"
    )
    assert clean.computed_since(before) == {}


def test_a_cluster_gives_the_local_result_though_a_worker_is_killed(study, clean):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, local = f"tcp://127.0.0.1:{port}", ("--host", "127.0.0.1", "--no-dashboard")
    local += ("--dashboard-address", "127.0.0.1:0")
    commands = [("dask", "scheduler", "--port", str(port), *local)]
    commands += [("dask", "worker", address, "--nthreads", "1", "--no-nanny", *local)] * 2
    with ExitStack() as stack:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        cluster = [
            subprocess.Popen(c, env=ENVIRONMENT, cwd=study.root.parent, **quiet) for c in commands
        ]
        for process in cluster:
            stack.callback(process.wait)
            stack.callback(process.kill)
        with start(study, TMJOA_SCHEDULER=address) as running:
            study.wait_for("summary", {}, running)
            assert [process.poll() for process in cluster] == [None] * 3
            cluster[1].kill()
            output = running.communicate()[0]
        assert running.returncode == 0, output
    assert result(study) == result(clean)
    assert study.repro() == set()


@pytest.mark.parametrize("seed", range(2))
def test_random_edits_end_as_a_build_from_nothing(tmp_path, checkpoints, seed):
    draw, params = random.Random(seed), tiny_params(checkpoints / "dinov2")
    sheet = phantom_sheet(tmp_path / "cohort", 20, seed)
    spare = read_rows(sheet)[32:]
    study = Driven.create(tmp_path / "study", sheet, params)
    study.edit_sheet(lambda rows: rows.__delitem__(slice(32, None)))
    settings = {
        "resample.box_mm": [28, 32],
        "slices.axial.count": [2, 3],
        "slices.axial.planes": [["sagittal"], ["coronal"]],
        "backbones.tiny.image_size": [16, 24],
        "training.rotation_deg": [5, 20],
        "training.views": [1, 3],
        "training.dropout": [0, 0.1],
        "finetunes.tuned.blocks": [1, 3],
        "split.seed": [1, 2],
        "evaluate.threshold": ["f1", "sensitivity"],
    }

    def change_a_setting(_):
        key = draw.choice(sorted(settings))
        study.set(key, draw.choice(settings.pop(key)))

    def flip_a_label(rows):
        row = draw.choice(rows)
        row["label"] = 1 - int(row["label"])

    def replace_a_scan(rows):
        new = spare.pop()
        alike = [r for r in rows if (r["side"], r["path"][-4:]) == (new["side"], new["path"][-4:])]
        shutil.copyfile(sheet.parent / new["path"], sheet.parent / draw.choice(alike)["path"])

    edits = [change_a_setting] * 4 + [
        flip_a_label,
        replace_a_scan,
        lambda rows: rows.append(spare[0]),
        lambda rows: rows.remove(draw.choice(rows)),
        lambda _: shutil.rmtree(study.root / "features/store"),
    ]
    draw.shuffle(edits)
    study.repro("evaluate")
    for round_ in range(3):
        for edit in edits[round_::3]:
            study.edit_sheet(edit)
        study.repro("evaluate")
        fresh = Driven.create(tmp_path / f"fresh{round_}", sheet, params)
        shutil.copy(study.root / "params.yaml", fresh.root)
        shutil.copy(study.root / "split.json", fresh.root)
        fresh.repro("evaluate")
        assert result(study) == result(fresh)
