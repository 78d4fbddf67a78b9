"""Blind screening: the pairs of columns whose products the sparse model is offered."""

import numpy as np

from raystab.base.runs import runs
from raystab.learners.coded import cells, column_runs
from raystab.learners.sparse.lookup import FAR
from raystab.learners.task import Task

PAIRS = 30
SCANNED_SLOTS = 1200
_RUN_CELLS = 2**20  # of the scanned slots at a time


def promising_pairs(
    task: Task, residual: np.ndarray, chance: np.ndarray, count: int = PAIRS
) -> np.ndarray:
    """(pairs, 2) columns whose product fits the residual best. `chance` is of a main effect."""
    slots, d, n = task.x.shape
    # A column that acts through a product moves the residual's spread.
    spread = np.abs(residual).sum(axis=0)
    spread -= spread.mean()
    parts = (task.x[:, run] for run in column_runs(task.x.shape))
    hint = np.concatenate([(np.abs(part).clip(max=FAR) @ spread).max(axis=0) for part in parts])
    hint /= np.sqrt(n) * spread.std() + 1e-9
    columns = np.sort(np.argsort(-hint - 5 * chance.sum(axis=1))[: SCANNED_SLOTS // slots])
    m, inputs = len(columns), (d * np.arange(slots)[:, None] + columns).ravel()
    bonus = np.log1p(chance[columns].T * chance.size / max(chance.sum(), 3)).astype(np.float32)
    lead = residual[0] if len(residual) == 1 else np.linalg.svd(residual, full_matrices=False)[2][0]
    lead = lead / np.sqrt(2 * np.vdot(lead, lead))
    fits = [np.zeros(((slots - a) * m, m), np.float32) for a in range(slots)]
    for rows in runs(n, len(inputs), _RUN_CELLS):
        x = cells(task.x, inputs, np.arange(n)[rows], FAR)
        for a, fit in enumerate(fits):
            fit += x[a * m :] @ (x[a * m : (a + 1) * m] * lead[rows]).T
    score = np.zeros((m, m), np.float32)
    for a, fit in enumerate(fits):
        each = fit.reshape(-1, m, m) ** 2 + bonus[a:, :, None] + bonus[a]
        score = np.maximum(score, each.max(axis=0))
    owner = task.owner[columns]
    score = np.maximum(score, score.T) * (owner[:, None] < owner)
    best = np.argpartition(-score.ravel(), min(count, m * m - 1))[:count]
    best = np.sort(best[score.ravel()[best] > 0])
    return columns[np.column_stack(np.divmod(best, m))]
