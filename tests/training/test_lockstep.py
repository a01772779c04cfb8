import numpy as np
import pytest
import torch

from tests.training.test_loop import LABELS, bags_with_one_telling_slice, part
from tmjoa.nets.heads import Head, HeadSpec, Network
from tmjoa.training.lockstep import epochs_in_lockstep
from tmjoa.training.loop import Recipe, Trainer

NOISE = np.random.default_rng(0).random(240) < 0.5


def trainer(first, last, labels, pool="attention", hidden=0, precision="float32"):
    torch.manual_seed(0)
    network = Network(Head(HeadSpec(pool, 16, hidden=hidden, dropout=0.2)))
    recipe = Recipe(
        lr=0.01, epochs=12, patience=3, plateau_patience=1, focal_gamma=1, precision=precision
    )
    parts = part(first, last, labels), part(180, 240, labels)
    return Trainer(network, bags_with_one_telling_slice(), *parts, recipe, seed=3)


@pytest.mark.parametrize(("pool", "hidden"), [("attention", 0), ("mean", 6)])
def test_folds_in_lockstep_end_as_each_does_alone(pool, hidden):
    folds = [(0, 100, LABELS), (30, 110, NOISE), (60, 175, LABELS)]
    together, alone = ([trainer(*fold, pool, hidden) for fold in folds] for _ in range(2))
    list(epochs_in_lockstep(together))
    for ours, expected in zip(together, alone, strict=True):
        list(expected.epochs())
        assert ours.curve == [pytest.approx(epoch, abs=1e-4) for epoch in expected.curve]
        torch.testing.assert_close(
            ours.network.state_dict(), expected.network.state_dict(), atol=1e-4, rtol=0
        )
    assert len({len(each.curve) for each in alone}) > 1
    assert len({each.rate_factor for each in alone}) > 1


@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_another_folds_cases_change_no_bit_of_a_fold(precision):
    results = []
    for other in [(0, 20, NOISE), (5, 170, LABELS)]:
        folds = [trainer(*fold, precision=precision) for fold in (other, (0, 100, LABELS))]
        list(epochs_in_lockstep(folds))
        results.append(folds[1])
    assert results[0].curve == results[1].curve
    torch.testing.assert_close(*(each.network.state_dict() for each in results), atol=0, rtol=0)
