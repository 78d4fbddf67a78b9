"""Cells that stand in for a gap beside them.

Where a signal is missing, a null that is linked to it tells something about y, and its copy does
not. So the gap is filled with its mean given the rest of its row, which leaves the null nothing to
add. Where the link is strong, the copy also keeps the real cell, which leaves the null no lead.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy import sparse

from raystab.knockoffs.covariance import best_estimator
from raystab.knockoffs.samplers import Sampler
from raystab.knockoffs.separation import invert
from raystab.table.columns import Columns

LEAD = 0.3  # in standard errors: the most that a null may gain from one strong signal's gaps
_STEPS = 12


@dataclass(frozen=True)
class Kept:
    sampler: Sampler
    cells: np.ndarray  # (n, p) bool
    values: np.ndarray  # of those cells

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        copies = self.sampler.draw(rng)
        copies[:, self.cells] = self.values
        return copies


def matter(gaps: np.ndarray) -> bool:
    return bool(_reach(gaps).max() > LEAD)


def _reach(gaps: np.ndarray) -> np.ndarray:
    """The lead that each column's gaps (n, p) give a null, per unit of partial correlation.

    A column that is mostly empty was not measured, or does not apply, and nothing stands in for it.
    """
    counts = gaps.sum(axis=0)
    return counts / np.sqrt(len(gaps)) * (counts <= len(gaps) / 2)


def stand_ins(
    gaps: np.ndarray, left: np.ndarray, owner: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The cells to keep (n, p), and the mean of every latent gap (n, D) given its row.

    `gaps` is (n, p), and `left` the completed, centred latent columns of the features `owner`.
    A group is kept whole, in each row that lacks a column of another group that is linked to it.
    """
    kept, precision = np.zeros_like(gaps), invert(best_estimator(left)(left))
    partial = np.abs(precision) / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    # A link must be beyond chance, and the stronger the more rows it would take from the test.
    least = 4 / np.sqrt(len(left)) + gaps.mean(axis=0)[owner, None] / 3
    linked = (partial * _reach(gaps)[owner, None] > LEAD) & (partial > least)
    together, unknown = groups[owner, None] == groups[owner], gaps[:, owner]
    kept[:, owner] = unknown @ (sparse.csr_array(linked & ~together) @ sparse.csr_array(together))
    return kept, conditional_means(left, unknown, precision)


def conditional_means(z: np.ndarray, unknown: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """z, with the `unknown` cells of each row set to minimise z' precision z."""
    z = np.multiply(z, ~unknown, order="C")
    _descend(z, np.ascontiguousarray(unknown), np.ascontiguousarray(precision))
    return z


@njit(nogil=True, cache=True)
def _descend(z: np.ndarray, unknown: np.ndarray, precision: np.ndarray) -> None:
    """By conjugate gradients, in place. A row costs in step with its gaps."""
    for row in range(len(z)):
        at = np.flatnonzero(unknown[row])
        if not len(at):
            continue
        inner, pull = np.empty((len(at), len(at))), np.empty(len(at))
        for i, j in enumerate(at):
            pull[i] = -(precision[j] @ z[row])
            for place, k in enumerate(at):
                inner[i, place] = precision[j, k]
        own, direction, before = np.diag(inner), np.zeros(len(at)), 1.0
        for _ in range(min(_STEPS, len(at))):
            step = pull / own
            size = pull @ step + 1e-12
            direction, before = step + size / before * direction, size
            change = inner @ direction
            length = size / (direction @ change + 1e-12)
            pull -= length * change
            for i, j in enumerate(at):
                z[row, j] += length * direction[i]


def as_fills(
    features: Columns, z: np.ndarray, means: np.ndarray, owner: np.ndarray
) -> sparse.csr_array:
    """(d, n) in the encoded columns' units, from the latent z and its `means`. 0 but in gaps."""
    scores, encoded = features.encoded()
    gaps = np.isnan(features.values)[:, encoded]
    at = np.searchsorted(owner, encoded)
    seen = np.where(gaps, 0, z[:, at] - z[:, at].mean(axis=0))
    slopes = np.sum(seen * scores, axis=0) / np.sum(seen * seen, axis=0).clip(1e-9)
    slopes *= np.array(features.kinds)[encoded] != "categorical"
    slopes *= _reach(gaps) > 0
    column, row = np.nonzero(gaps.T)
    fills = means[row, at[column]] * slopes[column]
    return sparse.csr_array((fills, (column, row)), gaps.T.shape, np.float32)
