"""Where a column's effect would jump, if it were a step."""

import numpy as np
from scipy.special import logsumexp

BINS, REACH = 64, 2.0  # steps are sought between these many bins, within REACH standard deviations


def best_steps(x: np.ndarray, residuals: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """For columns x (U, K, n), each with its own residual (U, C, n).

    Gives the step (U, K, n) that fits best, and the log of what its Bayes factor must pay for that
    choice: the mean of the factor over all places, against its largest.
    """
    units, slots, n = x.shape
    bins = ((x + REACH) * (BINS / (2 * REACH))).clip(0, BINS - 1).astype(np.int64)
    cells = (bins + BINS * np.arange(units * slots).reshape(units, slots, 1)).ravel()

    def totals(weights: np.ndarray | None) -> np.ndarray:
        return np.bincount(cells, weights, units * slots * BINS).reshape(units, slots, BINS)

    counts = totals(None)
    below = counts.cumsum(axis=2)
    centred = residuals - residuals.mean(axis=2, keepdims=True)
    sums = (totals(r.repeat(slots, axis=0).ravel()).cumsum(axis=2) for r in centred.swapaxes(0, 1))
    energy = sum(s**2 for s in sums) * n / (2 * noise * (below * (n - below)).clip(1))
    best = energy.argmax(axis=2)
    price = logsumexp(energy, axis=2, b=counts / n) - energy.max(axis=2)
    share = np.take_along_axis(below, best[..., None], axis=2) / n
    steps = ((bins <= best[..., None]) - share) / np.sqrt(share * (1 - share)).clip(1e-3)
    return steps.astype(np.float32, "C"), price
