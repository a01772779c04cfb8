"""The study report's heat maps."""

from statistics import fmean

import numpy as np

from tmjoa.experiments.results import Results
from tmjoa.features.boxes import read_box
from tmjoa.inference.bundle import Bundle, read_bundle, read_manifest
from tmjoa.inference.explain import explain
from tmjoa.inference.model import Model
from tmjoa.report.context import Gallery
from tmjoa.report.evidence import DIFFUSE_NOTE, HEAT_NOTE, activation_pictures, heat_picture
from tmjoa.study.layout import Study

CASES = 3
MOST_MODELS = 4


def explanation_galleries(study: Study, results: Results, *, flat: bool) -> list[Gallery]:
    """For the primary model, whose scores the report leads with.

    With 2D scans, where it is cheap, the best experiments on validation follow it.
    """
    primary = results.analysis.primary
    others = [name for name in results.analysis.names if name in results.runs and name != primary]
    others.sort(key=lambda name: _is_diffuse(read_manifest(study.bundles / name)))
    names, count = [primary, *others], MOST_MODELS if flat else 1
    return [gallery for name in names[:count] if (gallery := _gallery(study, results, name))]


def _is_diffuse(bundle: Bundle) -> bool:
    return bool(bundle.members) and all(
        member.network and member.network.diffuse for member in bundle.members
    )


def _gallery(study: Study, results: Results, name: str) -> Gallery | None:
    analysis, part = results.analysis, results.analysis.part
    scores = part.scores[analysis.names.index(name)]
    best_first = [row for row in np.argsort(-scores, kind="stable") if part.labels[row]]
    # Validation cases can appear in several folds.
    chosen = list({int(part.case[row]): row for row in best_first}.items())[:CASES]
    if not chosen:
        return None
    model = Model(study.bundles / name, read_bundle(study.bundles / name))
    # Each case is explained by the fold that held it out, on the slices that weigh most.
    explained = {
        case: each
        for case, row in chosen
        for box in [read_box(results.boxes, results.folds.cases[case])]
        for each in explain(model, box, int(part.fold[row]))[:1]
    }
    if not explained:  # the uptake ratio has no network
        return None
    pictures = [heat_picture(each, each.top_slices[0], case) for case, each in explained.items()]
    pictures += [p for case, each in explained.items() for p in activation_pictures(each, case)]
    note = f"The positive cases that it scored highest. {HEAT_NOTE}"
    note += f" {DIFFUSE_NOTE}" * _is_diffuse(model.bundle)
    if sparsities := [each.sparsity for each in explained.values() if each.sparsity is not None]:
        note += f" Mean sparsity of their activation maps: {fmean(sparsities):.0%}."
    return Gallery(f"Where {analysis.title(name)} looks", pictures, note)
