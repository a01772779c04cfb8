"""Detect temporomandibular joint osteoarthritis in CBCT and bone scans."""

import importlib
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `tmjoa --help` and an idle `dvc repro` stay quick.
_API = (
    "init",
    "import_cohort",
    "check",
    "results",
    "compare",
    "locate",
    "predict",
    "validate",
    "evaluate",
    "tune",
    "gc",
    "doctor",
)


def __getattr__(name: str) -> Any:
    if name not in _API:
        raise AttributeError(f"module 'tmjoa' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tmjoa.api.{name}"), name)
