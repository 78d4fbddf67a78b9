"""The records of what is estimated after a selection. Features go by their place in the table."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import TypedDict


def significant(values: ArrayLike, digits: int = 6) -> list[float]:
    """The last digits depend on the order of a sum."""
    return [float(f"{value:.{digits}g}") for value in np.ravel(values)]


class Effect(TypedDict):
    feature: int
    output: int  # with several classes, the one that is set against the rest
    unit: str
    step: float  # a typical change of the feature, by which effects can be compared
    by_spread: bool  # whether that is a standard deviation
    effect: float  # with `low` and `high`, it allows for the selection
    low: float
    high: float
    refit: float  # with `error`, as a plain regression gives it
    error: float


class Curve(TypedDict):
    feature: int
    output: int
    levels: list[str]  # that x counts, if the feature has labels
    x: list[float]
    y: list[float]
    low: list[float]
    high: list[float]


class Pair(TypedDict):
    first: str
    second: str
    q_value: float
    meaning: str


class Ways(NamedTuple):
    """How a discovery acts."""

    curved: bool
    partners: list[str]


class Score(TypedDict):
    model: str
    value: float
    low: float
    high: float
    calibration_slope: float | None
    features: float  # the number that the model uses, as a mean over the folds


class Performance(TypedDict):
    measure: str
    rows: int
    folds: int  # 0 for another table
    scores: list[Score]  # the predictor's first
    calibrated: str  # what is predicted and observed in each bin
    predicted: list[float]
    observed: list[float]
    errors: list[float]


class Replication(TypedDict):
    """Of a discovery, or of a pair. The effect is None where no one number gives it."""

    feature: str
    effect: float | None
    effect_low: float | None
    effect_high: float | None
    p_value: float
    p_holm: float
    replicated: bool


class Validated(TypedDict):
    """What another table shows."""

    performance: Performance
    replication: list[Replication]
    notes: list[str]
