"""Tests of whether rows depend on each other: by a label, in time, or as the file has them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.special import ndtri

from raystab.base.regression import forward_fit
from raystab.base.runs import runs
from raystab.base.streams import stream
from raystab.table.columns import Columns, standardised
from raystab.table.outcomes import Outcome
from raystab.table.rows import Rows

COLUMNS, ROWS = 200, 5000  # that a test looks at
ALL_COLUMNS_Z, ONE_COLUMN_Z = 4.0, 5.0
MATERIAL_LIKENESS = 0.25
HARM = 0.2  # the rise in the variance of a null's score at which unexplained dependence matters
_LAGS, _KEYS, _UNCOMMON = 20, 4, 8


@dataclass(frozen=True)
class Likeness:
    """Between rows that are neighbours in some sense."""

    columns: float  # their mean correlation
    outcome: float  # the same, in what the columns leave of the outcome
    harm: float  # the share by which the two together raise the variance of a null's score


@dataclass(frozen=True)
class Witness:
    """Some columns of a table, and what is known to explain them. Sorting by y must not count."""

    features: Columns
    covariates: Columns
    outcome: Outcome | None

    @cached_property
    def _which(self) -> np.ndarray:
        p = len(self.features.names)
        return np.linspace(0, p - 1, min(p, COLUMNS)).round().astype(int)

    @cached_property
    def sample(self) -> Columns:
        """Without their rows."""
        return replace(self.features, values=self.features.values[:0]).only(self._which)

    @cached_property
    def scores(self) -> np.ndarray:
        """(n, columns) normal scores. A category is its commonest level."""
        found = np.empty((len(self.features.values), len(self._which)), np.float32, "F")
        for j, kind in enumerate(self.sample.kinds):
            column = self.features.values[:, self._which[j]].astype(float)
            if kind == "categorical":
                column = 1.0 * (column == pd.Series(column).mode()[0])
            present = ~np.isnan(column)
            _, place, ties = np.unique(column[present], return_inverse=True, return_counts=True)
            column[present] = ndtri((ties.cumsum() - (ties - 1) / 2) / (1 + ties.sum()))[place]
            found[:, j] = standardised(column)
        return found

    @cached_property
    def _known(self) -> np.ndarray:
        terms = [np.ones((len(self.scores), 1)), self.covariates.encoded()[0]]
        if self.outcome is not None:
            terms += [self.outcome.response(), _curves(self.outcome.values)]
        return np.hstack(terms)

    def _left(self, rows: np.ndarray) -> np.ndarray:
        """What is known is taken out of all rows, of which these are given."""
        found, basis = np.empty((self.scores.shape[1], len(rows))), linalg.orth(self._known, 1e-6)
        for run in runs(*self.scores.shape[::-1]):
            found[run] = _residual(self.scores[:, run], basis).T.take(rows, axis=1)
        return found.T

    def _usable(self, *names: object) -> np.ndarray:
        """Not these, nor a column with so few uncommon cells that their places could mislead."""
        return self._varied & [other not in names for other in self.sample.names]

    @cached_property
    def _varied(self) -> np.ndarray:
        return np.array([np.sum(z != np.median(z)) >= _UNCOMMON for z in self.scores.T])

    def _but(self, name: object, rows: np.ndarray) -> np.ndarray:
        return self._left(rows)[:, self._usable(name)]

    @cached_property
    def _blind(self) -> "Witness | None":
        """Discounting y lends its own dependence to the signals, so tests are made without too."""
        return None if self.outcome is None else replace(self, outcome=None)

    def alike_within(self, groups: np.ndarray, name: object) -> bool:
        """Whether a row resembles the earlier ones of its group."""
        if self._blind and not self._blind.alike_within(groups, name):
            return False
        rows = _arranged(Rows(len(groups), groups))
        z, place = self._but(name, rows), _places(groups[rows])
        return _significant(z * _sums(z, place) / np.sqrt(place.clip(1))[:, None])

    def alike_in_time(self, rows: Rows, name: object) -> bool:
        """Whether a row resembles the latest ones of its subject more than the others before it."""
        if self._blind and not self._blind.alike_in_time(rows, name):
            return False
        order = _arranged(rows)
        z, place = self._but(name, order), _places(rows.series[order])
        usual = _sums(z, place) / place.clip(1)[:, None]
        for window in {1, 1 + place.max() // 10}:
            latest = _sums(z, place.clip(max=window)) / window
            if _significant(((z - usual) * (latest - usual))[place > window]):
                return True
        return False

    def alike_by_value(self, codes: np.ndarray, name: object) -> bool:
        """Whether rows with one value are far more alike than rows with neighbouring values.

        That tells a code for the subject from a measurement that goes with the other columns.
        """
        order = np.lexsort((stream(0, "dependence").random(len(codes)), codes))[:ROWS]
        z = _unit_rows(self._but(name, order))
        cosines, same = np.sum(z[1:] * z[:-1], axis=1), np.diff(codes[order]) == 0
        if min(same.sum(), (~same).sum()) < 10:
            return False
        lead = cosines[same].mean() - cosines[~same].mean()
        error = np.sqrt(sum(cosines[side].var() / side.sum() for side in (same, ~same)))
        return bool(lead > max(MATERIAL_LIKENESS, ONE_COLUMN_Z * error))

    def in_file_order(self, subjects: np.ndarray | None = None) -> Likeness | None:
        """Of adjacent rows, beyond what their subjects and the keys of a sorting explain."""
        n = len(self.scores)
        order = (np.arange(n) if subjects is None else subjects.argsort(kind="stable"))[: 4 * ROWS]
        who = np.zeros(len(order), int) if subjects is None else subjects[order]

        def lags(z: np.ndarray) -> tuple[np.ndarray, float]:
            return _autocorrelations(z, who, min(_LAGS, n // 10))

        # Sorting by an outcome that is not given would pass for dependence among a few columns.
        few = self.outcome is None and len(self.sample.names) < 20
        if few or lags(self.scores.T.take(order, axis=1).T)[1] < ALL_COLUMNS_Z:
            return None
        if lags(others := self._left(order))[1] < ALL_COLUMNS_Z:
            return None
        sorting = self.features.take(_sort_keys(self.features.values))
        keys = np.hstack([np.empty((n, 0)), *map(_curves, sorting.values.T)])
        crossed = [keys * y[:, None] for y in self.outcome.response().T] if self.outcome else []
        terms = np.hstack([self._known, keys, *crossed[: n // (10 * keys.shape[1] + 1)]])
        others = others[:, self._usable(*sorting.names)]
        if not others.size:
            return None
        columns, z = lags(_own_parts(_residual(others, linalg.orth(terms[order], 1e-6))))
        errors = columns if self.outcome is None else lags(self.errors(keys)[order])[0]
        if z < ALL_COLUMNS_Z:
            return None
        return Likeness(columns[0], errors[0], 2 * float(columns.clip(0) @ errors))

    def in_any_order(self) -> Likeness | None:
        """Of rows whose measurements agree far more often than they oppose each other."""
        measured = np.array(self.sample.kinds) == "continuous"
        rows = Rows(len(self.scores)).sample(2000)
        if measured.mean() < 0.8 or min(measured.sum(), len(rows) // 4) < 20:
            return None
        z = _unit_rows(_own_parts(self._left(rows)[:, measured])).astype(np.float32)
        cosines = np.triu(z @ z.T, 1)
        chance = len(rows) // 10
        cut = -np.partition(cosines.min(axis=1), chance)[chance]
        first, second = np.nonzero(cosines > cut)
        # On a curved surface too rows agree more than they oppose, but a few take most pairs.
        if len(first) < 4 * chance or len(np.union1d(first, second)) < 0.6 * len(rows):
            return None
        alike = float(cosines[first, second].mean())
        errors = alike if self.outcome is None else self.shared_error(rows[first], rows[second])
        return Likeness(alike, errors, 2 * alike * errors * len(first) / len(rows))

    def on(self, rows: np.ndarray) -> "Witness":
        features, covariates = (
            replace(c, values=c.values[rows]) for c in (self.features, self.covariates)
        )
        return Witness(features, covariates, self.outcome and self.outcome.take(rows))

    def shared_error(self, first: np.ndarray, second: np.ndarray) -> float:
        """The correlation of the outcome's residual over pairs of rows; 0 if it may be chance."""
        errors = self.errors(np.empty((len(self.scores), 0)))
        products = np.mean(errors[first] * errors[second], axis=1)
        return float(products.mean()) * (products.sum() > 3 * np.linalg.norm(products))

    def errors(self, terms: np.ndarray) -> np.ndarray:
        """(n, C) what a sparse linear fit, with these terms, leaves of the outcome."""
        assert self.outcome is not None
        x, y = self.features.scores(np.arange(len(terms))).T, self.outcome.response().T
        x.clip(-5, 5, out=x)
        given = np.vstack([np.ones(y.shape[1]), self.covariates.encoded()[0].T, terms.T])
        chosen, slopes = forward_fit(x, y, given)
        return standardised((y - slopes @ np.vstack([given, x[chosen]])).T)


def _curves(values: np.ndarray) -> np.ndarray:
    """(n, terms) that span smooth functions of a column, and any function of a few values."""
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) <= min(12, len(values) // 10):
        return np.eye(len(distinct))[codes]
    z = ndtri(pd.Series(codes).rank().to_numpy() / (len(codes) + 1))
    return standardised(z[:, None] ** np.arange(1, 2 + min(4, len(z) // 30)))


def _residual(z: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return standardised((z.T - z.T @ basis @ basis.T).T.round(6))


def _own_parts(z: np.ndarray) -> np.ndarray:
    """Whitened, since a null differs from its copy only in what the other columns leave."""
    z = z[:, : max(5, len(z) // 4)]
    values, vectors = np.linalg.eigh(z.T @ z / len(z))
    return standardised(z @ (vectors / np.sqrt(values + 0.05)) @ vectors.T)


def _unit_rows(z: np.ndarray) -> np.ndarray:
    return z / np.linalg.norm(z, axis=1, keepdims=True).clip(1e-9)


def _sort_keys(values: np.ndarray) -> np.ndarray:
    """The few columns that the file is sorted by, first or later: they seldom fall, or rise."""

    def turns(rows: np.ndarray) -> np.ndarray:
        later, earlier = rows[1:], rows[:-1]
        return np.minimum(np.sum(later > earlier, axis=0), np.sum(later < earlier, axis=0))

    shuffled = stream(0, "dependence").permutation(len(values))
    parts = (values[:, run] for run in runs(*values.shape[::-1]))
    share = np.concatenate([turns(part) / turns(part[shuffled]).clip(1) for part in parts])
    keys = np.argsort(share, kind="stable")[:_KEYS]
    return keys[share[keys] < 0.12]


def _arranged(rows: Rows) -> np.ndarray:
    """A sample of whole subjects or stretches, in order."""
    sample = rows.sample(ROWS)
    return sample[rows.take(sample).sorting(stream(0, "dependence").random(len(sample)))]


def _places(groups: np.ndarray) -> np.ndarray:
    """How many rows of its group come before each row. A group's rows lie together."""
    at = np.arange(len(groups))
    return at - np.maximum.accumulate(at * (np.diff(groups, prepend=-1) != 0))


def _sums(z: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Of the `count` rows before each row."""
    totals = z.cumsum(axis=0) - z
    return totals - totals[np.arange(len(z)) - count]


def _significant(products: np.ndarray) -> bool:
    """For independent rows, each row of (n, columns) has mean 0 given those before it."""

    def z(terms: np.ndarray) -> np.ndarray:
        return terms.sum(axis=0) / np.sqrt(np.sum(terms**2, axis=0) + 1e-12)

    one = z(products).max(initial=0)
    return bool(z(products.sum(axis=1)) > ALL_COLUMNS_Z or one > ONE_COLUMN_Z)


def _autocorrelations(z: np.ndarray, who: np.ndarray, lags: int) -> tuple[np.ndarray, float]:
    """Within subjects, as a mean over the columns, and the z-score of the first."""
    sums, sizes = np.zeros((lags + 1, len(z))), np.bincount(who)[who]
    for run in runs(*z.shape[::-1]):
        part = z[:, run].astype(float)
        part -= np.array([np.bincount(who, column) for column in part.T]).T[who] / sizes[:, None]
        for k, row in enumerate(sums):
            row[k:] += np.einsum("ij,ij->i", part[k:], part[: len(z) - k])
    squares = sums[0]
    # Centring alone makes a subject's rows oppose each other.
    opposed = np.bincount(who, squares)[who] / (sizes * (sizes - 1)).clip(1)
    products = [(sums[k, k:] + opposed[k:]) * (who[k:] == who[:-k]) for k in range(1, lags + 1)]
    total = squares.sum() + 1e-9
    first = products[0].sum() / (np.linalg.norm(products[0]) + 1e-9)
    return np.array([p.sum() / total for p in products]), float(first)
