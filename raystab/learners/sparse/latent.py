"""The Gaussian response of the sparse model, in which a censored value is drawn anew each sweep."""

import numpy as np
from scipy.special import log_ndtr

from raystab.base.truncated import truncated_normal


class Latent:
    def __init__(self, seen: np.ndarray, censored: np.ndarray) -> None:
        self.seen, self.censored = seen, np.flatnonzero(censored)  # (outputs, n), and rows
        self.response = seen + 0.8 * censored

    def turn(self, axes: np.ndarray) -> None:
        """Make the orthonormal columns of `axes` the outputs."""
        self.seen, self.response = axes.T @ self.seen, axes.T @ self.response

    def _margin(self, mean: np.ndarray, noise: float) -> np.ndarray:
        return (mean - self.seen)[:, self.censored] / np.sqrt(noise)

    def redraw(self, residual: np.ndarray, noise: float, rng: np.random.Generator) -> None:
        """Draw the censored responses again, and update `residual` to match."""
        if len(self.censored):
            mean = self.response - residual
            low = -self._margin(mean, noise)
            draw = truncated_normal(low, np.full_like(low, np.inf), rng)
            residual[:, self.censored] = draw * np.sqrt(noise)
            self.response = mean + residual

    def log_likelihood(self, mean: np.ndarray, noise: float) -> np.ndarray:
        """Of each row."""
        each = -0.5 * ((self.seen - mean) ** 2 / noise + np.log(noise))
        if len(self.censored):
            each[:, self.censored] = log_ndtr(self._margin(mean, noise))
        return each.sum(axis=0)


class LeaveOneOut:
    """Each row's prediction had it been left out: posterior draws weighted by 1 / likelihood."""

    def __init__(self, latent: Latent) -> None:
        self.latent = latent
        self.sum, self.weight = np.zeros_like(latent.seen), np.zeros(latent.seen.shape[1])

    def add(self, mean: np.ndarray, noise: float) -> None:
        weight = np.exp(-self.latent.log_likelihood(mean, noise).clip(min=-300))
        self.sum += weight * mean
        self.weight += weight

    def errors(self) -> np.ndarray:
        return self.latent.seen - self.sum / self.weight
