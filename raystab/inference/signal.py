"""Two simpler questions than the list's: is there any signal, and is a column associated alone?

Columns x (n, d) and responses y (n, C) come whitened and less the covariates, which `basis` spans.
"""

from collections.abc import Iterable

import numpy as np
from scipy import linalg
from scipy.special import betaincc

from raystab.base.streams import stream

_FEWEST, _MOST, _WORK, _HELD_CELLS, _PART_CELLS = 199, 999, 2e10, 2**23, 2**20


def signal_p(
    parts: Iterable[np.ndarray],
    width: int,
    y: np.ndarray,
    basis: np.ndarray,
    units: np.ndarray | None,
) -> float:
    """The largest and the total squared correlation, each against shuffled responses.

    Independent rows are permuted. Dependent ones change their sign by whole `units`. The lesser of
    the two p-values is calibrated by the same shuffles. The `parts` have `width` columns in all.
    """
    (n, outputs), rng = y.shape, stream(0, "signal")
    y, basis = (a.astype(np.float32) for a in (y.T, basis))
    shuffles = int(np.clip(min(_WORK // width, _HELD_CELLS) // (n * outputs), _FEWEST, _MOST))

    def shuffled() -> np.ndarray:
        if units is None:
            return y[:, rng.permutation(n)]
        return y * rng.choice(np.array([-1, 1], np.float32), units.max() + 1)[units]

    responses = np.vstack([y, *(shuffled() for _ in range(shuffles))])
    responses -= responses @ basis @ basis.T
    responses = _unit(responses.T).T
    statistics = np.zeros((2, shuffles + 1))
    for x in (_unit(part).astype(np.float32) for part in parts):
        for start in range(0, x.shape[1], step := max(1, _PART_CELLS // (shuffles * outputs))):
            squares = (responses @ x[:, start : start + step]).reshape(shuffles + 1, -1) ** 2
            statistics[0] = np.maximum(statistics[0], squares.max(axis=1))
            statistics[1] += squares.sum(axis=1)
    above = np.sum(statistics[:, None] >= statistics[:, :, None] * (1 - 1e-5), axis=2).min(axis=0)
    return float(np.mean(above <= above[0]))


def marginal_p(x: np.ndarray, owner: np.ndarray, y: np.ndarray, free: float) -> np.ndarray:
    """Of each feature's linear association, by Pillai's trace; for one response, the F test."""
    y = linalg.orth(y, 1e-4)
    trace, widths = np.bincount(owner, np.sum((_unit(x).T @ y) ** 2, axis=1)), np.bincount(owner)
    for j in np.flatnonzero(widths > 1):
        span = linalg.orth(x[:, owner == j], 1e-3)
        trace[j], widths[j] = np.sum((span.T @ y) ** 2), max(1, span.shape[1])
    outputs = max(1, y.shape[1])
    least, most = np.minimum(widths, outputs), np.maximum(widths, outputs)
    return betaincc(least * most / 2, least * (free - most).clip(1) / 2, (trace / least).clip(0, 1))


def bh(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p-values."""
    order = np.argsort(-p)
    q = np.empty(len(p))
    q[order] = np.minimum.accumulate(p[order] * len(p) / np.arange(len(p), 0, -1))
    return q


def _unit(columns: np.ndarray) -> np.ndarray:
    """A column that the covariates have used up counts for nothing."""
    norms = np.linalg.norm(columns, axis=0)
    return columns / np.where(norms > 1e-2, norms, np.inf)
