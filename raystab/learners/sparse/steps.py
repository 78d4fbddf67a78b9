"""Where a column's effect would jump, if it were a step."""

import numpy as np
from scipy.special import logsumexp

from raystab.learners.vectors import kernel

BINS, REACH = 64, 2.0  # steps are sought between these many bins, within REACH standard deviations


def best_steps(
    x: np.ndarray, residuals: np.ndarray, noise: float, at: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For columns x (U, K, n), each with its own residual (U, C, n).

    Gives the step that fits best, `at` these values (U, K, places), and the log of what its Bayes
    factor must pay for that choice: the mean of the factor over all cuts, against its largest.
    """
    n = x.shape[2]
    counts, sums = _totals(_bins(x), residuals)
    below = counts.cumsum(axis=2)
    sums = sums.cumsum(axis=3) - sums.sum(axis=3, keepdims=True) * below / n
    energy = np.sum(sums**2, axis=0) * n / (2 * noise * (below * (n - below)).clip(1))
    best = energy.argmax(axis=2)
    price = logsumexp(energy, axis=2, b=counts / n) - energy.max(axis=2)
    share = np.take_along_axis(below, best[..., None], axis=2) / n
    size = np.sqrt(share * (1 - share)).clip(1e-3)
    low, high = ((side / size).astype(np.float32) for side in (1 - share, -share))
    return np.where(_bins(at) <= best[..., None].astype(np.uint8), low, high), price


def _bins(x: np.ndarray) -> np.ndarray:
    return ((x + REACH) * (BINS / (2 * REACH))).clip(0, BINS - 1).astype(np.uint8, "C")


@kernel
def _totals(bins: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows in each bin (U, K, BINS), and their residuals (C, U, K, BINS)."""
    units, slots, n = bins.shape
    counts, sums = (
        np.zeros((units, slots, BINS)),
        np.zeros((residuals.shape[1], units, slots, BINS)),
    )
    for u in range(units):
        for s in range(slots):
            for i in range(n):
                counts[u, s, bins[u, s, i]] += 1
                for c in range(len(sums)):
                    sums[c, u, s, bins[u, s, i]] += residuals[u, c, i]
    return counts, sums
