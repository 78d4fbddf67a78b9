"""Rows that may lend each other their cells, because their fitted values are nearly the same."""

import numpy as np

from raystab.base.kernels import compiled

CELL_ROWS, DIRECTIONS = 8, 6


def donors(
    fitted: np.ndarray, patterns: np.ndarray, copies: int, rng: np.random.Generator
) -> np.ndarray:
    """(copies, n): shuffles of the rows within small cells. `fitted` is (columns, n)."""
    fitted = fitted.round(6).astype(float) + 1e-7 * rng.random(fitted.shape)
    if len(fitted) > 1:
        axes = np.linalg.eigh(np.cov(fitted))[1][:, -DIRECTIONS:]
        fitted = (axes * np.copysign(1, axes[0])).T @ fitted
    order = fitted[0].argsort()  # several times quicker here than in the kernel
    order = order[patterns[order].argsort(kind="stable")]
    return _shuffled(fitted, order, np.bincount(patterns), rng.random((copies, len(order))))


@compiled()
def _shuffled(
    fitted: np.ndarray, order: np.ndarray, sizes: np.ndarray, dice: np.ndarray
) -> np.ndarray:
    """Halve each run of `order` along its widest direction until it is small, then shuffle it."""
    lenders, start, runs = np.empty(dice.shape, np.int64), 0, []
    for size in sizes:
        runs.append((start, start + size, 0))
        start += size
    while runs:
        start, end, sorted_along = runs.pop()
        rows = order[start:end]
        if len(rows) >= 2 * CELL_ROWS:
            along = _widest(fitted, rows) if len(fitted) > 1 else 0
            if along != sorted_along:
                for i, row in enumerate(rows[fitted[along][rows].argsort()]):
                    rows[i] = row
            middle = (start + end) // 2
            runs.append((start, middle, along))
            runs.append((middle, end, along))
            continue
        for copy in range(len(dice)):
            for i, row in enumerate(rows):  # Fisher and Yates, inside out
                other = rows[int(dice[copy, row] * (i + 1))]
                lenders[copy, row] = lenders[copy, other]
                lenders[copy, other] = row
    return lenders


@compiled()
def _widest(fitted: np.ndarray, rows: np.ndarray) -> int:
    best, most = 0, -1.0
    for direction in range(len(fitted)):
        total, squares = 0.0, 0.0
        for row in rows:
            total += fitted[direction, row]
            squares += fitted[direction, row] * fitted[direction, row]
        spread = squares - total * total / len(rows)
        if spread > most:
            best, most = direction, spread
    return best
