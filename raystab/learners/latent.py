"""Every outcome kind as a Gaussian response that is seen exactly or only as an interval.

A class is a probit: its response lies above 0. A survival time is its normal score on the
Kaplan-Meier curve, and a censored one lies somewhere above that.
"""

import numpy as np
from scipy.special import log_ndtr, ndtri

from raystab.learners.target import Target
from raystab.truncated import truncated_normal


class Latent:
    def __init__(self, target: Target) -> None:
        self.kind, y = target.kind, target.values.astype(float)
        self.free_noise = self.kind in ("continuous", "survival")
        # side is 0 where the response equals `edge`, 1 where it lies above, and -1 where below.
        if self.kind == "continuous":
            self.edge, self.side = y, np.zeros_like(y)
        elif self.kind == "survival":
            self.edge, self.side = _survival_scores(y[0].astype(int), y[1])[None], 1 - y[1:]
        else:
            self.edge, self.side = np.zeros_like(y), 2 * y - 1
        self.hidden = self.side != 0
        self.response = self.edge + 0.8 * self.side

    def _margin(self, mean: np.ndarray, noise: float) -> np.ndarray:
        return ((mean - self.edge) * self.side)[self.hidden] / np.sqrt(noise)

    def redraw(self, residual: np.ndarray, noise: float, rng: np.random.Generator) -> None:
        """Draw the hidden responses again, and update `residual` to match."""
        if self.kind == "continuous":
            return
        mean = self.response - residual
        low = -self._margin(mean, noise)
        draw = truncated_normal(low, np.full_like(low, np.inf), rng)
        residual[self.hidden] = draw * self.side[self.hidden] * np.sqrt(noise)
        self.response = mean + residual

    def log_likelihood(self, mean: np.ndarray, noise: float) -> np.ndarray:
        """Of each row."""
        each = -0.5 * ((self.edge - mean) ** 2 / noise + np.log(noise))
        each[self.hidden] = log_ndtr(self._margin(mean, noise))
        return each.sum(axis=0)

    def prediction(self, mean: np.ndarray, noise: float) -> np.ndarray:
        """On the scale that `losses.loss` takes: y, log odds, class logits or log hazard."""
        if self.kind == "continuous":
            return mean
        if self.kind == "survival":
            return -mean / np.sqrt(noise)
        return log_ndtr(mean) - (log_ndtr(-mean) if self.kind == "binary" else 0)


def _survival_scores(rank: np.ndarray, event: np.ndarray) -> np.ndarray:
    at_risk = np.bincount(rank)[::-1].cumsum()[::-1]
    after = np.cumprod(1 - np.bincount(rank, event) / at_risk)
    midway = (after + np.append(1, after[:-1])) / 2
    alive = np.where(event > 0, midway[rank], after[rank])
    return -ndtri(alive.clip(0.25 / len(rank), 1 - 0.25 / len(rank)))
