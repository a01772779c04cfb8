import json

import numpy as np
import pytest

from tests.stats.builders import QUICK, study
from tmjoa.errors import UserError
from tmjoa.stats.cases import Cases
from tmjoa.stats.table import analyse_scores, as_json


def evaluate_scores(*arguments):
    return as_json(analyse_scores(*arguments))


@pytest.mark.parametrize("copies", [1, 3])
def test_the_json_matches_proc_however_often_rows_repeat(asah, copies):
    cases = Cases(np.tile(np.arange(113), copies), np.tile(asah.labels, copies))
    scores = {name: np.tile(column, copies) for name, column in asah.scores.items()}
    result, expected = evaluate_scores(cases, scores, QUICK), asah.expected
    ndka = result["models"]["ndka"]
    assert ndka["auc"] == pytest.approx(expected["auc"]["ndka"], abs=1e-9)
    assert ndka["auc_ci"] == pytest.approx(expected["delong_ci95"]["ndka"], abs=1e-9)
    assert "brier" not in ndka
    assert ndka["calibration_slope"] is None
    assert result["models"]["s100b"]["tp"] == copies * expected["youden"]["s100b"]["tp"]
    assert len(result["pairs"]) == 3
    for pair in result["pairs"]:
        assert pair["p"] == pytest.approx(
            expected["paired"]["{a},{b}".format(**pair)]["p"], abs=1e-9
        )
    assert result["threshold_from"] == "same rows"
    assert "optimistic" in result["notes"][0]


@pytest.mark.parametrize("rest", ["test", None])
def test_val_rows_set_the_threshold_and_stay_out_of_the_figures(rest):
    split = ["train", "val", "val", rest, rest, rest]
    cases = Cases(list("abcdee"), [0, 0, 1, 0, 1, 1])
    result = evaluate_scores(cases, {"m": [np.nan, 10, 20, 16, 17, 18]}, QUICK, split)
    assert (result["cases"], result["threshold_from"]) == (3, "val rows")
    assert [result["models"]["m"][key] for key in ("threshold", "tp", "fp")] == [15, 2, 1]
    assert len(result["notes"]) == 1


def test_a_patient_in_two_splits_is_pointed_out():
    cases = Cases(list("abac"), [0, 1, 0, 1])
    result = evaluate_scores(cases, {"m": [1, 2, 1, 2]}, QUICK, ["val", "val", "test", "test"])
    assert result["notes"][-1].startswith("1 of the evaluated patients")


def test_everything_is_strict_json_even_with_one_class():
    cases, _, raw = study()
    scores = {name: column[0, 0] for name, column in raw.items()}
    result = json.loads(json.dumps(evaluate_scores(cases, scores, QUICK), allow_nan=False))
    assert list(result["subgroups"]["Scanner"]["levels"]) == ["Alpha", "Beta", "Gamma"]
    assert result["readers"]["one"]["accuracy"] == np.mean(cases.readers["one"] == cases.label)
    lone = evaluate_scores(Cases(["a"], [1]), {"m": [3], "n": [4]}, QUICK)
    assert json.loads(json.dumps(lone, allow_nan=False))["models"]["m"]["auc"] is None


@pytest.mark.parametrize("split", [None, ["val"] * 2 + ["test"] * 4])
def test_neither_the_order_of_columns_nor_the_tested_rows_choose_the_primary(split):
    cases = Cases(list("abcdef"), [0, 1] * 3)
    scores = {"perfect": [1, 2, 1, 2, 1, 2], "Fair": [1, 2, 2, 1, 1, 2]}
    for columns in (scores, dict(reversed(scores.items()))):
        assert evaluate_scores(cases, columns, QUICK, split)["primary"] == "Fair"


def test_a_missing_score_is_refused():
    with pytest.raises(UserError, match="'m' has no score in 1 "):
        evaluate_scores(Cases(["a", "b"], [0, 1]), {"m": [0.1, np.nan]}, QUICK)


@pytest.mark.parametrize(
    ("scores", "sealed"),
    [([np.inf, 2, 1, 2], False), ([1, 2, np.nan, 2], True), ([np.nan, 2, 1, 2], True)],
    ids=["infinite on val", "empty on a sealed test row", "empty on the val rows that are shown"],
)
def test_only_an_empty_val_score_beside_a_shown_test_set_is_spared(scores, sealed):
    cases, settings = Cases(list("abcd"), [0, 1, 0, 1]), QUICK.model_copy(update={"sealed": sealed})
    with pytest.raises(UserError, match="'m' has no score in 1 "):
        analyse_scores(cases, {"m": scores}, settings, ["val", "val", "test", "test"])
