import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from tests.stats.builders import QUICK, analysed, study
from tmjoa.errors import UserError
from tmjoa.stats.analysis import analyse
from tmjoa.stats.cases import Cases
from tmjoa.stats.decisions import Outcome
from tmjoa.stats.delong import holm
from tmjoa.stats.roc import auc
from tmjoa.stats.tracked import model_metrics, roc_rows

SEALED = QUICK.model_copy(update={"sealed": True})


def test_the_primary_is_the_best_on_validation_however_it_tests():
    cases, roles, raw = study()
    raw = dict(reversed(raw.items()))
    raw["model-0"][..., roles[0] == "test"] = 0.5
    analysis = analysed(cases, roles, raw)
    assert (analysis.primary, analysis.names) == ("model-0", ["model-0", "model-1", "model-2"])
    assert model_metrics(analysis, "model-0")["test"]["auc"] == 0.5


def test_a_named_primary_is_the_reference_and_a_wrong_name_is_explained():
    analysis = analysed(*study(), QUICK.model_copy(update={"primary": "model-2"}))
    tested, found = analysis.performance["test"], analysis.differences
    assert list(found) == ["model-0", "model-1"]
    gap = tested["model-0"]["auc"].value - tested["model-2"]["auc"].value
    assert found["model-0"].difference.value == pytest.approx(gap)
    assert [c.p_holm for c in found.values()] == holm([c.p for c in found.values()])
    with pytest.raises(UserError, match="model-0, model-1, model-2"):
        analysed(*study(), QUICK.model_copy(update={"primary": "typo"}))


@pytest.mark.parametrize(
    ("names", "words"), [({"modl": "A"}, "no model or reader"), ({"one": "model-1"}, "both")]
)
def test_a_display_name_for_nothing_or_for_two_things_is_explained(names, words):
    with pytest.raises(UserError, match=words):
        analysed(*study(), QUICK.model_copy(update={"names": names}))


def test_all_pairs_carry_their_correlations():
    analysis = analysed(*study())
    first, (a, b, _) = analysis.pairs[0], analysis.part.scores
    assert len(analysis.pairs) == 3
    assert (first.pearson, first.spearman) == pytest.approx(
        (stats.pearsonr(a, b)[0], stats.spearmanr(a, b)[0])
    )


def test_folds_are_pooled_each_with_its_own_threshold():
    cases, roles, raw = study(folds=4, seeds=3)
    analysis = analysed(cases, roles, raw)
    outcome, fold = analysis.outcomes["model-1"], (roles == "test").argmax(axis=0)
    pooled = outcome.probabilities[fold, np.arange(len(cases))]
    tested = analysis.performance["test"]["model-1"]
    assert tested["auc"].value == auc(cases.label, pooled)
    assert tested.confusion["tp"] == (cases.labels & (pooled >= outcome.thresholds[fold])).sum()
    assert analysis.fold_aucs["model-1"][2] == auc(cases.label[fold == 2], pooled[fold == 2])
    alone = analysed(cases, roles, {"seed": raw["model-1"][:, 2:]})
    assert analysis.seed_aucs["model-1"][2] == alone.performance["test"]["seed"]["auc"].value


def test_validating_in_several_folds_neither_inflates_nor_narrows():
    cases, roles, raw = study()
    roles = np.where(roles == "val", "val", "train")
    once = analysed(cases, roles, raw)
    thrice = analysed(cases, roles.repeat(3, 0), {k: v.repeat(3, 0) for k, v in raw.items()})
    assert model_metrics(thrice, "model-0") == model_metrics(once, "model-0")

    noisy = np.random.default_rng(0).uniform(0, 0.8, (6, 1, len(cases))) + 0.2 * cases.labels
    analysis = analysed(cases, roles.repeat(6, 0), {"noisy": noisy})
    each = np.mean(analysis.fold_aucs["noisy"])
    assert analysis.performance["val"]["noisy"]["auc"].value == pytest.approx(each, abs=0.02)
    assert auc(cases.label, noisy.mean(axis=0)[0]) > each + 0.1  # what averaging would have given


def test_a_patient_is_positive_if_either_joint_is_within_a_visit():
    cases = Cases(list("aaaabb"), [1, 0, 0, 0, 0, 0], visit=[1, 1, 2, 2, None, None])
    outcomes = {"bundle": Outcome.fixed([0.2, 0.9, 0.1, 0.3, 0.6, 0.1], 0.6)}
    analysis = analyse(cases, [["test"] * 6], outcomes, QUICK)
    assert analysis.visits.scores.tolist() == [[0.9, 0.3, 0.6]]
    assert analysis.patient_level["bundle"].confusion == {"tp": 1, "fp": 1, "fn": 0, "tn": 1}
    assert model_metrics(analysis, "bundle")["val"] == {"auc": None}


def test_sealed_figures_do_not_depend_on_the_test_labels():
    cases, roles, raw = study(seeds=2)
    flipped = replace(cases, label=cases.labels ^ (roles[0] == "test"))

    def published(cases, settings):
        analysis = analysed(cases, roles, raw, settings)
        return [model_metrics(analysis, name) for name in raw], roc_rows(analysis)

    assert published(cases, SEALED) == published(flipped, SEALED)
    assert published(cases, QUICK) != published(flipped, QUICK)
    assert published(cases, SEALED)[0][0]["test"] == {"auc": None, "sealed": True}
    with pytest.raises(UserError, match="sealed"):
        analysed(cases, np.full_like(roles, "test"), raw, SEALED)


@pytest.mark.parametrize("role", ["val", "test"])
def test_a_part_with_one_class_gives_null_never_nan(role):
    cases, roles, raw = study(seeds=2)
    analysis = analysed(replace(cases, label=cases.labels & (roles[0] != role)), roles, raw)
    figures = json.loads(json.dumps(model_metrics(analysis, "model-1"), allow_nan=False))
    assert (figures[role]["auc"], figures[role]["auc_ci"]) == (None, None)
    assert figures[role]["specificity"] > 0


def test_what_goes_to_git_names_nobody_and_traces_the_curve():
    analysis = analysed(*study(patients=600))
    figures, rows = model_metrics(analysis, "model-0"), roc_rows(analysis)
    text = json.dumps([figures, rows])
    assert not any(word in text for word in ("CANARY", "clinic", "Alpha"))
    x, y = zip(*(point for model, *point in rows if model == "model-0"), strict=True)
    assert len(x) == 51
    assert np.trapezoid(y, x) == pytest.approx(figures["test"]["auc"], abs=0.005)
