"""Simulated patients with two correlated joints, and whole studies made of them."""

import math

import numpy as np

from tmjoa.params import EvaluateSettings
from tmjoa.stats.analysis import analyse
from tmjoa.stats.cases import Cases
from tmjoa.stats.decisions import decide, expit
from tmjoa.stats.parts import Part

QUICK = EvaluateSettings(bootstrap=400, permutations=200)


def true_auc(separation):
    return (1 + math.erf(separation / 2)) / 2


def paired_noise(random, patients, correlation):
    """Standard normal values for the two joints of each patient, side by side."""
    shared = random.normal(size=patients).repeat(2)
    return correlation**0.5 * shared + (1 - correlation) ** 0.5 * random.normal(size=2 * patients)


def joints(random, patients, separations):
    """Labels, scores [model, joint] and patients. Labels, joints and models all correlate."""
    labels = paired_noise(random, patients, 0.8) > 0.25
    common = paired_noise(random, patients, 0.7)
    noise = [(common + paired_noise(random, patients, 0.7)) / 2**0.5 for _ in separations]
    return labels, np.outer(separations, labels) + noise, np.arange(patients).repeat(2)


def part_of(labels, scores, clusters, threshold=0.5):
    scores, rows = np.atleast_2d(np.asarray(scores, float)), np.arange(len(labels))
    labels = np.asarray(labels, bool)
    return Part(rows, 0 * rows, np.asarray(clusters), labels, scores, scores >= threshold)


def study(patients=120, separations=(1.8, 1.2, 0.6), folds=1, seeds=1, seed=0):
    """Cases, roles [fold, case] and each model's raw probabilities [fold, seed, case]."""
    random = np.random.default_rng(seed)
    labels, scores, patient = joints(random, patients, separations)
    scanner = random.integers(3, size=patients)[patient]
    cases = Cases(
        patient=[f"CANARY{index:04}" for index in patient],
        label=labels.astype(int),
        side=["left", "right"] * patients,
        site=np.array(["North clinic", "South clinic"])[scanner % 2],
        scanner=np.array(["Alpha", "Beta", "Gamma"])[scanner],
        age=random.integers(14, 80, patients)[patient],
        sex=random.choice(["female", "male"], patients, p=[0.7, 0.3])[patient],
        voxel_mm=np.array([0.2, 0.3, 0.4])[scanner],
        readers={name: labels ^ (random.random(len(labels)) < 0.2) for name in ("one", "two")},
    )
    groups = folds if folds > 1 else 3
    roles = np.array(
        [
            np.where(patient % groups == fold, "test", np.where(val[patient], "val", "train"))
            for fold, val in enumerate(random.random((folds, patients)) < 0.4)
        ]
    )
    raw = {
        f"model-{index}": expit(2 * row - 1 + 0.5 * random.normal(size=(folds, seeds, len(row))))
        for index, row in enumerate(scores)
    }
    return cases, roles, raw


def analysed(cases, roles, raw, settings=QUICK):
    outcomes = {name: decide(scores, roles, cases.label, settings) for name, scores in raw.items()}
    return analyse(cases, roles, outcomes, settings)
