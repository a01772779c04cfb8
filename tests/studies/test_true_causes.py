"""What goes wrong around the program is named, with no traceback; `run` asserts the latter."""

import http.server
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from PIL import Image

import tmjoa
from tests.imaging.scan_builders import dicom_slices, toy_scan, write_dicom
from tests.studies.harness import ENVIRONMENT, Driven, logistic_params, run, write_rows
from tmjoa.phantom import bone_scan


@pytest.fixture
def study(tmp_path, checkpoints):
    """Under a path that is not ASCII, and with no section of params.yaml that may be left out."""
    folder, scan, rows = tmp_path / "José" / "바탕 화면", toy_scan(shape=(20, 22, 24), noise=20), []
    for number in range(12):
        voxels = scan.voxels.copy()
        voxels[8:12, 8:12, : number + 4] += 300
        path = write_dicom(folder / f"scan{number}", dicom_slices(replace(scan, voxels=voxels)))
        rows.append({"patient": f"환자{number}", "path": path, "label": number % 2})
    params = logistic_params(checkpoints) | {"cohort": {"modality": "volumes"}}
    for section in ("split", "resample", "evaluate"):
        del params[section]
    return Driven.create(folder / "study", write_rows(folder / "sheet.csv", rows), params)


@pytest.mark.slow
def test_such_a_study_runs_with_its_output_redirected_under_cp1252(study):
    narrow = {"PYTHONIOENCODING": "cp1252", "errors": "replace"}
    assert "evaluate" in study.repro("evaluate", **narrow)
    assert "\\ud658\\uc7900" in study.run("tmjoa", "check", study.sheet, **narrow).stdout
    assert "auto" in study.run("tmjoa", "results", **narrow).stdout


def test_a_site_cache_that_the_user_chose_stays(tmp_path):
    root = tmjoa.init(tmp_path / "study")
    for level in ("--local", "--project"):
        run("dvc", "config", "--local", "--unset", "core.site_cache_dir", cwd=root)
        run("dvc", "config", level, "core.site_cache_dir", tmp_path / "mine", cwd=root)
        tmjoa.init(root)
        assert run("dvc", "config", "core.site_cache_dir", cwd=root).stdout.strip().endswith("mine")


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_says_that_finished_work_is_kept(study):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    # A shell's background jobs ignore Ctrl-C, and their children would too.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        ["dvc", "repro"], cwd=study.root, env=ENVIRONMENT, start_new_session=True, **options
    ) as running:
        assert any(line.startswith("Reading") for line in running.stdout)
        os.killpg(running.pid, signal.SIGINT)
        output = running.communicate()[0]
    assert "Stopped. Finished work is kept." in output
    assert "Traceback" not in output


@pytest.mark.parametrize("module", ["numpy", "torch"])
def test_too_little_memory_is_named(module):
    program = (
        f"import {module}\nfrom tmjoa.errors import without_traceback\n"
        f"with without_traceback(): {module}.ones(10**16)"
    )
    assert "too little memory" in run(sys.executable, "-c", program, fails=True).stderr


class Proxy(http.server.BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_error(407)

    def log_message(self, *_):
        pass


@pytest.mark.parametrize(("scheme", "cause"), [("http", "407"), ("socks5", "SOCKS")])
def test_a_proxy_that_gives_no_weights_is_named(study, tmp_path, scheme, cause):
    study.set("backbones.tiny.checkpoint", "nobody/nothing")
    with http.server.HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{proxy.server_port}"
        settings = {name: None for name in ENVIRONMENT if name.lower().endswith("_proxy")}
        settings |= {"HTTPS_PROXY": f"{scheme}://{address}", "HF_ENDPOINT": f"https://{address}"}
        settings |= {"HF_HUB_OFFLINE": None, "HF_HUB_CACHE": str(tmp_path / "cache")}
        said = study.run("dvc", "repro", fails=True, **settings).stderr
        proxy.shutdown()
    assert cause in said
    assert "hf download nobody/nothing" in said


def test_cached_weights_without_their_grey_scale_are_refused_until_it_is_given(
    study, checkpoints, tmp_path
):
    cached = tmp_path / "cache" / "models--nobody--nothing"
    snapshot = shutil.copytree(checkpoints / "dinov2", cached / "snapshots" / ("0" * 40))
    (snapshot / "preprocessor_config.json").unlink()
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text("0" * 40)
    study.set("backbones.tiny.checkpoint", "nobody/nothing")
    cache = {"HF_HUB_CACHE": str(tmp_path / "cache")}
    assert "give `mean` and `std`" in study.run("dvc", "repro", fails=True, **cache).stderr
    study.set("backbones.tiny.mean", [0.53] * 3)
    study.set("backbones.tiny.std", [0.26] * 3)
    study.repro("inputs", **cache)
    records = [
        json.loads(p.read_text())[1][1] for p in study.root.glob("features/store/entries/*/*")
    ]
    (spec,) = [record["spec"] for record in records if "spec" in record]
    assert (spec["mean"], spec["std"]) == ([0.53] * 3, [0.26] * 3)


def test_two_series_of_one_export_each_give_their_own_scanner(tmp_path):
    scan, rows = toy_scan(shape=(20, 22, 24), noise=20), []
    for number, model in enumerate(("Old", "New"), 1):
        tags = {"SeriesNumber": number, "SeriesInstanceUID": f"1.2.3.{number}"}
        volume = replace(scan, voxels=scan.voxels[::-1] // number)
        slices = dicom_slices(volume, ManufacturerModelName=model, **tags)
        write_dicom(tmp_path / "export" / model, slices)
        rows.append({"patient": "a", "path": "export", "series": number, "label": 1})
    checked = tmjoa.check(write_rows(tmp_path / "sheet.csv", rows), "volumes")
    assert [row.scanner for row in checked.rows] == ["Old", "New"]


@pytest.mark.slow
def test_one_case_without_an_uptake_ratio_is_named_where_that_model_would_be(tmp_path, checkpoints):
    rows = bone_scan.write_cohort(tmp_path, patients=16, seed=0)
    counts = pydicom.dcmread(tmp_path / rows[0]["path"]).pixel_array[0]
    Image.fromarray(np.uint8(255.0 * counts / counts.max())).save(tmp_path / "export.png")
    rows[0] |= {"path": "export.png", "frame": ""}
    params = logistic_params(checkpoints) | {"cohort": {"modality": "bone-scan-head"}}
    study = Driven.create(tmp_path / "study", write_rows(tmp_path / "sheet.csv", rows), params)
    assert "no model uptake-ratio, since row 2 gives no" in study.run("dvc", "repro").stdout
    assert "1 of the 32 cases have none" in (study.root / "reports/index.html").read_text("utf-8")
