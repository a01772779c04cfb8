import pytest
import torch

from tmjoa.errors import UserError
from tmjoa.nets.device import device, idle_card, why_not

choose = device.__wrapped__  # without its memory


@pytest.fixture
def nvidia_driver(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ("TMJOA_DEVICE", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)


def test_a_device_that_is_asked_for_must_exist(monkeypatch):
    monkeypatch.setenv("TMJOA_DEVICE", "gpu")
    with pytest.raises(UserError, match="cpu, cuda or mps"):
        choose()
    monkeypatch.setenv("TMJOA_DEVICE", "cuda")
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    with pytest.raises(UserError, match="asks for cuda, but this build of torch is for CPUs"):
        choose()


def test_a_card_beside_a_cpu_build_is_pointed_out_unless_the_cpu_was_chosen(
    nvidia_driver, monkeypatch
):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    assert "for CPUs alone" in idle_card()
    monkeypatch.setenv("TMJOA_DEVICE", "cpu")
    assert idle_card() is None


def test_a_card_older_than_the_build_is_passed_over(nvidia_driver, monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (7, 0))
    assert choose().type == "cpu"
    assert "capability 7.0, and this build of torch needs 7.5" in idle_card()
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (8, 6))
    assert why_not("cuda") is None
