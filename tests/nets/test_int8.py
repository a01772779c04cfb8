import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.nets.builders import open_folder
from tmjoa.errors import UserError
from tmjoa.nets.device import why_not
from tmjoa.nets.frozen import as_images, frozen_features
from tmjoa.nets.int8 import Int8Linear

BAG = np.random.default_rng(0).integers(256, size=(6, 40, 40), dtype=np.uint8)
FEATURES = ("vector", "summary", "patches")


def features(folder, arithmetic, bag=BAG):
    backbone = open_folder(folder)
    backbone.spec = replace(backbone.spec, arithmetic=arithmetic)
    found = frozen_features(backbone, as_images(bag), 0, features=FEATURES)
    return {name: values.cpu().float() for name, values in found.items()}


def test_a_linear_layer_errs_by_less_than_its_rounding_allows_even_beside_an_outlier():
    torch.manual_seed(0)
    layer, tokens = torch.nn.Linear(64, 32).requires_grad_(False), torch.randn(10, 64)
    tokens[0] *= 1000
    errors = (Int8Linear(layer)(tokens) - layer(tokens)).norm(dim=1) / layer(tokens).norm(dim=1)
    assert 0 < errors.min() <= errors.max() < 0.02


@pytest.mark.parametrize("kind", ["vit", "dinov2", "dinov2_with_registers"])
def test_features_are_near_those_of_float32_and_no_other_image_changes_them(checkpoints, kind):
    exact, rounded = (features(checkpoints / kind, each) for each in ("float32", "int8"))
    alone = features(checkpoints / kind, "int8", BAG[2:3])
    for name in FEATURES:
        assert 0 < (rounded[name] - exact[name]).norm() < 0.05 * exact[name].norm()
        assert torch.equal(alone[name][0], rounded[name][2])


def test_an_augmented_views_tokens_are_rounded_otherwise_and_no_worse(checkpoints):
    backbone, images = open_folder(checkpoints / "dinov2"), as_images(BAG)
    exact = frozen_features(backbone, images, 1)["tokens"].float()
    backbone.spec = replace(backbone.spec, arithmetic="int8")
    scored, augmented = (
        frozen_features(backbone, images, 1, precision)["tokens"].float()
        for precision in ("float32", "auto")
    )
    assert not torch.equal(scored, augmented)
    assert 0 < (augmented - exact).norm() < 1.1 * (scored - exact).norm()


def test_threads_that_start_together_share_one_twin(checkpoints):
    backbone = open_folder(checkpoints / "dinov2")
    backbone.spec = replace(backbone.spec, arithmetic="int8")
    with ThreadPoolExecutor(8) as pool:
        twins = list(pool.map(lambda _: backbone.frozen(), range(8)))
    assert len(set(map(id, twins))) == 1


ELSEWHERE = [
    {"ATEN_CPU_CAPABILITY": "default", "ONEDNN_MAX_CPU_ISA": "AVX2", "TMJOA_DEVICE": "cpu"}
]
ELSEWHERE += [{"TMJOA_DEVICE": kind} for kind in ("cuda", "mps") if not why_not(kind)]


@pytest.mark.parametrize("environment", ELSEWHERE, ids=lambda each: each["TMJOA_DEVICE"])
def test_other_instructions_and_devices_give_the_same_tokens(checkpoints, tmp_path, environment):
    script = (
        "import sys, torch; from tests.nets.test_int8 import features; "
        "torch.save(features(sys.argv[1], 'int8'), sys.argv[2])"
    )
    arguments = [checkpoints / "dinov2", tmp_path / "saved"]
    subprocess.run(
        [sys.executable, "-c", script, *arguments], env=os.environ | environment, check=True
    )
    there, here = torch.load(tmp_path / "saved"), features(checkpoints / "dinov2", "int8")
    assert torch.equal(there["patches"], here["patches"])
    torch.testing.assert_close(there["summary"], here["summary"], atol=0.005, rtol=0)


def test_tokens_that_float16_cannot_hold_are_refused(checkpoints):
    backbone = open_folder(checkpoints / "dinov2")
    backbone.offsets += 1e5
    with pytest.raises(UserError, match="float16 cannot hold"):
        frozen_features(backbone, as_images(BAG), 2)
