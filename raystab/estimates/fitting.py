"""Regression by Newton's method, with errors and tests that go by subject.

The tests hold it to statsmodels, which takes longer to import than all of these fits take.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, ndtri, stdtrit

from raystab.estimates.families import Family, Gaussian, Local
from raystab.table.whitening import Whitening

Z95 = float(ndtri(0.975))


@dataclass(frozen=True)
class Regression:
    family: Family  # with y whitened
    units: np.ndarray  # (n,) rows with the same number may depend on each other
    white: Whitening = field(default_factory=Whitening)
    doubt: float = np.inf  # the most by which the sandwich may divide a test's statistic

    def whitened(self, x: np.ndarray) -> np.ndarray:
        return self.white(x.T).T

    @cached_property
    def count(self) -> int:
        return len(np.unique(self.units))

    def by_unit(self, shares: np.ndarray) -> np.ndarray:
        n = len(shares)
        if self.count == n:
            return shares
        return sparse.csr_array((np.ones(n), (self.units, np.arange(n)))) @ shares

    def fit(
        self,
        x: np.ndarray,
        start: np.ndarray | None = None,
        penalty: np.ndarray | None = None,
        steps: int = 40,
    ) -> "Fit":
        """The first column of x is 1. `start` may be for the first few columns."""
        x, family, beta = self.whitened(x), self.family, np.zeros(x.shape[1])
        ridge = np.full(len(beta), family.ridge) if penalty is None else penalty.copy()
        ridge[0] = 1e-6
        if start is not None:
            beta[: len(start)] = start
        local = family.at(x @ beta)
        for _ in range(1 if isinstance(family, Gaussian) else steps):
            inverse = np.linalg.inv(x.T @ local.weigh(x) + np.diag(ridge))
            slope = x.T @ local.residual - ridge * beta
            step, before = inverse @ slope, local.value - ridge @ beta**2 / 2
            for _ in range(30):
                local = family.at(x @ (beta + step))
                if local.value - ridge @ (beta + step) ** 2 / 2 >= before - 1e-9 * abs(before):
                    break
                step /= 2
            beta += step
            if step @ slope < 1e-6:
                break
        return Fit(self, x, beta, local, inverse)


@dataclass(frozen=True)
class Fit:
    regression: Regression
    x: np.ndarray
    beta: np.ndarray
    local: Local
    inverse: np.ndarray  # of the penalised information

    @cached_property
    def free(self) -> float:
        return max(1.0, len(self.x) * self.regression.white.share - len(self.beta))

    @cached_property
    def dispersion(self) -> float:
        return self.regression.family.dispersion(self.local, self.free)

    @cached_property
    def _optimism(self) -> float:
        """By which the residuals' squares fall short of the errors'."""
        count = self.regression.count
        return (1 + len(self.beta) / self.free) * count / max(1, count - 1)

    @cached_property
    def _influence(self) -> np.ndarray:
        return self.regression.by_unit(self.local.shares(self.x)) @ self.inverse

    def errors(self, contrasts: np.ndarray) -> np.ndarray:
        """Of contrasts (m, k) of beta: the larger of the model's and the sandwich's.

        They are widened so that the normal quantile gives Student's 95% interval.
        """
        model = self.dispersion * np.sum(contrasts @ self.inverse * contrasts, axis=1)
        sandwich = self._optimism * np.sum((self._influence @ contrasts.T) ** 2, axis=0)
        free = max(1, min(self.free, self.regression.count - 1))
        return np.sqrt(np.maximum(model, sandwich).clip(1e-300)) * stdtrit(free, 0.975) / Z95

    @cached_property
    def sizes(self) -> np.ndarray:
        """Of each weight, in standard errors."""
        return np.abs(self.beta) / self.errors(np.eye(len(self.beta)))

    def tests(self, blocks: list[np.ndarray]) -> np.ndarray:
        """For each block of columns, the p-value of the score test that it adds nothing.

        The statistic is the lesser of the model's and the sandwich's.
        """
        z = self.regression.whitened(np.hstack(blocks))
        weighed = self.local.weigh(z)
        whole = np.einsum("nm,nm->m", z, weighed)
        z = z - self.x @ (self.inverse @ (self.x.T @ weighed))
        weighed, shares = self.local.weigh(z), self.regression.by_unit(self.local.shares(z))
        scores, model = shares.sum(axis=0), np.einsum("nm,nm->m", z, weighed)
        scores[model <= 1e-6 * whole] = 0  # the fit has the column already
        sandwich = self._optimism * np.einsum("nm,nm->m", shares, shares)
        each = scores**2 / np.clip([self.dispersion * model, sandwich], 1e-300, None)
        widths = np.array([block.shape[1] for block in blocks])
        starts = widths.cumsum() - widths
        both = each[:, starts]
        for i in np.flatnonzero(widths > 1):
            at = slice(starts[i], starts[i] + widths[i])
            variances = (
                self.dispersion * z[:, at].T @ weighed[:, at],
                self._optimism * shares[:, at].T @ shares[:, at],
            )
            u = scores[at]
            both[:, i] = [u @ np.linalg.lstsq(v, u, rcond=1e-8)[0] for v in variances]
        statistics = np.maximum(both.min(axis=0), both[0] / self.regression.doubt)
        return chdtrc(widths, statistics.clip(0)) + 1e-290 / (1 + statistics)  # none is 0, or tied


class Entered(NamedTuple):
    p: np.ndarray  # of each block that entered, given the others that did; 1 for the rest
    doubt: np.ndarray  # the chance that it only stands in for a block that stayed out


def stepwise(
    fit: Fit, x: np.ndarray, blocks: list[np.ndarray], prices: np.ndarray, most: int
) -> Entered:
    """From the `fit` of x, blocks enter while p times their price is at most their number.

    A block's rivals are those that could take its place, and each has a say of 1 / p.
    """
    found, waiting = Entered(np.ones(len(blocks)), np.zeros(len(blocks))), np.arange(len(blocks))
    inside: list[int] = []

    def refit(which: list[int], start: np.ndarray) -> Fit:
        return fit.regression.fit(np.hstack([x, *(blocks[i] for i in which)]), start)

    now, left = fit, np.empty(0)
    while len(waiting) and now.free > len(now.beta):
        left = now.tests([blocks[i] for i in waiting])
        order = np.argsort(left * prices[waiting], kind="stable")[: 3 * most]
        waiting, left = waiting[order], left[order]
        if len(inside) == most or left[0] * prices[waiting[0]] > len(inside) + 1:
            break
        inside.append(waiting[0])
        now, waiting, left = refit(inside, now.beta), waiting[1:], left[1:]
    for i in inside:
        without = refit([j for j in inside if j != i], fit.beta)
        own, *others = without.tests([blocks[j] for j in (i, *waiting)])
        say = sum(own / p for p, beside in zip(others, left, strict=True) if p < beside / 10)
        found.p[i], found.doubt[i] = own, say / (1 + say)
    return found
