"""Finding the features that no knockoff could tell apart."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from raystab.hypotheses.groups import Hypotheses, joined, members
from raystab.knockoffs.conditioning import residual
from raystab.knockoffs.covariance import Estimator
from raystab.knockoffs.margins import normal_scores
from raystab.knockoffs.residuals import pilot_rows
from raystab.knockoffs.separation import invert, whitener
from raystab.table.columns import Columns

LARGEST_JOIN = 30
# From fine to coarse: the correlation that joins features, and the least variance of their own.
COARSENESS = ((0.9, 0.07), (0.75, 0.2), (0.6, 0.3))


def grouped(features: Columns, basis: np.ndarray, gaussian: bool, level: int) -> Hypotheses:
    """At a level of COARSENESS. Sums show on the columns' scale, and monotone links in ranks."""
    if isinstance(rows := pilot_rows(len(basis), len(features.owner)), np.ndarray):
        features, basis = features.on(rows), linalg.orth(basis[rows])
    scores, owner = features.encoded()
    usable = np.ones(len(owner), dtype=bool)
    for j in np.flatnonzero(np.bincount(owner) > 1):
        # A category takes part through its common levels, but for the one that the rest imply.
        shares = np.mean(scores[:, owner == j] > 0, axis=0)
        usable[owner == j] = (shares > 0.03) & (np.arange(len(shares)) != shares.argmax())
    views = [scores] if gaussian else [scores, normal_scores(scores)]
    links = inseparable([residual(view[:, usable], basis) for view in views], *COARSENESS[level])
    return Hypotheses.alone(len(features.names)).joined(owner[usable][links])


def inseparable(views: Sequence[np.ndarray], similar: float, free: float) -> np.ndarray:
    """Links (links, 2) between centred columns that cannot be told apart, in any view of them.

    Columns are clustered where their mean correlation passes `similar`. Then a cluster that keeps
    less than `free` of its variance, given all the others, joins the one that explains it most.
    """
    if views[0].shape[1] < 2:
        return np.empty((0, 2), dtype=int)
    views = [z / z.std(axis=0).clip(1e-3) for z in views]
    distance = (1 - np.max([np.abs(z.T @ z) / len(z) for z in views], axis=0)).clip(0).round(9)
    tree = linkage(squareform(distance, checks=False), "average")
    groups = fcluster(tree, 1 - similar, "distance") - 1
    for z in views:
        groups = _freed(z, groups, free)
    return np.array([(g[0], j) for g in members(groups) for j in g[1:]], dtype=int).reshape(-1, 2)


def _freed(z: np.ndarray, groups: np.ndarray, free: float) -> np.ndarray:
    (n, d), first = z.shape, groups
    covariance = (Estimator(sample_share=1) if n > 2 * d else Estimator(sparse=True))(z)
    precision = invert(covariance) * (1 - d / n if n > 2 * d else 1)
    for _ in range(6):
        stuck = np.flatnonzero(_free_shares(covariance, precision, groups) < free)
        if not len(stuck) or not len(links := _partners(precision, groups, stuck)):
            break
        groups = joined(groups, links)
    # Shares that add up to a whole stay dependent however they are grouped, so joining is no help.
    helped = (_free_shares(covariance, precision, groups) > 0.01)[groups]
    return np.unique(np.where(helped, groups, d + first), return_inverse=True)[1]


def _free_shares(covariance: np.ndarray, precision: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The share of each group's main direction that the other groups leave unexplained."""
    shares = np.zeros(groups.max() + 1)
    shares[groups] = 1 / np.diag(precision)
    for group in (g for g in members(groups) if len(g) > 1):
        values, vectors = np.linalg.eigh(covariance[np.ix_(group, group)])
        main = vectors[:, -1]
        shares[groups[group[0]]] = (
            main @ np.linalg.solve(precision[np.ix_(group, group)], main) / values[-1]
        )
    return shares


def _partners(precision: np.ndarray, groups: np.ndarray, stuck: np.ndarray) -> np.ndarray:
    """For each stuck group, the one with which it has a strong partial correlation, if any."""
    white = whitener(precision, groups)
    total = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    strength = total @ (total @ (white.T @ precision @ white) ** 2).T
    sizes = np.bincount(groups)
    np.fill_diagonal(strength, 0)
    strength[np.sum(strength > 0.1, axis=1) > LARGEST_JOIN] = (
        0  # tied to too many to single one out
    )
    strength[sizes[:, None] + sizes > LARGEST_JOIN] = 0
    taken: set[int] = set()
    links = []
    for group in stuck[np.argsort(-strength[stuck].max(axis=1).round(6), kind="stable")]:
        partner = strength[group].round(6).argmax()
        if strength[group, partner] > 0.25 and not taken & {group, partner}:
            taken |= {group, partner}
            links.append((np.argmax(groups == group), np.argmax(groups == partner)))
    return np.array(links, dtype=int)
