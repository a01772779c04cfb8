"""100,000 patient-level bootstrap draws on 894 joints, against a loop over scikit-learn."""

import time

import numpy as np
from sklearn.metrics import roc_auc_score

from tmjoa.params import EvaluateSettings
from tmjoa.stats.parts import Part
from tmjoa.stats.performance import measure

PATIENTS = 447
DRAWS = 100_000
BASELINE_DRAWS = 5000  # each costs the same, and all of them would take minutes


def run() -> dict[str, float | str]:
    random = np.random.default_rng(0)
    rows = np.arange(2 * PATIENTS)
    patient = rows // 2
    labels = random.normal(size=PATIENTS)[patient] + random.normal(size=len(rows)) > 0.5
    noise = random.normal(size=PATIENTS)[patient] + random.normal(size=len(rows))
    scores = 1 / (1 + np.exp(1 - 2.5 * labels - noise))
    part = Part(rows, 0 * rows, patient, labels, scores[None], scores[None] >= 0.5)

    start = time.perf_counter()
    ours = measure(part, EvaluateSettings(bootstrap=DRAWS))[0]["auc_bootstrap"]
    ours_s = time.perf_counter() - start

    start = time.perf_counter()
    aucs = []
    for _ in range(BASELINE_DRAWS):
        drawn = rows.reshape(PATIENTS, 2)[random.integers(PATIENTS, size=PATIENTS)].ravel()
        aucs.append(roc_auc_score(labels[drawn], scores[drawn]))
    baseline_s = (time.perf_counter() - start) * DRAWS / BASELINE_DRAWS
    return {
        "ours_s": ours_s,
        "baseline_s": baseline_s,
        "ratio": baseline_s / ours_s,
        "largest_interval_gap": float(np.abs(np.percentile(aucs, [2.5, 97.5]) - ours[1:]).max()),
        "method": f"Ours gives three figures' intervals from {DRAWS:,} draws. The baseline gives "
        f"the AUC's alone, and its time is scaled up from {BASELINE_DRAWS:,} draws.",
    }
