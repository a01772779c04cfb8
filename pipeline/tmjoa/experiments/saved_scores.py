"""A run's scores, kept by DVC so that another revision can be compared with it case by case.

The file goes to `dvc push`. It has neither ids nor hashes of single scans: rows of two files are
paired by their place, once one hash of them all has shown that they are the same cases.
"""

from dataclasses import dataclass

import numpy as np

from tmjoa.experiments.results import Results
from tmjoa.params import CLINICAL, COMBINED
from tmjoa.stats.cases import codes
from tmjoa.stats.parts import Part
from tmjoa.stats.roc import share_below
from tmjoa.store.hashing import hash_values


@dataclass(frozen=True)
class PartScores:
    cases_hash: str  # of each row's scan, side, label and patient number
    labels: list[bool]
    patients: list[int]  # numbered in order of appearance
    scores: dict[str, list[float]]  # by model


@dataclass(frozen=True)
class SavedScores:
    primary: str
    synthetic: bool
    parts: dict[str, PartScores]  # by role; a sealed test set is not among them


def saved_scores(results: Results) -> SavedScores:
    analysis = results.analysis
    parts = {role: _of_part(results, part) for role, part in analysis.parts.items()}
    return SavedScores(analysis.primary, results.folds.synthetic, parts)


def _of_part(results: Results, part: Part) -> PartScores:
    # By the scan's identity, which a converted file, a moved crop or another fold leaves alone.
    names = [
        f"{results.origins[case].scan_identity} {results.rows[case].side}" for case in part.case
    ]
    order = np.argsort(names, kind="stable")
    _, first_row, patient = np.unique(part.clusters[order], return_index=True, return_inverse=True)
    labels, patients = part.labels[order].tolist(), codes(first_row[patient]).tolist()
    scores = {results.analysis.names[m]: part.scores[m, order].tolist() for m in part.complete}
    # With the bundle's weights, these probabilities would give clinical values back. Ranks do not.
    for name in (CLINICAL, COMBINED) if results.clinical else ():
        scores[name] = share_below(np.array(scores[name]), np.array(scores[name])).tolist()
    return PartScores(hash_values(sorted(names), labels, patients), labels, patients, scores)
