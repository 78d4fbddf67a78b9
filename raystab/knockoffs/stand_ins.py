"""Cells that stand in for a gap beside them.

Where a signal is missing, a null that is linked to it tells something about y, and its copy does
not. So the gap is filled with its mean given the rest of its row, which leaves the null nothing to
add. Where the link is strong, the copy also keeps the real cell, which leaves the null no lead.
"""

from dataclasses import dataclass

import numpy as np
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
    return kept, _conditional_means(left * ~unknown, unknown, precision)


def _conditional_means(z: np.ndarray, unknown: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Minimise z' precision z over each row's unknown cells, by conjugate gradients."""
    pull, direction, before = -(z @ precision) * unknown, np.zeros_like(z), np.ones((len(z), 1))
    for _ in range(_STEPS):
        step = pull / precision.diagonal()
        size = np.sum(pull * step, axis=1, keepdims=True) + 1e-12
        direction, before = step + size / before * direction, size
        change = direction @ precision * unknown
        length = size / (np.sum(direction * change, axis=1, keepdims=True) + 1e-12)
        z, pull = z + length * direction, pull - length * change
    return z


def as_fills(features: Columns, z: np.ndarray, means: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """(d, n) in the encoded columns' units, from the latent z and its `means`. 0 but in gaps."""
    scores, encoded = features.encoded()
    gaps = np.isnan(features.values)[:, encoded]
    at = np.searchsorted(owner, encoded)
    seen = np.where(gaps, 0, z[:, at] - z[:, at].mean(axis=0))
    slopes = np.sum(seen * scores, axis=0) / np.sum(seen * seen, axis=0).clip(1e-9)
    slopes *= np.array(features.kinds)[encoded] != "categorical"
    slopes *= _reach(gaps) > 0
    return np.ascontiguousarray((gaps * means[:, at] * slopes).T, np.float32)
