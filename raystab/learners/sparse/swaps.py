"""Moves that hand an effect to a similar column.

A sweep cannot do so: it would pass through a model with both columns or with neither.
"""

import numpy as np

from raystab.base.runs import row_runs
from raystab.learners.sparse.effects import Effects, hold, release
from raystab.learners.sparse.lookup import open_account, project, settle
from raystab.learners.vectors import kernel, lean

TRIES = 8


def likeness(effects: Effects) -> np.ndarray:
    """(U, U) the absolute correlations of the units' lines, with 0 on the diagonal."""
    lines = effects.terms[:, 0, 0] / np.sqrt(effects.norms[:, 0, :1].clip(1e-9), dtype=np.float32)
    n = effects.lookup.codes.shape[1] or lines.shape[1]
    parts = (effects.lookup.in_rows(lines, rows) for rows in row_runs(n, len(lines)))
    found = np.abs(sum((part @ part.T for part in parts), np.float32(0)))
    np.fill_diagonal(found, 0)
    return found


def offers(like: np.ndarray) -> np.ndarray:
    """(U, U) running sums of symmetric weights, by which each unit picks another."""
    return np.cumsum(np.square(np.square(like)) + 1e-6, axis=1, dtype=float)


@kernel
def swap(
    effects: Effects, sums: np.ndarray, residual: np.ndarray, noise: float, rng: np.random.Generator
) -> None:
    """Metropolis and Hastings, with the weights integrated out. The units have one slot."""
    fit = np.empty(effects.coefficients.shape[1:])
    active = np.flatnonzero(effects.shape >= 0)
    open_account(effects.lookup, residual)
    for _ in range(len(active)):
        i = int(rng.random() * len(active))
        u, t = active[i], effects.shape[active[i]]
        release(effects, u, residual)
        now = _log_odds(effects, u, t, residual, noise, fit) - np.log(sums[u, -1])
        for _ in range(TRIES):
            v = np.searchsorted(sums[u], rng.random() * sums[u, -1])
            if effects.shape[v] < 0:
                new = _log_odds(effects, v, t, residual, noise, fit) - np.log(sums[v, -1])
                if np.log(rng.random()) < new - now:
                    u, now = v, new
        _log_odds(effects, u, t, residual, noise, fit)
        hold(effects, u, 0, t, fit, residual, noise, rng)
        active[i] = u
    settle(effects.lookup, residual)


@lean
def _log_odds(
    effects: Effects, u: int, t: int, residual: np.ndarray, noise: float, fit: np.ndarray
) -> float:
    """Of shape t in unit u, up to a constant. `fit` gets t'r."""
    total = effects.slot_prior[u, 0] + effects.occam[u, 0, t] + effects.prices[u, 0, t]
    used = len(fit)
    while effects.variances[t, used - 1, 0] == 0:
        used -= 1
    project(effects.lookup, u, 0, effects.terms[u, 0], effects.norms[u, 0, :used], residual, fit)
    for b in range(used):
        for c in range(len(residual)):
            variance, norm = effects.variances[t, b, c], effects.norms[u, 0, b]
            if variance > 0 and norm > 0:
                total += variance / (1 + variance * norm) * fit[b, c] ** 2 / (2 * noise)
    return total
