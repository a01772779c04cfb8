"""A study's runs as calibrated models, for the label and for each target beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tmjoa.experiments.runs import Fit
from tmjoa.params import AUTO, Params
from tmjoa.stats.blends import blend, chosen_blend
from tmjoa.stats.decisions import Calibration, Outcome, any_of, decide
from tmjoa.stats.ordinal import Graded, decide_grade
from tmjoa.stats.roc import Floats, Texts
from tmjoa.study.folds import Folds


@dataclass(frozen=True)
class Source:
    """Where raw probabilities come from: an experiment's logit, or outputs of its readout."""

    name: str
    experiment: str
    outputs: tuple[int, ...] = ()


@dataclass(frozen=True)
class Share:
    """A member of a model, fold by fold."""

    source: Source
    lines: Sequence[Calibration]
    weights: Floats


@dataclass(frozen=True)
class Blend[T]:
    outcome: T
    members: list[Share]


@dataclass(frozen=True)
class Blender:
    """Every array covers `Folds.all_cases`, of which those that are set aside have no role."""

    params: Params
    folds: Folds
    runs: Mapping[str, list[Fit]]

    def roles(self, values: Sequence[int | None] | None = None) -> Texts:
        """With `values`, a case that lacks one has no role."""
        roles = np.array([[*each, *["none"] * len(self.folds.aside)] for each in self.folds.roles])
        return roles if values is None else np.where(np.isnan(self.numbers(values)), "none", roles)

    def numbers(self, values: Sequence[int | None]) -> Floats:
        return np.array([*values, *[None] * len(self.folds.aside)], float)

    @property
    def inner(self) -> Floats:
        return np.array([self.numbers(each) for each in self.folds.inner])

    def labels(self, untrained: Mapping[str, Floats]) -> dict[str, Blend[Outcome]]:
        """`untrained` are the raw scores of models that have no run.

        `auto` may also take a candidate's grade, or the strongest of its findings, for the label.
        """
        first, count = int(bool(self.folds.scale)), len(self.folds.targets)
        helpers = [
            Source(f"{name} by its {what}", name, outputs)
            for name in self.params.auto_candidates
            for what, outputs in (("grade", (0,) * first), ("findings", (*range(first, count),)))
            if outputs
        ]
        raw = {Source(name, name): scores for name, scores in untrained.items()}
        raw = self._raw_of_runs(()) | raw
        return self._binary(raw, {each: self._raw(each) for each in helpers}, None)

    def findings(self) -> dict[str, dict[str, Blend[Outcome]]]:
        """By finding, then by model."""
        numbered = enumerate(self.folds.findings.items(), start=bool(self.folds.scale))
        return {
            name: self._binary(self._raw_of_runs((output,)), {}, values)
            for output, (name, values) in numbered
        }

    def grades(self) -> dict[str, Blend[Graded]]:
        if not self.folds.scale:
            return {}
        raw = self._raw_of_runs((0,))
        val, truth = self.roles(self.folds.grades) == "val", self.numbers(self.folds.grades)
        models = {}
        for name, members in ({each.name: [each.name] for each in raw} | self._blends()).items():
            sources = [source for source in raw if source.name in members]
            scores = np.array([raw[source].mean(axis=1) for source in sources])
            steps = len(self.folds.scale) - 1
            graded = decide_grade(scores, val, self.inner, truth, steps, choose_shares=name == AUTO)
            lines = zip(*graded.lines, strict=True)
            shares = map(Share, sources, lines, graded.shares.T, strict=True)
            models[name] = Blend(graded, [share for share in shares if share.weights.any()])
        return models

    def _blends(self) -> dict[str, list[str]]:
        named = {name: list(dict.fromkeys(each)) for name, each in self.params.ensembles.items()}
        return named | ({AUTO: members} if (members := self.params.auto_candidates) else {})

    def _binary(
        self,
        raw: Mapping[Source, Floats],
        helpers: Mapping[Source, Floats],
        values: Sequence[int | None] | None,
    ) -> dict[str, Blend[Outcome]]:
        """Of a finding with those `values` or, without any, of the label."""
        roles, settings = self.roles(values), self.params.evaluate
        truth = self.numbers(self.folds.labels if values is None else values) == 1
        alone = {
            source: decide(scores, self._seen_by(source).roles(values), truth, settings)
            for source, scores in {**raw, **helpers}.items()
        }

        def blended(outcome: Outcome, sources: list[Source], weights: Floats) -> Blend[Outcome]:
            pairs = zip(sources, weights.T, strict=True)
            return Blend(outcome, [Share(s, alone[s].calibrations, w) for s, w in pairs if w.any()])

        models = {each.name: blended(alone[each], [each], np.ones((len(roles), 1))) for each in raw}
        by_name = {source.name: source for source in raw}
        for name, members in self._blends().items():
            sources = [*(by_name[member] for member in members), *(helpers if name == AUTO else ())]
            outcomes = [alone[source] for source in sources]
            if name == AUTO:
                outcome, weights = chosen_blend(outcomes, roles, self.inner, truth, settings)
            else:
                weights = np.full((len(roles), len(sources)), 1 / len(sources))
                outcome = blend(outcomes, weights, roles, truth, settings)
            models[name] = blended(outcome, sources, weights)
        return models

    def _raw_of_runs(self, outputs: tuple[int, ...]) -> dict[Source, Floats]:
        sources = [Source(name, name, outputs) for name in self.runs]
        return {s: self._raw(s) for s in sources if not outputs or self._seen_by(s).folds.targets}

    def _seen_by(self, source: Source) -> Blender:
        settings = self.params.experiments.get(source.experiment)
        return replace(self, folds=self.folds.of(settings)) if settings else self

    def _raw(self, source: Source) -> Floats:
        """[fold, seed, case]: the mean over the fits that did not train on the case, or NaN."""
        fits, cases = self.runs[source.experiment], self.folds.all_cases
        seeds = sorted({fit.seed for fit in fits})
        sums, counts = np.zeros((2, len(self.folds.roles), len(seeds), len(cases)))
        for fit in fits:
            scores = fit.scores
            if source.outputs:
                logits = np.array(list(fit.logits.values()))[:, source.outputs]
                scores = dict(zip(fit.logits, any_of(logits).tolist(), strict=True))
            sums[fit.fold, seeds.index(fit.seed)] += [scores.get(case, 0) for case in cases]
            counts[fit.fold, seeds.index(fit.seed)] += [case in scores for case in cases]
        return np.asarray(sums / np.where(counts, counts, np.nan))
