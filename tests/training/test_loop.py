import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.nets.builders import open_folder, tiny_model
from tmjoa.nets.backbones.vit import from_transformers
from tmjoa.nets.checkpoints import IMAGENET
from tmjoa.nets.classifiers import AttentionClassifier
from tmjoa.nets.head_spec import HeadSpec
from tmjoa.nets.network import Network
from tmjoa.params import SharedSettings, TrainingSettings
from tmjoa.stats.roc import auc
from tmjoa.training import loop
from tmjoa.training.bags import HeldBags, StoredBags
from tmjoa.training.head import HEADS
from tmjoa.training.loop import Trainer, losses, predict_logits
from tmjoa.training.records import Epoch, Labelled

LABELS = np.arange(240) % 3 == 0


def part(first, last, labels=LABELS):
    return Labelled(list(range(first, last)), labels[first:last].astype(int).tolist())


def bags_with_one_telling_slice():
    vectors = torch.randn(240, 1, 12, 16, generator=torch.Generator().manual_seed(0))
    vectors[..., 2:] *= 0.1
    vectors[:, 0, 5, 0] = 6  # marks the slice
    vectors[:, 0, 5, 1] = torch.tensor(LABELS) * 4 - 2
    return HeldBags(vectors)


def head_trainer(pool="attention", labels=LABELS, **settings):
    torch.manual_seed(0)
    network = Network(HEADS[pool].classifier(HeadSpec(pool, 16, dropout=0.1)))
    parts = part(0, 100, labels), part(100, 150, labels)
    exact = TrainingSettings(**{"precision": "float32", "label_smoothing": 0} | settings)
    return Trainer(network, bags_with_one_telling_slice(), *parts, exact, seed=0)


def held_out_auc(trainer):
    list(trainer.epochs())
    return auc(LABELS[150:], predict_logits(trainer.network, trainer.bags, range(150, 240)))


def test_attention_finds_the_slice_that_the_mean_dilutes():
    attention = head_trainer(lr=0.01, patience=30)
    assert held_out_auc(attention) > 0.93
    assert held_out_auc(head_trainer("mean", lr=0.01, patience=30)) < 0.87
    positives = attention.bags.plain(range(150, 240, 3))
    assert attention.network.head.slice_weights(positives).mean(0).argmax() == 5


def test_it_stops_early_and_keeps_the_best_epoch():
    noise = np.random.default_rng(0).random(240) < 0.5
    trainer = head_trainer(labels=noise, lr=0.02, patience=4, epochs=200)
    aucs = [epoch.val_auc for epoch in trainer.epochs()]
    assert len(aucs) == np.argmax(aucs) + 1 + 4
    kept = predict_logits(trainer.network, trainer.bags, trainer.val.cases)
    assert auc(trainer.val.labels, kept) == max(aucs) > aucs[-1]


def test_under_cross_validation_the_held_out_labels_change_no_weight():
    trainers = []
    for labels in (LABELS, np.r_[LABELS[:100], np.zeros(140, bool)]):
        trainer = head_trainer(labels=labels, lr=0.02, patience=1, plateau_patience=1, epochs=6)
        trainers.append(replace(trainer, val_may_choose=False))
        assert len(list(trainers[-1].epochs())) == 6
    first, second = (trainer.network.state_dict() for trainer in trainers)
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    assert trainers[0].rate_share == 0


def test_the_rate_falls_on_a_plateau():
    noise = np.random.default_rng(0).random(240) < 0.5
    trainer = head_trainer(labels=noise, lr=0.02, plateau_patience=1, plateau_factor=0.4, epochs=8)
    rate = torch.optim.SGD([torch.zeros(1)], lr=1)
    expected = torch.optim.lr_scheduler.ReduceLROnPlateau(rate, factor=0.4, patience=1)
    for epoch in trainer.epochs():
        expected.step(epoch.val_loss)
        assert trainer.rate_share == pytest.approx(rate.param_groups[0]["lr"])
    assert trainer.rate_share < 0.2


def test_a_step_is_adamw_on_the_weighted_smoothed_loss():
    trainer = head_trainer(lr=0.01, weight_decay=0.1, label_smoothing=0.1)
    reference = head_trainer().network.eval()
    optimizer = torch.optim.AdamW(reference.parameters(), 0.005, weight_decay=0.1)
    trainer.network.eval()
    trainer.curve = [Epoch(n, 1, 1, 0.5) for n in range(1, 8)]  # a plateau, which halves the rate
    cases, labels = list(range(8)), torch.tensor(LABELS[:8]).float()
    for _ in range(3):
        trainer.step(cases, labels, torch.Generator())
        optimizer.zero_grad()
        p, target = reference(trainer.bags.plain(cases)).sigmoid(), 0.05 + 0.9 * labels
        each = -(target * p.log() + (1 - target) * (1 - p).log())
        (torch.where(labels == 1, 66 / 34, 1) * each).mean().backward()
        optimizer.step()
    torch.testing.assert_close(trainer.network.state_dict(), reference.state_dict())


def test_focal_loss_has_the_values_worked_out_by_hand():
    # With p the probability of the true class, the loss is -weight * (1 - p)^gamma * ln p.
    logits = torch.tensor([math.log(9), math.log(9), 0.0, -math.log(3)])  # 0.9, 0.9, 0.5, 0.25
    labels = torch.tensor([1.0, 0, 1, 0])
    expected = [3 * 0.01 * 0.105361, 0.81 * 2.302585, 3 * 0.25 * 0.693147, 0.0625 * 0.287682]
    assert losses(logits, labels, 3, 0, 2).tolist() == pytest.approx(expected, rel=1e-4)
    trainer = head_trainer(focal_gamma=2)
    trainer.network.eval()
    cases, labels = list(range(8)), torch.tensor(LABELS[:8]).float()
    p = trainer.network(trainer.bags.plain(cases)).sigmoid().detach()
    by_hand = torch.where(labels == 1, -66 / 34 * (1 - p) ** 2 * p.log(), -(p**2) * (1 - p).log())
    assert float(trainer.step(cases, labels, torch.Generator())) == pytest.approx(
        float(by_hand.sum()), rel=1e-4
    )


def finetuner(dropout=0.3, views=3, precision="auto"):
    backbone = from_transformers(tiny_model("dinov2"), (32, 32), *IMAGENET)
    tokens = np.random.default_rng(0).normal(size=(30, views, 4, 17, 32)).astype(np.float16)
    bags = StoredBags(lambda case, view, positions: tokens[case, view, positions], views, 4)
    network = Network(
        AttentionClassifier(HeadSpec("attention", 32, dropout=dropout)), backbone.trainable_tail(2)
    )
    settings = SharedSettings(
        epochs=5, plateau_patience=1, lr=0.01, backbone_lr=0.001, precision=precision
    )
    return Trainer(network, bags, part(0, 20), part(20, 30), settings, 1, settings)


def test_a_resumed_run_ends_as_an_unbroken_one():
    unbroken, broken, resumed = finetuner(), finetuner(), finetuner()
    list(unbroken.epochs())
    for epoch in broken.epochs():
        if epoch.epoch == 3:
            break
    resumed.resume(broken.snapshot(), broken.curve)
    assert len(list(resumed.epochs())) == 2
    assert resumed.curve == unbroken.curve
    torch.testing.assert_close(
        resumed.network.state_dict(), unbroken.network.state_dict(), atol=0, rtol=0
    )


def test_accumulating_small_passes_gives_the_gradient_of_the_whole_batch(monkeypatch):
    whole = finetuner(dropout=0, views=1, precision="float32")
    monkeypatch.setitem(loop.VALUES_AT_ONCE, loop.device().type, 3 * 4 * 17 * 32)
    pieces = finetuner(dropout=0, views=1, precision="float32")
    assert pieces.at_once == 3 < 8 <= whole.at_once
    for trainer in (whole, pieces):
        trainer.step(list(range(8)), torch.tensor(LABELS[:8]).float(), torch.Generator())
    for a, b in zip(whole.network.parameters(), pieces.network.parameters(), strict=True):
        torch.testing.assert_close(a.grad, b.grad, atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize("values_at_once", [1, 10**9])
def test_a_batch_norm_sees_as_many_images_on_any_machine(monkeypatch, values_at_once):
    monkeypatch.setitem(loop.VALUES_AT_ONCE, loop.device().type, values_at_once)
    tail, seen = open_folder("vgg16-lite").trainable_tail(1), []
    tail.blocks[0][2].register_forward_pre_hook(lambda _, given: seen.append(len(given[0])))
    pixels = np.zeros((1, 3, 32, 32), np.float16)
    bags = StoredBags(lambda case, view, positions: pixels[positions], 1, 1)
    network = Network(HEADS["mean"].classifier(HeadSpec("mean", 128)), tail)
    settings = SharedSettings(norm_batch=6, precision="float32")
    trainer = Trainer(network, bags, part(0, 20), part(20, 30), settings, 0, settings)
    trainer.step(list(range(18)), torch.ones(18), torch.Generator())
    assert seen == [6, 6, 6]


@pytest.mark.parametrize(("mix", "views_in_a_bag"), [(False, 1), (True, 4)])
def test_stored_and_held_bags_draw_one_view_per_bag_or_per_slice(mix, views_in_a_bag):
    # Each value spells out its case, view and slice.
    coded = np.einsum("i...,i->...", np.indices((5, 4, 50, 1))[:3], [1000, 100, 1]).astype("f4")
    stored = StoredBags(lambda case, view, positions: coded[case, view, positions], 4, 50, mix)
    for bags in (stored, HeldBags(torch.tensor(coded), mix)):
        batch = bags.augmented([3, 1], torch.Generator().manual_seed(0))[..., 0].long()
        assert (batch // 1000).tolist() == [[3] * 50, [1] * 50]
        assert (batch % 100).tolist() == [list(range(50))] * 2
        assert len(set((batch[0] // 100 % 10).tolist())) == views_in_a_bag
        assert bags.plain([2]).flatten().tolist() == list(range(2000, 2050))


def test_features_that_fit_on_the_device_are_read_once():
    tokens, reads = np.random.default_rng(0).normal(size=(3, 4, 8)).astype(np.float16), []

    def read(case, view, positions):
        reads.append(case)
        return tokens[case, positions]

    bags = StoredBags(read, views=1, slices=4, room_bytes=2 * tokens[0].nbytes)
    for _ in range(2):
        assert bags.augmented([0, 1, 2], torch.Generator()).tolist() == tokens.tolist()
    assert reads == [0, 1, 2, 2]


def test_thinning_keeps_the_prefix_and_a_different_share_of_each_images_patches():
    backbone = from_transformers(tiny_model("dinov2_with_registers"), (32, 32), *IMAGENET)
    numbered = torch.arange(20.0).view(1, 1, 20, 1).expand(5, 6, 20, 2)
    kept = backbone.shared_tail(2).thinned(numbered, 0.25, torch.Generator().manual_seed(0))
    rows = kept[..., 1].flatten(0, 1).long().tolist()
    assert all(row[:4] == [0, 1, 2, 3] and len(set(row)) == len(row) == 8 for row in rows)
    assert {patch for row in rows for patch in row[4:]} == set(range(4, 20))
