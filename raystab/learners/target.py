"""The outcome as learners see it: the same numbers whatever its units or class labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from raystab.config import OutcomeKind
from raystab.table.columns import standardised
from raystab.table.outcome import Outcome
from raystab.table.rows import Rows


@dataclass(frozen=True)
class Target:
    kind: OutcomeKind
    values: np.ndarray  # float32 (rows, n): y; 0 or 1; a row per class; or time rank and event

    @property
    def outputs(self) -> int:
        return len(self.values) if self.kind == "multiclass" else 1


def prepare_target(outcome: Outcome) -> Target:
    if outcome.events is not None:
        values = np.stack([np.unique(outcome.values, return_inverse=True)[1], outcome.events])
    elif outcome.kind == "continuous":
        scores = tamed(outcome.values)
        values = scores[None] * np.sign(scores[np.flatnonzero(scores)[0]]) + 0.0  # y and -y agree
    else:
        codes = pd.factorize(outcome.values)[0]  # in order of appearance, so labels don't matter
        values = codes[None] if outcome.kind == "binary" else np.eye(codes.max() + 1)[:, codes]
    return Target(outcome.kind, values.astype(np.float32))


def tamed(y: np.ndarray) -> np.ndarray:
    """Standard scores, or normal scores where the tails are heavy enough to rule a squared loss."""
    scores = standardised(y)
    if np.mean(scores**4) > 5:
        scores = standardised(ndtri(pd.Series(y).rank().to_numpy() / (len(y) + 1)))
    return scores


def assign_folds(target: Target, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each class, and the events of a survival outcome, are spread evenly over the folds."""
    n = target.values.shape[1]
    strata = {
        "continuous": np.zeros(n),
        "multiclass": target.values.argmax(axis=0),
    }.get(target.kind, target.values[-1])
    return Rows(n).folds(folds, strata, rng)


def martingale_residuals(time: np.ndarray, event: np.ndarray) -> np.ndarray:
    """The event less the Nelson-Aalen cumulative hazard: positive for an early event."""
    rank = np.unique(time, return_inverse=True)[1]
    at_risk = np.bincount(rank)[::-1].cumsum()[::-1]
    return event - np.cumsum(np.bincount(rank, event) / at_risk)[rank]
