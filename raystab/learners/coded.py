"""The slots of a long table, in a byte for each cell.

Each slot of each column has its own levels, which follow from its cells alone, so a copy is treated
like its original. They lose about 2/10,000 of a measurement's variance, and none of a code's.
"""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from raystab.base.runs import runs
from raystab.learners.vectors import kernel

LEVELS = 256


class Coded:
    """It is read and written like an array (K, d, n) of standard scores on their grid."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        self.shape, self.codes = shape, np.empty(shape, np.uint8)
        self.values, self.counts = np.zeros((2, *shape[:2], LEVELS), np.float32)
        # The share of a normal law below each of half the levels.
        reach = ndtri(0.5 / shape[2])
        self._shares = ndtr(np.linspace(reach, -reach, LEVELS // 2 + 1)[1:-1])

    @classmethod
    def of(cls, x: np.ndarray) -> Any:
        found = cls(x.shape)
        found[:, :] = x
        return found

    def beside(self, x: np.ndarray) -> Any:
        """With these columns after its own."""
        slots, d, n = self.shape
        found = Coded((slots, d + x.shape[1], n))
        found.codes[:, :d], found.values[:, :d] = self.codes, self.values
        found.counts[:, :d], found[:, d:] = self.counts, x
        return found

    def __len__(self) -> int:
        return self.shape[0]

    def __setitem__(self, at: tuple[Any, Any], x: np.ndarray) -> None:
        coded = _encoded(np.ascontiguousarray(x).reshape(-1, x.shape[-1]), self._shares)
        self.codes[at], self.values[at], self.counts[at] = (
            part.reshape(*x.shape[:-1], part.shape[1]) for part in coded
        )

    def __getitem__(self, at: tuple[Any, Any]) -> np.ndarray:
        inputs = np.arange(self.shape[0] * self.shape[1]).reshape(self.shape[:2])[at]
        return cells(self, inputs.ravel()).reshape(*inputs.shape, -1)

    def __matmul__(self, weights: np.ndarray) -> np.ndarray:
        return np.hstack([self[:, run] @ weights for run in column_runs(self.shape)])


def cells(
    x: np.ndarray | Coded, inputs: np.ndarray, rows: np.ndarray | None = None, most: float = np.inf
) -> np.ndarray:
    """(inputs, rows) of (K, d, n), kept within +-`most`. Input k d + j is slot k of column j."""
    n, limit = x.shape[2], np.float32(min(most, 1e9))
    at = (np.arange(n) if rows is None else rows).astype(np.uint32)
    if isinstance(x, Coded):
        values = x.values.reshape(-1, LEVELS)[inputs].clip(-limit, limit)
        return _looked_up(x.codes.reshape(-1, n), values, inputs, at)
    return _gathered(x.reshape(-1, n), limit, inputs, at)


def column_runs(shape: tuple[int, ...]) -> list[slice]:
    """A few columns of (K, d, n) at a time, so that no whole copy is made."""
    return runs(shape[1], shape[0] * shape[2])


@kernel
def _gathered(x: np.ndarray, most: float, inputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    found = np.empty((len(inputs), len(rows)), np.float32)
    for j in range(len(inputs)):
        out, own = found[j], x[inputs[j]]
        for i in range(len(rows)):
            out[i] = min(max(own[rows[i]], -most), most)
    return found


@kernel
def _looked_up(
    codes: np.ndarray, values: np.ndarray, inputs: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    found = np.empty((len(inputs), len(rows)), np.float32)
    for j in range(len(inputs)):
        out, own, table = found[j], codes[inputs[j]], values[j]
        for i in range(len(rows)):
            out[i] = table[own[rows[i]]]
    return found


@kernel
def _encoded(x: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A level ends at even steps of the value and at even steps of the normal score.

    So neither a long tail nor a gap between two clusters is lost. Its value is its cells' mean.
    """
    codes, n = np.empty(x.shape, np.uint8), x.shape[1]
    values, counts = np.zeros((len(x), LEVELS), np.float32), np.zeros((len(x), LEVELS), np.float32)
    points = np.empty(n, np.int32)
    for j in range(len(x)):
        low, high = np.int32(2**30), np.int32(-(2**30))
        for i in range(n):
            points[i] = np.int32(x[j, i] * np.float32(2**12))
            low, high = min(low, points[i]), max(high, points[i])
        ties, levels = np.zeros(high - low + 1, np.int32), np.empty(high - low + 1, np.uint8)
        for i in range(n):
            ties[np.uint32(points[i] - low)] += 1
        sums, below, by_rank = np.zeros(LEVELS), 0, 0
        for point in range(len(ties)):
            if ties[point]:
                while by_rank < len(shares) and shares[by_rank] * n < below + ties[point] / 2:
                    by_rank += 1
                levels[point] = level = by_rank + point * (LEVELS // 2) // len(ties)
                counts[j, level] += ties[point]
                sums[level] += ties[point] * (point + low) / 2**12
                below += ties[point]
        for level in range(LEVELS):
            values[j, level] = sums[level] / max(1, counts[j, level])
        for i in range(n):
            codes[j, i] = levels[np.uint32(points[i] - low)]
    return codes, values, counts
