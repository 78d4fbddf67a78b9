"""Cells that stand in for a gap beside them.

Where a signal is missing, a null that is linked to it tells something about y, and its copy does
not. So the gap is filled with its mean given the rest of its row, which leaves the null nothing to
add. Where the link is strong, the copy also keeps the real cell, which leaves the null no lead.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from raystab.base.kernels import compiled
from raystab.base.runs import runs
from raystab.knockoffs.margins import Parts
from raystab.knockoffs.residuals import Residuals
from raystab.knockoffs.samplers import Parted, Sampler, in_parts
from raystab.knockoffs.separation import invert
from raystab.table.columns import Columns

LEAD = 0.3  # in standard errors: the most that a null may gain from one strong signal's gaps
_STEPS = 12


@dataclass(frozen=True)
class Kept(Parted):
    sampler: Sampler
    cells: np.ndarray  # (n, p) bool
    values: np.ndarray  # of those cells, column after column

    @classmethod
    def of(cls, sampler: Sampler, cells: np.ndarray, features: Columns) -> "Kept":
        return cls(sampler, cells, features.values.T[cells.T])

    def parts(self, rng: np.random.Generator) -> Parts:
        done = 0
        for run, copies in in_parts(self.sampler, rng):
            columns, rows = np.nonzero(self.cells[:, run].T)
            copies[:, rows, columns] = self.values[done : (done := done + len(rows))]
            yield run, copies


def matter(gaps: np.ndarray) -> bool:
    return bool(_reach(gaps).max() > LEAD)


def _reach(gaps: np.ndarray) -> np.ndarray:
    """The lead that each column's gaps (n, p) give a null, per unit of partial correlation.

    A column that is mostly empty was not measured, or does not apply, and nothing stands in for it.
    """
    counts = gaps.sum(axis=0)
    return counts / np.sqrt(len(gaps)) * (counts <= len(gaps) / 2)


def stand_ins(
    gaps: np.ndarray, left: Residuals, owner: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The cells to keep (n, p), and the mean of every latent gap (n, D) given its row.

    `gaps` is (n, p), and `left` is of the completed latent columns of the features `owner`.
    A group is kept whole, in each row that lacks a column of another group that is linked to it.
    """
    kept, precision = np.zeros_like(gaps), invert(left.covariance()[1])
    partial = np.abs(precision) / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    # A link must be beyond chance, and the stronger the more rows it would take from the test.
    least = 4 / np.sqrt(len(gaps)) + gaps.mean(axis=0)[owner, None] / 3
    linked = (partial * _reach(gaps)[owner, None] > LEAD) & (partial > least)
    together, means = groups[owner, None] == groups[owner], np.empty_like(left.z)
    reached = sparse.csr_array(linked & ~together) @ sparse.csr_array(together)
    for rows in left.runs:
        unknown = gaps[rows, owner]
        kept[rows, owner] = unknown @ reached
        means[rows] = left.fitted(rows) + conditional_means(left[rows], unknown, precision)
    return kept, means


def conditional_means(z: np.ndarray, unknown: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """z, with each row's `unknown` cells set to minimise z' precision z, by conjugate gradients."""
    z, (rows, columns) = z * ~unknown, np.divmod(np.flatnonzero(unknown), z.shape[1])
    starts, own = rows.searchsorted(np.arange(len(z) + 1)), precision.diagonal()[columns]
    pull, precision = -(z @ precision)[rows, columns], np.ascontiguousarray(precision)
    means, direction, before = np.zeros(len(rows)), np.zeros(len(rows)), np.ones(len(rows))
    for _ in range(_STEPS):
        size = np.bincount(rows, pull**2 / own)[rows] + 1e-12
        direction[:], before[:] = pull / own + size / before * direction, size
        _times(precision, starts, columns, direction, change := np.empty(len(rows)))
        length = size / (np.bincount(rows, direction * change)[rows] + 1e-12)
        means += length * direction
        pull -= length * change
    z[rows, columns] = means
    return z


@compiled(fastmath=True)
def _times(
    matrix: np.ndarray, starts: np.ndarray, columns: np.ndarray, cells: np.ndarray, out: np.ndarray
) -> None:
    """Sparse rows times a symmetric matrix, at their own cells alone."""
    for row in range(len(starts) - 1):
        for i in range(starts[row], starts[row + 1]):
            total = 0.0
            for k in range(starts[row], starts[row + 1]):
                total += matrix[columns[i], columns[k]] * cells[k]
            out[i] = total


def as_fills(
    features: Columns, z: np.ndarray, means: np.ndarray, owner: np.ndarray
) -> sparse.csr_array:
    """(d, n) in the encoded columns' units, from the latent z and its `means`. 0 but in gaps."""
    n, fills = len(z), []
    for run in runs(len(features.names), n):
        which = np.arange(run.start, run.stop)
        scores, encoded = (part := features.take(which)).encoded()
        gaps, at = np.isnan(part.values)[:, encoded], np.searchsorted(owner, which[encoded])
        seen = np.where(gaps, 0, z[:, at] - z[:, at].mean(axis=0, dtype=float))
        slopes = np.sum(seen * scores, axis=0) / np.sum(seen * seen, axis=0).clip(1e-9)
        slopes *= np.array(part.kinds)[encoded] != "categorical"
        slopes *= _reach(gaps) > 0
        column, row = np.nonzero(gaps.T)
        found = means[row, at[column]] * slopes[column]
        fills.append(sparse.csr_array((found, (column, row)), gaps.T.shape, np.float32))
    return sparse.vstack(fills, format="csr")
