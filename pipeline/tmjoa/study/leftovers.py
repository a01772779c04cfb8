"""Outputs of experiments and slice sets that params.yaml no longer has, which DVC leaves behind."""

import shutil
from collections.abc import Collection

from tmjoa.params import Params
from tmjoa.study.layout import Study


def remove_leftovers(study: Study, params: Params) -> None:
    """The store still holds their work, so going back computes nothing."""
    kept: dict[str, Collection[str]] = {
        "metrics/slice/*.json": params.slices,
        "metrics/embed/*.json": params.heads,
        "metrics/train/*.json": params.heads,
        "metrics/finetune/*.json": params.finetunes,
        "features/slices/*/": params.slices,
        "features/embeddings/*.h5": params.heads,
        "models/runs/*/": params.experiments,
    }
    for pattern, names in kept.items():
        for path in study.root.glob(pattern):
            if path.stem not in names and path.is_dir():
                shutil.rmtree(path)
            elif path.stem not in names:
                path.unlink()
