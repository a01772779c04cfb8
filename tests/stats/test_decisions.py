import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from tests.stats.builders import QUICK, joints, study
from tmjoa.errors import UserError
from tmjoa.params import EvaluateSettings
from tmjoa.stats.blends import blend, chosen_blend, select_weights
from tmjoa.stats.decisions import (
    choose_threshold,
    decide,
    expit,
    fit_calibration,
    logit,
)
from tmjoa.stats.roc import auc

ROWS = st.lists(st.tuples(st.booleans(), st.floats(0, 1, width=32)), min_size=1, max_size=30)


def test_the_youden_point_matches_proc(asah):
    scores, labels = asah.scores["s100b"], asah.labels
    threshold = choose_threshold(labels, scores, QUICK)
    calls = scores >= threshold
    cells = {"tp": labels & calls, "fn": labels & ~calls, "tn": ~labels & ~calls}
    ours = {name: rows.sum() for name, rows in cells.items()} | {"fp": (~labels & calls).sum()}
    assert ours | {"threshold": threshold} == pytest.approx(asah.expected["youden"]["s100b"])


@given(ROWS)
def test_each_rule_finds_the_best_threshold(rows):
    labels, scores = map(np.array, zip((True, 0.5), (False, 0.5), *rows, strict=True))

    def merits(threshold):
        calls = scores >= threshold
        sensitivity = calls[labels].mean()
        return {
            "youden": sensitivity - calls[~labels].mean(),
            "f1": 2 * calls[labels].sum() / (calls.sum() + labels.sum()),
            "sensitivity": (~calls).mean() if sensitivity >= 0.8 else -1,
        }

    for rule in ("youden", "f1", "sensitivity"):
        chosen = choose_threshold(labels, scores, EvaluateSettings(threshold=rule, sensitivity=0.8))
        assert merits(chosen)[rule] == pytest.approx(max(merits(cut)[rule] for cut in scores))


def test_calibration_undoes_class_weighting_and_overconfidence():
    random = np.random.default_rng(0)
    truth = random.normal(-1, 1.5, 20_000)
    fitted = fit_calibration(random.random(len(truth)) < expit(truth), expit(2 * truth + 3))
    assert (fitted.slope, fitted.intercept) == pytest.approx((0.5, -1.5), abs=0.05)


@given(ROWS)
def test_calibration_keeps_any_ranking_strict(rows):
    calibrated = fit_calibration(*map(np.array, zip(*rows, strict=True))).apply(
        [0, 1e-9, 1e-3, 0.3, 0.5, 0.501, 0.9, 0.999, 1 - 1e-7, 1]
    )
    assert (np.diff(calibrated) > 0).all()
    assert 0 <= calibrated[0] < calibrated[-1] <= 1


def test_two_separated_cases_do_not_give_certainty():
    raw = np.array([0.499, 0.501])
    assert fit_calibration(np.array([False, True]), raw).apply(raw) == pytest.approx([1 / 3, 2 / 3])


def test_a_bundle_reproduces_the_outcome_from_its_calibration():
    cases, roles, raw = study(folds=3, seeds=2)
    outcome = decide(raw["model-0"], roles, cases.label, QUICK)
    for fold, calibration in enumerate(outcome.calibrations):
        again = calibration.apply(raw["model-0"][fold].mean(axis=0))
        assert (again == outcome.probabilities[fold]).all()


def test_flipping_a_folds_test_labels_changes_none_of_its_choices():
    cases, roles, raw = study(folds=4, seeds=2)

    def choices(labels):
        members = [decide(scores, roles, labels, QUICK) for scores in raw.values()]
        weights = select_weights(members, roles, labels)
        outcomes = [*members, blend(members, weights, roles, labels, QUICK)]
        return np.hstack([weights, *(np.c_[o.probabilities, o.thresholds] for o in outcomes)])

    before, after = choices(cases.labels), choices(cases.labels ^ (roles[0] == "test"))
    assert (before[0] == after[0]).all()
    assert (before[1:] != after[1:]).any(axis=1).all()  # the other folds do validate on them


def test_a_blend_is_the_weighted_mean_with_its_own_threshold():
    cases, roles, raw = study(seeds=3)
    first = decide(raw["model-0"], roles, cases.label, QUICK)
    second = decide(raw["model-1"][:, :1], roles, cases.label, QUICK)
    mixed = blend([first, second], [[3, 1]], roles, cases.label, QUICK)
    mean, val = (3 * first.probabilities + second.probabilities) / 4, roles[0] == "val"
    assert mixed.probabilities == pytest.approx(mean)
    assert mixed.thresholds == pytest.approx(
        choose_threshold(cases.labels[val], mean[0, val], QUICK)
    )
    assert mixed.by_seed == pytest.approx((3 * first.by_seed + second.by_seed) / 4)
    assert (mixed.calibrations[0].apply(mean) == mean).all()


@pytest.mark.parametrize("separations", [(2.4, 1.2, 1, 0), (1.6,) * 5, (2, 1.9, 1.5, 1, 0.5, 0)])
def test_selected_weights_rival_both_the_validation_winner_and_the_plain_mean(separations):
    random, results = np.random.default_rng(0), []
    roles = np.array([["val"] * 40 + ["test"] * 600])
    for _ in range(30):
        labels, scores, _ = joints(random, 320, separations)
        members = [decide(expit(row)[None, None], roles, labels, QUICK) for row in scores]
        winner = max(members, key=lambda member: auc(labels[:40], member.probabilities[0, :40]))
        selected = blend(members, select_weights(members, roles, labels), roles, labels, QUICK)
        rivals = (selected, winner, blend(members, None, roles, labels, QUICK))
        results.append([auc(labels[40:], rival.probabilities[0, 40:]) for rival in rivals])
    selected, winner, mean = np.mean(results, axis=0)
    print(f"{separations}: {selected=:.3f} {winner=:.3f} {mean=:.3f}")
    # Each simple rule is the best one somewhere. The selection must be nearer to the better rule.
    assert selected > (winner + mean) / 2
    assert selected > winner - 0.01


def test_a_missing_prediction_is_refused_but_an_unpredicted_training_case_is_not():
    scores, labels = [[[np.nan, 0.2, 0.8]]], [1, 0, 1]
    outcome = decide(scores, [["train", "val", "val"]], labels, QUICK)
    assert logit(outcome.probabilities[0, 1:]) == pytest.approx([-np.log(2), np.log(2)])
    with pytest.raises(UserError, match="diverged"):
        decide(scores, [["test", "val", "val"]], labels, QUICK)


def test_a_blend_of_useless_members_validates_at_chance_and_finds_a_useful_one():
    random, roles = np.random.default_rng(0), [["val"] * 100]
    labels, inner = np.arange(100) % 2, [np.arange(100) // 20]

    def blends(raw):
        members = [decide(expit(each)[None, None], roles, labels, QUICK) for each in raw]
        honest, weights = chosen_blend(members, roles, inner, labels, QUICK)
        return honest, blend(members, weights, roles, labels, QUICK)

    noise = [blends(random.normal(size=(8, 100))) for _ in range(12)]
    honest, on_own_cases = np.mean([[auc(labels, b.probabilities[0]) for b in n] for n in noise], 0)
    assert honest == pytest.approx(0.5, abs=0.05)
    assert on_own_cases > 0.57
    raw = random.normal(size=(8, 100))
    raw[3] += 2 * labels
    assert auc(labels, blends(raw)[0].probabilities[0]) > auc(labels, raw[3]) - 0.03


def test_platt_scaling_equals_scikit_learns():
    random = np.random.default_rng(1)
    labels = random.random(80) < 0.3
    logits = 3 * labels + 2 * random.normal(size=80)
    model = LogisticRegression().fit(logits[:, None], labels)
    model.coef_[:], model.intercept_[:] = 1, 0
    theirs = CalibratedClassifierCV(FrozenEstimator(model)).fit(logits[:, None], labels)
    ours = fit_calibration(labels, expit(logits)).apply(expit(logits))
    assert ours == pytest.approx(theirs.predict_proba(logits[:, None])[:, 1], abs=1e-5)


def test_a_member_without_weight_lends_a_blend_no_seeds():
    labels, roles = np.arange(40) % 2 == 1, [["val"] * 40]
    raws = (np.random.default_rng(seeds).random((1, seeds, 40)) for seeds in (1, 2, 5))
    members = [decide(raw, roles, labels, QUICK) for raw in raws]
    blends = [blend(members, [weights], roles, labels, QUICK) for weights in ([1, 0, 0], [1, 0, 1])]
    assert [each.by_seed.shape[1] for each in blends] == [1, 5]
