"""params.yaml, validated."""

import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

Modality = Literal["cbct", "volumes", "images", "bone-scan-head", "bone-scan-body"]
Fraction = Annotated[float, Field(gt=0, lt=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class CohortSettings(Section):
    """How to read the label sheet."""

    modality: Modality = "cbct"
    columns: dict[str, str] = {}  # our column name -> the sheet's header
    positive: tuple[str | int, ...] | None = None  # label values that count as osteoarthritis
    negative: tuple[str | int, ...] | None = None  # the values that do not
    date_order: Literal["day-first", "month-first"] | None = None


class SplitSettings(Section):
    """Which patients train, validate and test."""

    protocol: Literal["holdout", "kfold", "site", "scanner", "date"] = "holdout"
    val: Fraction = 0.2  # share of the patients outside the test part
    test: Fraction = 0.2  # share of all patients (holdout), or of all cases (date)
    folds: Annotated[int, Field(ge=2, le=20)] = 5
    test_from: datetime.date | None = None  # date protocol: a fixed cut instead of `test`
    seed: Annotated[int, Field(ge=0)] = 0


class EvaluateSettings(Section):
    """Thresholds, intervals and comparisons."""

    threshold: Literal["youden", "f1", "sensitivity"] = "youden"
    sensitivity: Annotated[float, Field(gt=0, le=1)] = 0.9  # used by `threshold: sensitivity`
    primary: str | None = None
    sealed: bool = False
    bootstrap: Annotated[int, Field(ge=100, le=1_000_000)] = 10_000
    permutations: Annotated[int, Field(ge=100, le=1_000_000)] = 2_000
    age_bands: tuple[PositiveInt, ...] = (20, 40, 60)
    seed: Annotated[int, Field(ge=0)] = 0
