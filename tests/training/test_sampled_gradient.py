from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.nets.builders import open_folder
from tests.training.test_loop import LABELS, finetuner, part
from tmjoa.errors import UserError
from tmjoa.nets.head_spec import HeadSpec
from tmjoa.nets.network import Network
from tmjoa.params import SharedSettings
from tmjoa.training.bags import StoredBags
from tmjoa.training.head import HEADS
from tmjoa.training.loop import Trainer
from tmjoa.training.sampled_gradient import draw_weights


def many_draws(sizes, count):
    return draw_weights(torch.tensor([sizes] * 20_000), count, torch.Generator().manual_seed(0))


@pytest.mark.parametrize("sizes", [[1.0, 2, 3, 4, 5, 6], [90.0, 1, 2, 3, 2, 2], [0.0] * 6])
def test_few_slices_are_drawn_and_each_weighs_one_on_average(sizes):
    weights = many_draws(sizes, 3)
    assert (weights > 0).sum(1).max() <= 3
    assert weights.mean(0).tolist() == pytest.approx([1] * 6, abs=0.1)


def test_a_slice_with_nearly_all_of_the_gradient_is_always_drawn():
    weights = many_draws([1e-4, 1, 1e-4, 0], 2)
    assert (weights[:, 1] == 1).all()
    assert not weights[:, 3].any()


def after_a_step(gradient_slices, seed, views=1):
    trainer = finetuner(dropout=0, views=views, precision="float32")
    settings = trainer.tail_settings.model_copy(update={"gradient_slices": gradient_slices})
    trainer = replace(trainer, tail_settings=settings)
    generator = torch.Generator().manual_seed(seed)
    loss = trainer.step(list(range(8)), torch.tensor(LABELS[:8]).float(), generator)
    head, tail = (
        torch.cat([each.grad.flatten() for each in layers.parameters()])
        for layers in (trainer.network.head, trainer.network.tail)
    )
    return loss, head, tail, generator.get_state()


def test_the_tails_gradient_is_exact_on_average():
    exact = after_a_step(None, 0)[2]
    sampled = torch.stack([after_a_step(2, seed)[2] for seed in range(50)])
    assert (sampled[0] - exact).norm() > 0.25 * exact.norm()
    assert (sampled.mean(0) - exact).norm() < 0.25 * (sampled - exact).norm(dim=1).mean()


def test_the_loss_the_heads_gradient_and_the_views_stay_exact():
    (*exact, _, exact_state), (*sampled, _, state) = (after_a_step(n, 0, 3) for n in (None, 2))
    torch.testing.assert_close(sampled, exact)
    assert state.equal(exact_state)


def test_a_bag_with_no_more_slices_than_that_has_the_exact_gradient():
    assert after_a_step(4, 0)[2].equal(after_a_step(None, 0)[2])


@pytest.mark.parametrize("checkpoint", ["vgg16-lite", "cnn3d"])
def test_a_network_that_mixes_its_slices_is_refused(checkpoint):
    tail, pixels = open_folder(checkpoint).trainable_tail(1), np.zeros((4, 3, 32, 32), np.float16)
    bags = StoredBags(lambda case, view, positions: pixels[positions], 1, 4)
    network = Network(HEADS["mean"].classifier(HeadSpec("mean", 128)), tail)
    settings = SharedSettings(gradient_slices=2)
    with pytest.raises(UserError, match="Remove `gradient_slices`"):
        Trainer(network, bags, part(0, 20), part(20, 30), settings, 0, settings)
