"""Blind screening: cheap scores that choose where a dearer model looks."""

import numpy as np

from raystab.learners.task import Task

PAIRS = 30
SCANNED_SLOTS = 1200
_PART_BYTES = 2**21  # of the table at a time, so that no whole copy is made


def promising_pairs(task: Task, residual: np.ndarray, chance: np.ndarray) -> np.ndarray:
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
    best = np.argpartition(-score.ravel(), min(PAIRS, m * m - 1))[:PAIRS]
    best = np.sort(best[score.ravel()[best] > 0])
    return columns[np.column_stack(np.divmod(best, m))]


def promising_columns(task: Task, rows: np.ndarray, count: int) -> np.ndarray:
    """For each mask in `rows`, the columns that most move the outcome's level or its spread."""
    y = task.target.values
    if task.target.kind == "survival":
        y = y[1:] - y[:1] / y[0].max()
    sign, size = _unit(y, rows), _unit(np.abs(y - y.mean(axis=1, keepdims=True)), rows)
    best = np.zeros((len(rows), task.x.shape[1]))
    for x in task.x:
        x = x.clip(-4, 4)
        far = np.abs(x)
        far = (far - far.mean(axis=1, keepdims=True)) / 0.6  # the spread of |z| for a normal z
        energy = (sign @ x.T) ** 2 + (sign @ far.T) ** 2 + (size @ far.T) ** 2
        best = np.maximum(best, energy.sum(axis=1))
    return np.sort(np.argsort(-best, axis=1, kind="stable")[:, :count], axis=1)


def _unit(y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(masks, outputs, n): centred and of length 1 on the marked rows, and 0 elsewhere."""
    mask = rows[:, None].astype(np.float32)
    centred = (y - (y * mask).sum(axis=2, keepdims=True) / mask.sum(axis=2, keepdims=True)) * mask
    return centred / np.linalg.norm(centred, axis=2, keepdims=True).clip(1e-3)
