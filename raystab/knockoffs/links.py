"""A sparse model of a correlation matrix: each column regressed on a few earlier ones.

Columns are taken in the order in which a tree of the strongest correlations grows. On a chain,
such as a genome, one parent is then enough, however the columns were shuffled.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

FLOOR = 1e-4  # the least share of a column's variance that is its own
_CANDIDATES, _LINKS = 24, 12


@dataclass(frozen=True)
class Links:
    parents: np.ndarray  # (p, candidates)
    weights: np.ndarray  # the same shape, and 0 for a candidate that was not taken
    variance: np.ndarray  # (p,) what the parents leave
    places: np.ndarray  # (p,) each column's place in the fields above

    @classmethod
    def fit(cls, sample: np.ndarray, rows: int) -> "Links":
        """Parents are added one by one while they are significant."""
        p, order = len(sample), tree_order(sample)
        sample = sample[order][:, order]
        near = _nearest_earlier(sample)
        gram = sample[near[:, :, None], near[:, None]] + 10 * FLOOR * np.eye(near.shape[1])
        target = np.take_along_axis(sample, near, axis=1)
        free, chosen = near < np.arange(p)[:, None], np.zeros(near.shape, dtype=bool)
        left, cross, variance = gram.copy(), target.copy(), np.ones(p)
        for _ in range(_LINKS):
            own = np.einsum("jkk->jk", left).clip(FLOOR)
            gain = np.where(free & ~chosen, cross**2 / own, 0)
            j = np.flatnonzero(
                rows * gain.max(axis=1) > (2 * np.log(p) + 2) * variance.clip(10 * FLOOR)
            )
            if not len(j):
                break
            k = gain[j].argmax(axis=1)
            chosen[j, k] = True
            variance[j] -= gain[j, k]
            weight = left[j, k] / own[j, k, None]
            cross[j] -= weight * cross[j, k, None]
            left[j] -= weight[:, :, None] * left[j, k][:, None]
        taken = np.argsort(~chosen, axis=1, kind="stable")[:, : max(1, chosen.sum(axis=1).max())]
        near, target, chosen = (np.take_along_axis(a, taken, 1) for a in (near, target, chosen))
        gram = gram[np.arange(p)[:, None, None], taken[:, :, None], taken[:, None]]
        gram = np.where(chosen[:, :, None] & chosen[:, None], gram, np.eye(near.shape[1]))
        weights = np.linalg.solve(gram, (target * chosen)[..., None])[..., 0]
        return cls(near, weights, variance.clip(FLOOR), order.argsort())

    def covariance(self) -> np.ndarray:
        """Row by row: a column's covariance with the earlier ones is that of its parents."""
        out = np.diag(self.variance)
        for j in np.flatnonzero(self.weights.any(axis=1)).tolist():
            parents, weights = self.parents[j], self.weights[j]
            out[j, :j] = out[:j, j] = weights @ out[parents, :j]
            out[j, j] += weights @ out[j, parents]
        return out[self.places][:, self.places]

    def precision(self) -> sparse.csr_array:
        p, count = self.parents.shape
        at = np.repeat(np.arange(p), count), self.parents.ravel()
        lower = sparse.eye_array(p) - sparse.csr_array((self.weights.ravel(), at), shape=(p, p))
        lower = lower[:, self.places]
        return sparse.csr_array(lower.T @ sparse.diags_array(1 / self.variance) @ lower)


def tree_order(sample: np.ndarray) -> np.ndarray:
    """Prim's order: next comes the column that is most correlated with an earlier one."""
    strength = np.abs(sample)
    order, pull = np.zeros(len(sample), dtype=int), strength[0].copy()
    for place in range(1, len(sample)):
        pull[order[:place]] = -1
        order[place] = pull.argmax()
        np.maximum(pull, strength[order[place]], out=pull)
    return order


def _nearest_earlier(sample: np.ndarray) -> np.ndarray:
    """The columns most correlated with each, closest first, and the earliest of equals."""
    distance = np.abs(np.tril(sample, -1))
    np.negative(distance, out=distance)
    count = min(_CANDIDATES, len(sample))
    cut = np.partition(distance, count - 1, axis=1)[:, count - 1, None]
    rows, columns = np.nonzero(distance <= cut)
    order = np.lexsort((distance[rows, columns], rows))
    return columns[order][np.searchsorted(rows, np.arange(len(sample)))[:, None] + np.arange(count)]
