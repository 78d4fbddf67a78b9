"""Checks on knockoffs from X alone. They can refute a model, and never certify one."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from raystab.hypotheses.groups import members
from raystab.table.columns import Columns
from raystab.table.rows import STRETCHES, Rows

FLAGGED_SHARE = 0.3
MATERIAL_CORRELATION = 0.15
GLARING_CORRELATION = 0.3
UNRESOLVED = 0.05
_COLUMNS, _ROWS = 800, 5000


@dataclass(frozen=True)
class Diagnostics:
    flagged: float  # the share of features in a pair that fails the swap test
    flagged_squares: float  # the same, on squared columns
    off_support: float  # the share of features whose copy has another support, zeros or tails
    separation: np.ndarray  # 1 - the correlation of each feature with its copy
    glaring: np.ndarray  # (pairs, 2) features whose relation the copies plainly miss

    @property
    def worst(self) -> float:
        return max(self.flagged, self.flagged_squares, self.off_support)

    @property
    def passed(self) -> bool:
        return self.worst <= FLAGGED_SHARE

    def unresolved(self, groups: np.ndarray) -> np.ndarray:
        """Features whose whole group is so like its copy that it cannot be discovered."""
        best = np.zeros(groups.max() + 1)
        np.maximum.at(best, groups, self.separation)
        return best[groups] < UNRESOLVED


def diagnose(
    features: Columns, copy: np.ndarray, groups: np.ndarray, blocks: np.ndarray, every: Rows
) -> Diagnostics:
    (real, owner), fake = features.encoded(), features.encoded(copy)[0]
    gap = np.mean((real - fake) ** 2, axis=0) / 2
    separation = np.bincount(owner, gap) / np.bincount(owner)
    rows = every.sample(_ROWS)
    share = _COLUMNS / len(owner)
    columns = np.concatenate([_neighbours(real, rows, b, share) for b in members(blocks[owner])])
    real, fake = (a[rows][:, columns].clip(-4, 4).astype(np.float32) for a in (real, fake))
    feature = np.tile(owner[columns], 2)
    differences = np.hstack([real - fake, real**2 - fake**2])
    if not every.independent:
        differences = every.take(rows).turning.turn(differences.T).T
    failing = _swap_test(differences, groups[feature])
    m, tested = len(columns), len(np.unique(feature))
    plain = len(np.unique(feature[:m][failing[:m, :m].any(axis=1)])) / tested
    squares = len(np.unique(feature[failing[:, m:].any(axis=1)])) / tested
    worst = np.flatnonzero(failing.max(axis=1) > GLARING_CORRELATION)
    glaring = np.column_stack([feature[worst], feature[failing[worst].argmax(axis=1)]])
    off_support = _off_support(features, copy, every.units(STRETCHES).max() + 1)
    return Diagnostics(plain, squares, off_support, separation, glaring)


def _neighbours(z: np.ndarray, rows: np.ndarray, block: np.ndarray, share: float) -> np.ndarray:
    """In a wide table, the columns nearest to a block's first stand for the rest."""
    if share >= 1:
        return block
    part = z[np.ix_(rows, block)]
    nearest = np.argsort(-np.abs(part[:, 0] @ part).round(6), kind="stable")
    return block[nearest[: max(1, round(share * len(block)))]]


def _swap_test(d: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """|corr(d_j, d_k)| for the pairs that fail, and 0 for the rest.

    Swapping j with its copy flips the sign of d_j, so z = sum d_j d_k / sqrt(sum d_j^2 d_k^2) is
    about N(0, 1) across groups. A pair fails past the Bonferroni cut. Enough rows refute any
    model, so the two differences must also correlate materially.
    """
    cross = np.abs(d.T @ d)
    scale = np.sqrt(np.diag(cross) + 1e-12)
    failing = cross / np.outer(scale, scale)
    failing *= (failing > MATERIAL_CORRELATION) & (groups[:, None] != groups)
    suspects = np.flatnonzero(failing.any(axis=0))
    squares, pairs = d[:, suspects] ** 2, np.ix_(suspects, suspects)
    cut = float(ndtri(0.025 / max(1000, 2 * d.shape[1])))
    failing[pairs] *= cross[pairs] ** 2 > cut**2 * (squares.T @ squares)
    return failing


def _off_support(features: Columns, copy: np.ndarray, units: int) -> float:
    """By the Kolmogorov-Smirnov distance, taken at nine of each column's own quantiles."""
    shares = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])
    present = np.sum(~np.isnan(features.values), axis=0)
    distance = np.zeros(len(present))
    for j, column in enumerate(features.values.T):
        real, fake = np.sort(column), np.sort(copy[:, j])
        cuts = real[(shares * present[j]).astype(int)]
        distance[j] = abs(real.searchsorted(cuts, "right") - fake.searchsorted(cuts, "right")).max()
    return float(np.mean(distance / present > 0.02 + 2.3 / np.sqrt(present.clip(max=units))))
