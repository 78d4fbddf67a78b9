"""Blind screening: the pairs of columns whose products the sparse model is offered."""

import numpy as np

from raystab.learners.task import Task

PAIRS = 30
SCANNED_SLOTS = 1200
_PART_BYTES = 2**21  # of the table at a time, so that no whole copy is made


def promising_pairs(
    task: Task, residual: np.ndarray, chance: np.ndarray, count: int = PAIRS
) -> np.ndarray:
    """(pairs, 2) columns whose product fits the residual best. `chance` is of a main effect."""
    slots, d, n = task.x.shape
    # A column that acts through a product moves the residual's spread.
    spread = np.abs(residual).sum(axis=0)
    spread -= spread.mean()
    parts = np.array_split(task.x, min(d, 1 + task.x.nbytes // _PART_BYTES), axis=1)
    hint = np.concatenate([(np.abs(part).clip(max=4) @ spread).max(axis=0) for part in parts])
    hint /= np.sqrt(n) * spread.std() + 1e-9
    columns = np.sort(np.argsort(-hint - 5 * chance.sum(axis=1))[: SCANNED_SLOTS // slots])
    m = len(columns)
    x = np.take(task.x, columns, axis=1)
    x.clip(-4, 4, out=x)
    bonus = np.log1p(chance[columns].T * chance.size / max(chance.sum(), 3)).astype(np.float32)
    lead = residual[0] if len(residual) == 1 else np.linalg.svd(residual, full_matrices=False)[2][0]
    lead = lead / np.sqrt(2 * np.vdot(lead, lead))
    score = np.zeros((m, m), np.float32)
    for a in range(slots):
        fit = x[a:].reshape(-1, n) @ (x[a] * lead).T
        score = np.maximum(
            score, (fit.reshape(-1, m, m) ** 2 + bonus[a:, :, None] + bonus[a]).max(axis=0)
        )
    owner = task.owner[columns]
    score = np.maximum(score, score.T) * (owner[:, None] < owner)
    best = np.argpartition(-score.ravel(), min(count, m * m - 1))[:count]
    best = np.sort(best[score.ravel()[best] > 0])
    return columns[np.column_stack(np.divmod(best, m))]
