"""Every outcome kind as a Gaussian response.

C classes are C - 1 uncorrelated contrasts of their indicators, which mix far better than a probit
when classes nearly separate. A survival time is its normal score on the Kaplan-Meier curve, and a
censored one lies somewhere above that.
"""

import numpy as np
from scipy.special import log_ndtr, logit, ndtri

from raystab.base.truncated import truncated_normal
from raystab.learners.target import Target


class Latent:
    def __init__(self, target: Target) -> None:
        self.kind, y = target.kind, target.values.astype(float)
        self.centre = y.mean(axis=1, keepdims=True)
        self.seen = y
        if self.kind == "survival":
            self.seen = _survival_scores(y[0].astype(int), y[1])[None]
        elif self.kind != "continuous":
            free = (y - self.centre)[: max(1, len(y) - 1)]  # the last class follows from the rest
            self.seen = np.linalg.solve(np.linalg.cholesky(free @ free.T / y.shape[1]), free)
            self.back = y @ self.seen.T / y.shape[1]  # from the contrasts to each class's chance
        self.censored = y[1:] == 0 if self.kind == "survival" else np.zeros(self.seen.shape, bool)
        self.response = self.seen + 0.8 * self.censored

    def turn(self, axes: np.ndarray) -> None:
        """Make the orthonormal columns of `axes` the contrasts."""
        self.seen = self.response = axes.T @ self.seen
        self.back = self.back @ axes

    def _margin(self, mean: np.ndarray, noise: float) -> np.ndarray:
        return (mean - self.seen)[self.censored] / np.sqrt(noise)

    def redraw(self, residual: np.ndarray, noise: float, rng: np.random.Generator) -> None:
        """Draw the censored responses again, and update `residual` to match."""
        if self.kind == "survival":
            mean = self.response - residual
            low = -self._margin(mean, noise)
            draw = truncated_normal(low, np.full_like(low, np.inf), rng)
            residual[self.censored] = draw * np.sqrt(noise)
            self.response = mean + residual

    def log_likelihood(self, mean: np.ndarray, noise: float) -> np.ndarray:
        """Of each row."""
        each = -0.5 * ((self.seen - mean) ** 2 / noise + np.log(noise))
        each[self.censored] = log_ndtr(self._margin(mean, noise))
        return each.sum(axis=0)

    def prediction(self, mean: np.ndarray, noise: float) -> np.ndarray:
        """On the scale that `losses.loss` takes: y, log odds, class logits or log hazard."""
        if self.kind == "continuous":
            return mean
        if self.kind == "survival":
            return -mean / np.sqrt(noise)
        chance = (self.centre + self.back @ mean).clip(0.01, 0.99)
        return logit(chance) if self.kind == "binary" else np.log(chance)


def _survival_scores(rank: np.ndarray, event: np.ndarray) -> np.ndarray:
    at_risk = np.bincount(rank)[::-1].cumsum()[::-1]
    after = np.cumprod(1 - np.bincount(rank, event) / at_risk)
    midway = (after + np.append(1, after[:-1])) / 2
    alive = np.where(event > 0, midway[rank], after[rank])
    return -ndtri(alive.clip(0.25 / len(rank), 1 - 0.25 / len(rank)))
