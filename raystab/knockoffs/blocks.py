"""Splitting a wide table into blocks of columns that are modelled apart."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.cluster.hierarchy import DisjointSet

from raystab.hypotheses.groups import members
from raystab.knockoffs.conditioning import residual
from raystab.knockoffs.covariance import best_rank, principal_loadings
from raystab.table.rows import Rows

DENSE_COLUMNS = 1200


@dataclass(frozen=True)
class Layout:
    """Given `factors` principal components, features in different blocks are independent."""

    blocks: np.ndarray  # a label per feature
    factors: int = 0

    def basis(self, z: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        if not self.factors:
            return covariates
        z = residual(z, covariates)
        return np.hstack([covariates, linalg.orth(z @ principal_loadings(z, self.factors))])


def lay_out(
    scores: np.ndarray, owner: np.ndarray, groups: np.ndarray, covariates: np.ndarray
) -> Layout:
    """Join features along their strongest correlations while a block stays small enough."""
    n, d = scores.shape
    if d <= DENSE_COLUMNS:
        return Layout(np.zeros(len(groups), dtype=int))
    factors = best_rank(residual(scores, covariates))
    z = residual(scores, Layout(groups, factors).basis(scores, covariates))
    size = int(np.clip(n, 250, 900))
    joined = DisjointSet(range(d))
    for group in members(groups[owner]):
        for column in group[1:]:
            joined.merge(group[0], column)
    for j, k in _strongest_links(z).tolist():
        if not joined.connected(j, k) and joined.subset_size(j) + joined.subset_size(k) <= size:
            joined.merge(j, k)
    labels, label, filled = np.zeros(d, dtype=int), 0, 0
    for subset in joined.subsets():
        if filled and filled + len(subset) > 250:
            label, filled = label + 1, 0
        labels[list(subset)] = label
        filled += len(subset)
    return Layout(labels[np.searchsorted(owner, np.arange(len(groups)))], factors)


def _strongest_links(z: np.ndarray, each: int = 3) -> np.ndarray:
    """(links, 2): each column with the earlier ones that it is closest to, strongest first."""
    rows = Rows(len(z)).sample(400)
    unit = np.ascontiguousarray(z[rows].T, np.float32)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True).clip(1e-6)
    links, strengths = [], []
    for start in range(0, len(unit), 256):
        near = unit[start : start + 256] @ unit[: start + 256].T
        np.abs(near, out=near)
        near[:, start:] = np.tril(near[:, start:], -1)
        at = np.arange(len(near))
        for _ in range(each):
            best = near.argmax(axis=1)
            links.append(np.column_stack([start + at, best]))
            strengths.append(near[at, best])
            near[at, best] = 0
    strength = np.concatenate(strengths).round(3)
    order = np.argsort(-strength, kind="stable")
    return np.concatenate(links)[order[strength[order] ** 2 > 2 * np.log(len(unit)) / len(rows)]]
