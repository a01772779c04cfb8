import numpy as np
import pytest
import torch

from tmjoa.nets.head_spec import HeadSpec
from tmjoa.nets.network import Network
from tmjoa.stats.roc import auc
from tmjoa.training import detectors, ridge
from tmjoa.training.bags import StoredBags
from tmjoa.training.head import HEADS, FitInput
from tmjoa.training.loop import predict_logits
from tmjoa.training.records import Labelled

POOLS = ["detectors", "codebook", "grid"]
SHAPE = (2, 4, 6, 48)  # slices, rows, columns, and three depths of 16 values
TRAIN, TEST = list(range(60)), list(range(60, 160))
LABELS = np.arange(160) % 2


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(ridge, "SAMPLED_PATCHES", 2000)


def cohort(anywhere):
    """Bags of six kinds of tissue. In a positive bag, one patch has a lesion."""
    rng = np.random.default_rng(0)
    tissues, lesion = rng.normal(size=(6, SHAPE[-1])), rng.normal(size=SHAPE[-1])
    tokens = tissues + rng.normal(0, 0.3, (len(LABELS), *SHAPE))
    places = [tuple(rng.integers(SHAPE[:3])) if anywhere else (1, 2, 3) for _ in LABELS]
    for bag, label, place in zip(tokens, LABELS, places, strict=True):
        bag[place] += label * lesion
    return np.rint(20 * tokens).clip(-127, 127).astype(np.int8), places


def bags_of(tokens):
    return StoredBags(lambda case, view, positions: tokens[case][positions], 1, SHAPE[0])


def fitted(pool, tokens, labels=LABELS, train=TRAIN):
    torch.manual_seed(0)
    head, part = HEADS[pool], Labelled(train, labels[train].tolist(), [case // 2 for case in train])
    network = Network(head.classifier(HeadSpec(pool, SHAPE[-1])))
    head.fit(network, FitInput(bags_of(tokens), part, Labelled([], []), None, 0, False, None))
    return network.requires_grad_(False)


def held_out_auc(network, tokens, labels=LABELS):
    return auc(labels[TEST], predict_logits(network, bags_of(tokens), TEST).numpy())


@pytest.mark.parametrize(
    ("pool", "anywhere"), [("detectors", True), ("codebook", True), ("grid", False)]
)
def test_it_finds_the_lesion_and_its_map_points_there(pool, anywhere):
    tokens, places = cohort(anywhere)
    network = fitted(pool, tokens)
    assert held_out_auc(network, tokens) > 0.95
    ill = [case for case in TEST if LABELS[case]]
    maps = [network.head.contributions(torch.tensor(tokens[case]).float()) for case in ill]
    hottest = [np.unravel_index(int(each.argmax()), SHAPE[:3]) for each in maps]
    assert np.mean([hot == places[case] for hot, case in zip(hottest, ill, strict=True)]) > 0.9


@pytest.mark.parametrize("pool", POOLS)
def test_the_map_adds_up_to_the_logit(pool):
    tokens, _ = cohort(anywhere=False)
    network, bag = fitted(pool, tokens), torch.tensor(tokens[-1]).float()
    total = network.head.contributions(bag).sum() + network.head.output.bias
    assert float(total) == pytest.approx(float(network(bag[None])), abs=1e-3)


@pytest.mark.parametrize("pool", POOLS)
def test_shuffled_labels_give_chance(pool):
    tokens, _ = cohort(anywhere=False)
    labels = np.random.default_rng(1).permutation(LABELS)
    assert held_out_auc(fitted(pool, tokens, labels), tokens, labels) == pytest.approx(
        0.5, abs=0.15
    )


@pytest.mark.parametrize("pool", POOLS)
def test_no_weight_depends_on_a_case_that_does_not_train(pool):
    tokens, _ = cohort(anywhere=True)
    other = tokens.copy()
    other[TEST] = 0
    first, second = (fitted(pool, each).state_dict() for each in (tokens, other))
    assert all(first[name].equal(second[name]) for name in first)


@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize("blank", [False, True])
def test_one_patient_or_blank_images_still_give_numbers(pool, blank):
    tokens = cohort(anywhere=True)[0] * (not blank)
    network = fitted(pool, tokens, train=[0, 1])
    assert predict_logits(network, bags_of(tokens), TEST[:4]).isfinite().all()


def test_detectors_learn_from_a_draw_of_a_cohort_too_large_to_hold(monkeypatch):
    monkeypatch.setattr(detectors, "MOST_PATCHES", 20 * np.prod(SHAPE[:3]))
    tokens, _ = cohort(anywhere=True)
    rare = [case for case in TRAIN if case < 10 or not LABELS[case]]
    assert held_out_auc(fitted("detectors", tokens, train=rare), tokens) > 0.95
