from dataclasses import replace
from importlib.metadata import version

import numpy as np

from tests.report.builders import context_for
from tests.stats.builders import QUICK, analysed, study
from tmjoa.params import EvaluateSettings
from tmjoa.report import prose
from tmjoa.report.analysis_methods import methods


def test_the_methods_follow_the_settings_and_the_data():
    settings = EvaluateSettings(
        threshold="sensitivity", sensitivity=0.85, primary="model-1", bootstrap=1234, seed=7
    )
    cases, roles, raw = study(folds=4)
    analysis = analysed(replace(cases, readers={}), roles, raw, settings)
    text = " ".join(methods(analysis, context_for(analysis, libraries=["not-installed"])).values())
    for words in ("at least 0.85", "model-1, was named", "1,234", "seed 7", "4 folds"):
        assert words in text
    assert f"NumPy {version('numpy')}" in text
    assert not any(word in text for word in ("Youden", "McNemar", "seeds", "not-installed"))


def test_the_verdict_tells_differences_from_noise():
    cases, roles, raw = study(patients=400, separations=(1.5, 3, 0))
    settings = QUICK.model_copy(update={"primary": "model-0"})
    verdict = prose.verdict(analysed(cases, roles, raw | {"twin": raw["model-0"]}, settings))
    assert verdict.endswith("higher for model-1, and significantly lower for model-2.")


def test_a_tie_for_the_primary_model_is_called_a_tie():
    cases, roles, raw = study()
    analysis = analysed(cases, roles, dict.fromkeys("cab", raw["model-0"]))
    text = " ".join(methods(analysis, context_for(analysis)).values())
    assert "The primary model, a, tied with c and b for the best validation AUC" in text


def test_cautions_appear_only_when_they_apply():
    def cautions(cases, roles, raw):
        analysis = analysed(cases, roles, raw)
        return " ".join(prose.cautions(analysis, context_for(analysis, caveats=())))

    cases, roles, raw = study(patients=300)
    assert cautions(cases, roles, raw) == ""
    telling = replace(cases, scanner=np.where(cases.labels, "A", "B"))
    assert "without images (scanner: AUC 1.000" in cautions(telling, roles, raw)
    one_class = replace(cases, label=cases.labels & (roles[0] != "val"))
    assert "not calibrated" in cautions(one_class, roles, raw)
    assert "The rarer class has only" in cautions(*study(patients=30))
