"""Cells that stand in for a gap beside them.

Where a signal is missing, a null that is linked to it tells something about y, and its copy does
not. A copy that keeps the real cell in those rows gives the null no lead.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from raystab.hypotheses.groups import members
from raystab.knockoffs.covariance import best_estimator
from raystab.knockoffs.samplers import Sampler
from raystab.knockoffs.separation import invert

LEAD = 0.3  # in standard errors: the most that a null may gain from one strong signal's gaps


@dataclass(frozen=True)
class Kept:
    sampler: Sampler
    cells: np.ndarray  # (n, p) bool
    values: np.ndarray  # of those cells

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        copies = self.sampler.draw(rng)
        copies[:, self.cells] = self.values
        return copies


def reach(gaps: np.ndarray) -> np.ndarray:
    """The lead that each column's gaps (n, p) give a null, per unit of partial correlation."""
    return gaps.sum(axis=0) / np.sqrt(len(gaps))


def stand_ins(
    gaps: np.ndarray, left: np.ndarray, owner: np.ndarray, blocks: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """(n, p): whether the row has a gap in a column that is linked to the feature's group.

    `gaps` is (n, p), and `left` the completed, centred latent columns of the features `owner`.
    """
    parts, risk = members(blocks[owner]), reach(gaps)
    estimator, pairs = best_estimator(left[:, max(parts, key=len)]), []
    for block in parts:
        precision = invert(estimator(left[:, block]))
        partial = np.abs(precision) / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
        linked = (partial * risk[owner[block], None] > LEAD) & (partial > 2.5 / np.sqrt(len(left)))
        pairs.append(owner[block][np.argwhere(linked)])
    missing, other = np.concatenate(pairs).T
    apart = groups[missing] != groups[other]
    links = sparse.csr_array(
        (np.ones(apart.sum(), np.float32), (missing[apart], groups[other[apart]])),
        shape=(len(groups), groups.max() + 1),
    )
    return (gaps.astype(np.float32) @ links)[:, groups] > 0
