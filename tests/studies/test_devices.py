"""Every head and kind of backbone on a second device: a simulated one, and any GPU."""

from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
import torch
import transformers
from ruamel.yaml import YAML

import tmjoa
from tests.nets.builders import randomised, save_checkpoint
from tests.nets.simulated_device import DEVICE, Simulated
from tests.studies.harness import Driven, phantom_sheet, tiny_params
from tmjoa.features import backbones
from tmjoa.nets import device
from tmjoa.stages.plans import all_plans
from tmjoa.stages.runner import run_stage
from tmjoa.study.layout import Study
from tmjoa.study.settings import load_params
from tmjoa.training.head import HEADS

GPU = next((kind for kind in ("cuda", "mps") if not device.why_not(kind)), None)


@contextmanager
def computing_on(kind):
    """`kind` may be "simulated". What the process has kept of another device is forgotten."""

    def forget():
        for kept in (device.device, device.has_bfloat16, backbones._load):
            kept.cache_clear()

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMJOA_DEVICE", DEVICE.type if kind == "simulated" else kind)
        if kind == "simulated":
            patch.setattr(device, "why_not", lambda kind: None)
        forget()
        try:
            with Simulated() if kind == "simulated" else nullcontext() as simulated:
                yield simulated
        finally:
            forget()


def every_model(checkpoints, folder):
    config = transformers.DINOv3ViTConfig(
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=4,
        num_attention_heads=2,
        patch_size=8,
    )
    save_checkpoint(randomised(transformers.DINOv3ViTModel(config)), folder / "generic")
    params = tiny_params(checkpoints / "dinov2") | {"auto": True}
    params["slices"]["cube"] = {"planes": ["axial"], "count": 16, "span": 1}
    params["backbones"] |= {
        "int8": params["backbones"]["tiny"] | {"arithmetic": "int8", "image_size": 40},
        "generic": {"checkpoint": str(folder / "generic"), "image_size": 32},
        "lite": {"checkpoint": "vgg16-lite", "image_size": 32},
        "cnn3d": {"checkpoint": "cnn3d", "image_size": 16},
    }
    params["training"]["epochs"] = 1
    params["heads"] = {
        pool: {"slices": "axial", "backbone": "int8", "pool": pool} for pool in HEADS
    }
    params["finetunes"] = {
        name: {"slices": "cube" if name == "cnn3d" else "axial", "backbone": name}
        for name in params["backbones"]
    }
    params["finetunes"]["tiny"] |= {"moves": "slices", "flip": True, "gradient_slices": 2}
    return params


def test_the_simulated_device_refuses_a_stray_tensor():
    with computing_on("simulated"):
        there = torch.ones(2).to(DEVICE)
        assert (there * 2).cpu().numpy().tolist() == [2, 2]
        with pytest.raises(RuntimeError, match="two devices"):
            there + torch.ones(2)
        with pytest.raises(TypeError, match="NumPy"):
            np.asarray(there)
        with pytest.raises(TypeError, match="float64"):
            there.double()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["simulated", *filter(None, [GPU])])
def test_every_model_trains_there_and_its_bundle_scores_the_same_on_the_cpu(
    kind, checkpoints, tmp_path, monkeypatch
):
    params, sheet = every_model(checkpoints, tmp_path), phantom_sheet(tmp_path / "cohort", 12)
    study = Driven(tmjoa.init(tmp_path / "study", "demo", sheet), sheet)
    YAML().dump(params, study.root / "params.yaml")
    monkeypatch.chdir(study.root)
    plans = all_plans(load_params(study.root / "params.yaml"))
    names = [*params["heads"], *params["finetunes"]]

    with computing_on(kind) as simulated:
        for stage in dict.fromkeys(["inputs", "resample", *(plan.stage for plan in plans)]):
            run_stage(Study.at(study.root), stage)
        row = next(row for row in study.predictions() if row["split"] == "test")
        scan, bundles = sheet.parent / row["path"], study.root / "models" / "bundles"
        for name in names:
            tmjoa.predict(bundles / name, scan, side=row["side"], report=tmp_path / name)
    assert not simulated or simulated.operations > 10_000
    assert study.metrics("finetune/lite")["device"].startswith("mps" if simulated else kind)

    with computing_on("cpu"):
        for name in names:
            (joint,) = tmjoa.predict(bundles / name, scan, side=row["side"])
            assert joint.probability == pytest.approx(float(row[name]), abs=0.01), name
