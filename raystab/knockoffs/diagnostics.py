"""Checks on knockoffs from X alone. They can refute a model, and never certify one."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri

from raystab.base.streams import stream
from raystab.knockoffs.samplers import Sampler, in_parts
from raystab.table.columns import Columns
from raystab.table.rows import STRETCHES, Rows

FLAGGED_SHARE = 0.3
MATERIAL_CORRELATION = 0.15
GLARING_CORRELATION = 0.3
UNRESOLVED = 0.05
_COLUMNS, _ROWS = 800, 5000


@dataclass(frozen=True)
class Diagnostics:
    separation: np.ndarray  # 1 - the correlation of each feature with its copy
    flagged: float = 0  # the share of features in a pair that fails the swap test
    flagged_squares: float = 0  # the same, on squared columns
    off_support: float = 0  # the share of features whose copy has another support, zeros or tails
    # (pairs, 2) features whose relation the copies plainly miss
    glaring: np.ndarray = field(default_factory=lambda: np.empty((0, 2), dtype=int))

    @classmethod
    def joined(cls, parts: list["Diagnostics"]) -> "Diagnostics":
        shares = [(part.flagged, part.flagged_squares, part.off_support) for part in parts]
        means = np.average(shares, axis=0, weights=[len(part.separation) for part in parts])
        return cls(np.concatenate([part.separation for part in parts]), *means.tolist())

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


def separation(features: Columns, sampler: Sampler) -> np.ndarray:
    each = _with_copy(features, sampler)
    return np.concatenate(
        [_separation(*part.encoded(), part.encoded(copy)[0]) for part, copy in each]
    )


def _with_copy(features: Columns, sampler: Sampler) -> Iterator[tuple[Columns, np.ndarray]]:
    """A few features at a time."""
    for run, copies in in_parts(sampler, stream(0, "diagnostics")):
        yield features.take(np.arange(run.start, run.stop)), copies[0]


def _separation(real: np.ndarray, owner: np.ndarray, fake: np.ndarray) -> np.ndarray:
    return np.bincount(owner, np.mean((real - fake) ** 2, axis=0) / 2) / np.bincount(owner)


def diagnose(features: Columns, sampler: Sampler, groups: np.ndarray, every: Rows) -> Diagnostics:
    rows, units, found = every.sample(_ROWS), every.units(STRETCHES).max() + 1, []
    for part, copy in _with_copy(features, sampler):
        (real, owner), fake = part.encoded(), part.encoded(copy)[0]
        sample = (scores.T.take(rows, axis=1).astype(np.float32) for scores in (real, fake))
        found.append((_separation(real, owner, fake), _off_support(part, copy, units), *sample))
    apart, off_support, real, fake = map(np.concatenate, zip(*found, strict=True))
    columns, owner = _neighbours(real), features.owner
    real, fake = (a[columns].clip(-4, 4).T for a in (real, fake))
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
    return Diagnostics(apart, plain, squares, float(off_support.mean()), glaring)


def _neighbours(z: np.ndarray) -> np.ndarray:
    """Of many columns (d, n), those nearest to the first stand for the rest."""
    if len(z) <= _COLUMNS:
        return np.arange(len(z))
    return np.argsort(-np.abs(z @ z[0].astype(float)).round(6), kind="stable")[:_COLUMNS]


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


def _off_support(features: Columns, copy: np.ndarray, units: int) -> np.ndarray:
    """Of each feature, by the Kolmogorov-Smirnov distance at nine of its own quantiles."""
    shares = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])
    present = np.sum(~np.isnan(features.values), axis=0)
    distance = np.zeros(len(present))
    for j, column in enumerate(features.values.T):
        real, fake = np.sort(column), np.sort(copy[:, j])
        cuts = real[(shares * present[j]).astype(int)]
        distance[j] = abs(real.searchsorted(cuts, "right") - fake.searchsorted(cuts, "right")).max()
    return distance / present > 0.02 + 2.3 / np.sqrt(present.clip(max=units))
