"""Sequential conditional independent tuples (SCIT).

Each group in turn is regressed on its most correlated neighbours and on their earlier copies.
The copies of a neighbour are exchangeable, so their mean stands for all. Arrays have a row for
each of the table's columns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from raystab.base.runs import row_runs, runs
from raystab.hypotheses.groups import members
from raystab.knockoffs.covariance import principal_loadings
from raystab.knockoffs.margins import Parts
from raystab.knockoffs.matching import donors
from raystab.knockoffs.residuals import Residuals, pilot_rows
from raystab.knockoffs.samplers import Parted
from raystab.table.storage import compact


class Step(NamedTuple):
    columns: np.ndarray  # of one group
    sources: np.ndarray  # the neighbours, then d + each neighbour that has been copied


@dataclass(frozen=True)
class Sequence:
    z: np.ndarray  # (d, n) standard scores
    covariates: np.ndarray  # (n, c) an orthonormal basis
    loadings: np.ndarray  # (d, factors)
    steps: list[Step]

    @classmethod
    def plan(
        cls,
        z: np.ndarray,
        groups: np.ndarray,
        covariates: np.ndarray,
        neighbours: int,
        factors: int,
    ) -> "Sequence":
        """For z (n, d)."""
        left, done, steps = Residuals(z, covariates), np.zeros(len(groups), dtype=bool), []
        strength = np.abs(left.products()).round(6)
        for group in members(groups):
            near = strength[group].max(axis=0)
            near[group] = 0
            order = np.argsort(-near, kind="stable")[:neighbours]
            found = order[near[order] > 0]
            steps.append(Step(group, np.append(found, len(done) + found[done[found]])))
            done[group] = True
        loadings = principal_loadings(left[pilot_rows(*z.shape)], factors)
        return cls(np.ascontiguousarray(z.T), covariates, loadings, steps)

    def regress(self, copied: Callable[[int, np.ndarray, np.ndarray], np.ndarray]) -> None:
        """Call `copied(step, real, fitted)` for each group; it gives the mean of the new copies."""
        kind = np.promote_types(self.z.dtype, np.float32)
        basis, loadings = (np.asarray(a, kind) for a in (self.covariates, self.loadings))
        d, n = self.z.shape
        known = np.zeros((2 * d, n), kind)
        for run in runs(d, n):
            known[run] = self.z[run]
            known[run] -= known[run] @ basis @ basis.T
        scores = loadings.T @ known[:d]
        for number, (columns, sources) in enumerate(self.steps):
            errors = known[columns]
            if len(sources) + len(scores):
                _take_out(errors, known, sources, scores, loadings[columns].T)
            real = self.z[columns].astype(kind)
            mean = copied(number, real, real - errors).astype(kind, copy=False)
            known[d + columns] = mean - mean @ basis @ basis.T


def _take_out(
    errors: np.ndarray, known: np.ndarray, sources: np.ndarray, scores: np.ndarray, own: np.ndarray
) -> None:
    """Their fit on the `sources`, and on the factors' `scores` less their `own` part in those."""

    def design(rows: slice) -> np.ndarray:
        return np.concatenate([known[sources, rows], scores[:, rows] - own @ errors[:, rows]])

    *others, first = row_runs(known.shape[1], len(sources) + len(scores))
    held = design(first)
    gram, cross = held @ held.T, held @ errors[:, first].T
    for rows in others:
        gram, cross = gram + (x := design(rows)) @ x.T, cross + x @ errors[:, rows].T
    gram.flat[:: len(gram) + 1] = 1.0001 * gram.diagonal() + 1e-6
    weights = lapack.dposv(gram, cross)[1].T.astype(errors.dtype)
    errors[:, first] -= weights @ held
    for rows in others:
        errors[:, rows] -= weights @ design(rows)


@dataclass(frozen=True)
class PermutedResiduals:
    """He et al.: a copy is the fitted value plus another row's residual."""

    sequence: Sequence
    copies: int

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        z = self.sequence.z
        out = np.empty((len(z), self.copies, z.shape[1]))

        def copied(step: int, real: np.ndarray, fitted: np.ndarray) -> np.ndarray:
            columns = self.sequence.steps[step].columns
            rows = rng.permuted(np.tile(np.arange(z.shape[1]), (self.copies, 1)), axis=1)
            out[columns] = drawn = fitted[:, None] + (real - fitted)[:, rows]
            return drawn.mean(axis=1)

        self.sequence.regress(copied)
        return out.transpose(1, 2, 0)


@dataclass(frozen=True)
class MatchedRows(Parted):
    """A copy takes the cells of a row with the same gaps and nearly the same fitted values.

    So it has its feature's support, and a group keeps every relation among its members.
    """

    sequence: Sequence
    values: np.ndarray  # (p, n)
    features: list[np.ndarray]  # of each step
    patterns: list[np.ndarray]  # of each step: a label for each row's pattern of gaps
    copies: int

    @classmethod
    def of(
        cls, sequence: Sequence, values: np.ndarray, owner: np.ndarray, copies: int
    ) -> "MatchedRows":
        features = [np.unique(owner[step.columns]) for step in sequence.steps]
        whole, gaps = np.zeros(len(values), np.uint8), np.isnan(values.T)
        patterns = [_patterns(gaps[f]) if gaps[f].any() else whole for f in features]
        return cls(sequence, compact(np.ascontiguousarray(values.T)), features, patterns, copies)

    def parts(self, rng: np.random.Generator) -> Parts:
        sequence, n = self.sequence, self.values.shape[1]
        out = np.empty((len(self.values), self.copies, n), self.values.dtype)

        def copied(step: int, real: np.ndarray, fitted: np.ndarray) -> np.ndarray:
            rows = donors(fitted, self.patterns[step], self.copies, rng)
            out[self.features[step]] = self.values[self.features[step]].take(rows, axis=1)
            return real.take(rows, axis=1).sum(axis=1) / len(rows)

        sequence.regress(copied)
        return ((run, out[run].astype(float).transpose(1, 2, 0)) for run in runs(len(out), n))


def _patterns(gaps: np.ndarray) -> np.ndarray:
    """Of (columns, n). A row without a gap has the label 0."""
    lacking = gaps.any(axis=0)
    kinds, found = np.unique(np.packbits(gaps[:, lacking].T, axis=1), axis=0, return_inverse=True)
    labels = np.zeros(gaps.shape[1], np.min_scalar_type(len(kinds)))
    labels[lacking] = found + 1
    return labels
