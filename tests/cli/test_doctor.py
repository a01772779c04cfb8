import shutil

import pytest
import torch
from ruamel.yaml import YAML

import tmjoa
from tests.studies.harness import run, tiny_params


@pytest.fixture
def study(tmp_path, checkpoints):
    root = tmjoa.init(tmp_path / "study")
    shutil.copytree(checkpoints / "dinov2", root / "weights")
    YAML().dump(tiny_params("weights"), root / "params.yaml")
    return root


def test_a_sound_machine_passes_every_check(study):
    lines = run("tmjoa", "doctor", cwd=study).stdout.splitlines()
    subjects = [line.partition(":")[0].split() for line in lines]
    assert subjects == [["ok", each] for each in ("device", "weights", "disk", "git", "DVC")]


def test_each_fault_is_named_with_its_remedy(study):
    (study / "weights" / "model.safetensors").write_bytes(b"cut short")
    program = shutil.which("tmjoa")
    said = run(program, "doctor", cwd=study, fails=True, PATH="", TMJOA_DEVICE="tpu").stdout
    assert "FIX  device: TMJOA_DEVICE is 'tpu'" in said
    assert "FIX  weights: " in said
    assert "FIX  git: It is not installed" in said
    assert "Activate that environment" in said


def test_a_wrong_gradient_is_caught(study, monkeypatch):
    right = torch.nn.functional.batch_norm

    def wrong_in_float32(*arguments, **options):
        normed = right(*arguments, **options)
        return normed if normed.dtype == torch.float64 else 1.1 * normed - 0.1 * normed.detach()

    monkeypatch.setattr(torch.nn.functional, "batch_norm", wrong_in_float32)
    monkeypatch.chdir(study)
    device = tmjoa.doctor()[0]
    assert not device.works
    assert "gives wrong results" in device.text
