"""Turning dependent rows into rows that are nearly independent, and back.

A subject's m rows become their m cosine coefficients. The first is sqrt(m) times the mean, the
subject's *level*, and the rest are *contrasts*. For exchangeable rows they are uncorrelated. For
rows in the order of time they nearly are, and their variance falls with their frequency.

Rows are on the last axis, subject after subject, and subjects of one size lie together.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft, sparse

BAND_ROWS, BAND_RATIO = (
    16,
    1.5,
)  # the least count and range of turned rows with one variance
_MATRIX_ROWS = 256  # up to which a product with a matrix is faster than the transform


@dataclass(frozen=True)
class Turning:
    sizes: np.ndarray  # of each subject
    timed: bool

    @cached_property
    def levels(self) -> np.ndarray:
        """The place of each subject's first row, which its level takes."""
        return self.sizes.cumsum() - self.sizes

    @cached_property
    def contrasts(self) -> np.ndarray:
        return np.delete(np.arange(self.sizes.sum()), self.levels)

    def means(self, x: np.ndarray) -> np.ndarray:
        return np.add.reduceat(x, self.levels, axis=-1) / self.sizes

    def spread(self, means: np.ndarray) -> np.ndarray:
        """Each subject's value in all of its rows."""
        return means.repeat(self.sizes, axis=-1)

    def turn(self, x: np.ndarray) -> np.ndarray:
        return self.each(x, lambda rows, _: fft.dct(rows, norm="ortho"))

    def back(self, x: np.ndarray) -> np.ndarray:
        return self.each(x, lambda rows, _: fft.idct(rows, norm="ortho"))

    def each(self, x: np.ndarray, linear: Callable[[np.ndarray, int], np.ndarray]) -> np.ndarray:
        """`linear(rows, place)` maps subjects (count, m) of the size of the one at `place`."""
        out = np.empty(x.shape, x.dtype)
        for size, start, end in self._runs:
            rows = x[..., start:end].reshape(-1, size)
            if size <= min(_MATRIX_ROWS, len(rows) // 2):
                rows = rows @ linear(np.eye(size, dtype=x.dtype), start)
            else:
                rows = linear(rows, start)
            out[..., start:end] = rows.reshape(*x.shape[:-1], end - start)
        return out

    @cached_property
    def _runs(self) -> list[tuple[int, int, int]]:
        first = np.flatnonzero(np.diff(self.sizes, prepend=0))
        edges = np.append(self.levels[first], self.sizes.sum()).tolist()
        return list(zip(self.sizes[first].tolist(), edges[:-1], edges[1:], strict=True))

    @cached_property
    def bands(self) -> np.ndarray:
        """Of each turned row: contrasts by frequency, the lowest first, then levels by size."""
        size = self.spread(self.sizes)
        frequency = (np.arange(len(size)) - self.spread(self.levels)) / size
        bands = np.empty(len(size), dtype=int)
        bands[self.contrasts] = _banded(frequency[self.contrasts]) if self.timed else 0
        bands[self.levels] = bands[self.contrasts].max(initial=-1) + 1 + _banded(self.sizes)
        return bands

    def envelope(self, turned: np.ndarray, free: np.ndarray | None = None) -> np.ndarray:
        """The standard deviation of each cell of (columns, n), from the others in its band.

        `free` is the share of each row that a regression has left.
        """
        n = len(self.bands)
        unit = np.ones(n)
        unit[self.levels] = self.sizes
        total = sparse.csr_array((np.ones(n), (np.arange(n), self.bands)))
        variance = (turned**2 / unit) @ total / np.bincount(self.bands, free).clip(1)
        least = 1e-6 * variance.max(axis=1, keepdims=True) + 1e-12
        return np.sqrt(np.maximum(variance, least)[:, self.bands] * unit)


def _banded(values: np.ndarray) -> np.ndarray:
    ordered, edges, start = np.sort(values), [], 0
    while start + 2 * BAND_ROWS <= len(ordered):
        edge = max(ordered[start + BAND_ROWS - 1], BAND_RATIO * ordered[start])
        start = int(ordered.searchsorted(edge, "right"))
        if start + BAND_ROWS <= len(ordered):
            edges.append(edge)
    return np.searchsorted(edges, values)
