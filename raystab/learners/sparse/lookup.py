"""How terms meet the rows.

A term is stored as its value in every row or, if the table is `Coded`, at each level of a column:

    term = values[level] * factor - loads @ given

The loads follow the values, and only a product has a factor, which is its second column. A residual
is summed by level once for all of a slot's terms. What it `owes` along the given rows is settled
after a sweep, since no term has a part along them.
"""

from typing import NamedTuple

import numpy as np

from raystab.learners.coded import LEVELS, Coded
from raystab.learners.vectors import add, dot, kernel, lean

FAR = 4  # standard deviations, at which the columns of a product are cut


class Lookup(NamedTuple):
    """Shapes: U units, K slots, C outputs, G given rows. With no `codes`, terms are by row."""

    codes: np.ndarray  # (inputs, n)
    factors: np.ndarray  # (inputs, LEVELS)
    inputs: np.ndarray  # (U, K, 2): the one with the levels, and the factor or -1
    metric: np.ndarray  # (U, K, LEVELS + G): the product of two terms is sum(metric a b)
    given: np.ndarray  # (G, n)
    along: np.ndarray  # (C, G) the residual's part along the given rows, with what it owes
    owes: np.ndarray  # (C, G)
    sums: np.ndarray  # (C, LEVELS + G) scratch space
    lanes: np.ndarray  # (4, LEVELS) scratch space

    @classmethod
    def by_row(cls, units: int, slots: int) -> "Lookup":
        none, metric = np.empty((0, 0), np.float32), np.empty((units, slots, 0), np.float32)
        return cls(none.astype(np.uint8), none, metric.astype(np.int64), metric, *[none] * 5)

    @classmethod
    def by_level(cls, x: Coded, inputs: np.ndarray, given: np.ndarray, outputs: int) -> "Lookup":
        width, counts = LEVELS + len(given), x.counts.reshape(-1, LEVELS)
        metric = np.full((*inputs.shape[:2], width), -1, np.float32)
        metric[..., :LEVELS] = counts[inputs[..., 0]]
        shapes = (outputs, len(given)), (outputs, len(given)), (outputs, width), (4, LEVELS)
        found = cls(
            x.codes.reshape(len(counts), -1),
            x.values.reshape(-1, LEVELS).clip(-FAR, FAR),
            np.ascontiguousarray(inputs, np.int64),
            metric,
            given,
            *(np.zeros(shape, np.float32) for shape in shapes),
        )
        if (inputs[..., 1] >= 0).any():
            _weigh(found._replace(factors=found.factors**2), np.ones(x.shape[2], np.float32))
        return found

    def in_rows(self, lines: np.ndarray, rows: slice) -> np.ndarray:
        """(U, rows) from a term of each unit's first slot."""
        if not len(self.codes):
            return lines[:, rows]
        (first, second), codes = self.inputs[:, 0].T, self.codes[:, rows]
        found = np.take_along_axis(lines, codes[first], axis=1)
        if (second >= 0).any():
            found *= np.take_along_axis(self.factors[second], codes[second], axis=1)
        return found - lines[:, LEVELS:] @ self.given[:, rows]


@kernel
def _weigh(squared: Lookup, ones: np.ndarray) -> None:
    for u in range(len(squared.inputs)):
        for s in range(squared.inputs.shape[1]):
            _by_level(squared, u, s, ones, squared.metric[u, s])


@kernel
def load(lookup: Lookup, units: np.ndarray, terms: np.ndarray) -> None:
    """Give these units' `terms` (units, K, T, LEVELS + G) the loads that their values call for."""
    sums = lookup.sums[0, :LEVELS]
    for i in range(len(units)):
        for s in range(terms.shape[1]):
            for g in range(len(lookup.given)):
                _by_level(lookup, units[i], s, lookup.given[g], sums)
                for b in range(terms.shape[2]):
                    terms[i, s, b, LEVELS + g] = dot(sums, terms[i, s, b])


@lean
def open_account(lookup: Lookup, residual: np.ndarray) -> None:
    """Before `project`, if anything but `shift` has changed the residual."""
    for c in range(len(lookup.along)):
        for g in range(len(lookup.given)):
            lookup.along[c, g] = dot(residual[c], lookup.given[g])


@lean
def settle(lookup: Lookup, residual: np.ndarray) -> None:
    """After `shift`, before anything but `project` reads the residual."""
    for c in range(len(lookup.owes)):
        for g in range(len(lookup.given)):
            if lookup.owes[c, g] != 0:
                add(residual[c], lookup.given[g], -lookup.owes[c, g])
                lookup.along[c, g] -= lookup.owes[c, g]
                lookup.owes[c, g] = 0


@lean
def project(
    lookup: Lookup,
    u: int,
    s: int,
    terms: np.ndarray,
    norms: np.ndarray,
    residual: np.ndarray,
    fit: np.ndarray,
) -> None:
    """`fit` (T, C) gets t'r, for each of the slot's first terms that has one of the `norms`."""
    seen = lookup.sums if len(lookup.codes) else residual
    for c in range(len(lookup.sums)):
        _by_level(lookup, u, s, residual[c], seen[c])
        for g in range(len(lookup.given)):
            seen[c, LEVELS + g] = -lookup.along[c, g]
    for b in range(len(norms)):
        for c in range(len(residual)):
            fit[b, c] = dot(terms[b], seen[c]) if norms[b] > 0 else 0


@lean
def shift(
    lookup: Lookup,
    u: int,
    s: int,
    terms: np.ndarray,
    weights: np.ndarray,
    sign: float,
    residual: np.ndarray,
) -> None:
    """Add the slot's terms with these `weights` (T, C) to the residual, or take them from it."""
    for c in range(len(residual)):
        to = residual[c]
        if len(lookup.codes):
            to = lookup.sums[c]
            for level in range(len(to)):
                to[level] = 0
        for b in range(len(weights)):
            if weights[b, c] != 0:
                add(to, terms[b], np.float32(sign * weights[b, c]))
        if len(lookup.codes):
            _to_rows(lookup, u, s, to, residual[c])
            add(lookup.along[c], to[LEVELS:], np.float32(1))
            add(lookup.owes[c], to[LEVELS:], np.float32(1))


@lean
def _by_level(lookup: Lookup, u: int, s: int, row: np.ndarray, sums: np.ndarray) -> None:
    """Neighbours go to different lanes, or a common level's sum would wait for itself."""
    lanes, first, second = lookup.lanes, lookup.inputs[u, s, 0], lookup.inputs[u, s, 1]
    codes, others, factors = lookup.codes[first], lookup.codes[second], lookup.factors[second]
    for lane in range(4):
        for level in range(LEVELS):
            lanes[lane, level] = 0
    fours = len(row) // 4
    if second < 0:
        for i in range(fours):
            for lane in range(4):
                lanes[lane, codes[4 * i + lane]] += row[4 * i + lane]
    else:
        for i in range(fours):
            for lane in range(4):
                at = 4 * i + lane
                lanes[lane, codes[at]] += row[at] * factors[others[at]]
    for i in range(4 * fours, len(row)):
        lanes[0, codes[i]] += row[i] if second < 0 else row[i] * factors[others[i]]
    for level in range(LEVELS):
        sums[level] = lanes[0, level] + lanes[1, level] + lanes[2, level] + lanes[3, level]


@lean
def _to_rows(lookup: Lookup, u: int, s: int, values: np.ndarray, row: np.ndarray) -> None:
    first, second = lookup.inputs[u, s, 0], lookup.inputs[u, s, 1]
    codes, others, factors = lookup.codes[first], lookup.codes[second], lookup.factors[second]
    if second < 0:
        for i in range(len(row)):
            row[i] += values[codes[i]]
    else:
        for i in range(len(row)):
            row[i] += values[codes[i]] * factors[others[i]]
