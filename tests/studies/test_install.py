"""The README's commands, from the checkout and from packages installed elsewhere."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.conftest import REPOSITORY
from tests.studies.harness import Driven, phantom_sheet, read_rows, run
from tmjoa.phantom.cbct import write_cohort

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="needs bash")]

# Stops any use of the network, and leaves a trace in case the caller swallows the error.
NO_NETWORK = """
import os, socket, sys

def refuse(event, arguments):
    remote = event == "socket.connect" and arguments[0].family != socket.AF_UNIX
    if remote or event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        open(os.path.join(os.path.dirname(__file__), "network-was-used"), "w").close()
        raise OSError("no network")

sys.addaudithook(refuse)
"""


def cut_down(root):
    study = Driven(root, root / "data/phantom/cohort.csv")
    study.set("phantom", {"patients": 12, "heads": 1})
    study.set("backbones.small.image_size", 28)
    study.set("finetunes.finetune.epochs", 1)
    return study


def lend_torch(environment):
    """Torch and its CUDA libraries take gigabytes and minutes, so the installed ones are linked."""
    (packages,) = environment.glob("lib/*/site-packages")
    for path in Path(sysconfig.get_path("platlib")).iterdir():
        if path.name.startswith(("torch", "functorch", "triton", "nvidia", "cuda")):
            (packages / path.name).symlink_to(path)


def test_a_wheel_built_from_git_runs_the_demo_and_then_needs_no_network(tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "env")
    lend_torch(tmp_path / "env")
    programs = tmp_path / "env" / "bin"
    clean = {"PATH": f"{programs}{os.pathsep}{os.defpath}", "PYTHONPATH": None}
    clean["HF_HUB_OFFLINE"] = None
    source = f"git+{REPOSITORY.as_uri()}"
    run(programs / "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, source, **clean)
    (package,) = tmp_path.glob("*.whl")
    pins = REPOSITORY / "constraints.txt"
    run(programs / "pip", "install", "--no-compile", "--constraint", pins, package, **clean)
    run("tmjoa", "init", "demo", cwd=tmp_path, **clean)
    study = cut_down(tmp_path / "demo")
    study.repro("inputs", **clean)  # fetches the weights

    (guard := tmp_path / "guard").mkdir()
    (guard / "sitecustomize.py").write_text(NO_NETWORK)
    clean["PYTHONPATH"] = str(guard)
    study.repro(**clean)
    assert study.metrics("embed/attention")["checkpoint"] == "facebook/dinov2-small"
    assert study.metrics("resample")["centres"] == {"located": 2, "middle": 22}
    scan = study.sheet.parent / read_rows(study.sheet)[0]["path"]
    assert "left" in study.run("tmjoa", "predict", "auto", scan, "--report", **clean).stdout
    assert not (guard / "network-was-used").exists()
    lookup = "import socket; socket.getaddrinfo('127.0.0.1', 80)"
    subprocess.run([programs / "python", "-c", lookup], env={"PYTHONPATH": guard}, check=False)
    assert (guard / "network-was-used").exists()


def test_the_readmes_commands_for_your_own_scans_run(tmp_path, checkpoints):
    readme = (REPOSITORY / "README.md").read_text(encoding="utf-8")
    commands = re.search(r"## Your own scans.*?```sh\n(.*?)```", readme, re.DOTALL)[1]
    sheet = phantom_sheet(tmp_path, 14).rename(tmp_path / "labels.csv")
    (tmp_path / "head").mkdir()
    head = write_cohort(tmp_path / "head", patients=1, seed=4, heads=1)[0]["path"]
    scan = tmp_path / "head" / head
    commands = commands.replace("../new-scan.zip", str(scan))
    tiny = f"s|facebook/dinov2-small, image_size: 112|{checkpoints / 'dinov2'}, image_size: 32|"
    commands = commands.replace("dvc repro", f"sed -i.old '{tiny}' params.yaml; dvc repro", 1)
    output = run("bash", "-e", "-c", commands, cwd=sheet.parent).stdout
    assert re.search(r"right +0\.\d+.*\n.*left +0\.\d+", output)
    assert (tmp_path / "study/reports/index.html").is_file()
