"""The terms from which the sparse model builds an effect: curves of a column, and products."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.special import ndtri

from raystab.learners.coded import LEVELS, Coded
from raystab.learners.sparse.lookup import FAR, Lookup, load
from raystab.learners.task import Task
from raystab.learners.vectors import add, dot, kernel, lean
from raystab.table.whitening import Whitening

LINES, CURVES = 2, 4
_FARTHEST = 2.7  # normal score


def normal_scores(x: np.ndarray) -> np.ndarray:
    """Along the last axis, which is contiguous. Ties share a score."""
    n = x.shape[-1]
    table = ndtri((np.arange(2 * n - 1) / 2 + 0.5) / n).clip(-_FARTHEST, _FARTHEST).astype("f")
    rows = x.reshape(-1, n)
    # Standard scores lie on a grid of 2^-12, so one integer sort carries value and position.
    # They are at most sqrt(n).
    bits = (n - 1).bit_length()
    kind = np.int32 if bits <= 12 else np.int64
    keys = (rows * 2**12).astype(kind)
    keys <<= bits
    keys |= np.arange(n, dtype=kind)
    keys.sort(axis=1)
    return _scatter_scores(keys, bits, table).reshape(x.shape)


@kernel
def _scatter_scores(keys: np.ndarray, bits: int, table: np.ndarray) -> np.ndarray:
    scores = np.empty(keys.shape, np.float32)
    n = keys.shape[1]
    for row in range(len(keys)):
        start = 0
        for end in range(n):
            if end == n - 1 or keys[row, end + 1] >> bits != keys[row, start] >> bits:
                for tied in range(start, end + 1):
                    scores[row, keys[row, tied] & ((1 << bits) - 1)] = table[start + end]
                start = end + 1
    return scores


@dataclass(frozen=True)
class Given:
    """What every term is adjusted for."""

    rows: np.ndarray  # orthonormal, and whitened
    white: Whitening
    outputs: int

    def lookup(self, x: np.ndarray, pairs: np.ndarray | None = None) -> Lookup:
        """For the terms of each column of x, or for the products of `pairs`."""
        slots, d, _ = x.shape
        if not isinstance(x, Coded):
            return Lookup.by_row(*((d, slots) if pairs is None else (len(pairs), slots**2)))
        first = np.arange(slots * d).reshape(slots, d).T
        second = np.full_like(first, -1)
        if pairs is not None:
            first, second = first[pairs[:, 0]].repeat(slots, 1), np.tile(first[pairs[:, 1]], slots)
        return Lookup.by_level(x, np.stack([first, second], axis=2), self.rows, self.outputs)

    def orthogonalise(self, terms: np.ndarray, lookup: Lookup, units: np.ndarray) -> None:
        """Whiten, take out the given rows, then make each slot's terms orthogonal."""
        flat, rows = terms.reshape(-1, terms.shape[-1]), self.rows
        if len(lookup.codes):
            load(lookup, units, terms)
        else:
            self.white.keep_size(flat)
            constant = len(rows) == 1 and self.white.turning is None
            flat -= flat.mean(axis=1, keepdims=True) if constant else (flat @ rows.T) @ rows
        _gram_schmidt(terms, lookup.metric[units], rows.shape[1])


def given_rows(task: Task) -> Given:
    """What is always in the model: 1 and the covariates."""
    span = np.vstack([np.ones((1, task.x.shape[2])), task.covariates])
    task.white.keep_size(span)
    span = span[np.linalg.norm(span, axis=1) > 1e-3]  # matching leaves nothing of a constant
    rows = np.ascontiguousarray(linalg.orth(span.T, 1e-5).T, np.float32)
    return Given(rows, task.white, len(task.target.latent))


def places(x: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(columns, K, places): their values where terms are stored, in each row or at each level."""
    return np.ascontiguousarray(
        (x.values if isinstance(x, Coded) else x)[:, columns].swapaxes(0, 1)
    )


def _width(x: np.ndarray, given: Given) -> int:
    return LEVELS + len(given.rows) if isinstance(x, Coded) else x.shape[2]


def _scores(x: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    if not isinstance(x, Coded):
        return normal_scores(values)
    counts = x.counts[:, columns].swapaxes(0, 1)
    return ndtri((counts.cumsum(axis=2) - counts / 2) / x.shape[2]).clip(-_FARTHEST, _FARTHEST)


def main_terms(x: np.ndarray, given: Given, step: bool = True) -> np.ndarray:
    """(d, K, terms, places): a column, its normal score, wigglier curves, and room for a step.

    The normal score lets a skewed column act like its logarithm. Elsewhere it adds nothing.
    """
    (slots, d, _), width, lookup = x.shape, _width(x, given), given.lookup(x)
    terms = np.zeros((d, slots, LINES + CURVES + step, width), np.float32)
    size = max(1, 2**16 // (slots * width))
    for start in range(0, d, size):
        units = np.arange(start, min(d, start + size))
        values = places(x, units)
        block, z = terms[start : start + size, ..., : values.shape[2]], _scores(x, units, values)
        block[:, :, 0], block[:, :, 1] = values, z
        for b, (wave, frequency) in enumerate(_WAVES, LINES):
            wave(np.float32(frequency) * z, out=block[:, :, b])
        given.orthogonalise(terms[start : start + size], lookup, units)
    return terms


_WAVES = ((np.cos, 0.8), (np.sin, 1.7), (np.cos, 2.2), (np.sin, 3.4))


def product_terms(x: np.ndarray, pairs: np.ndarray, given: Given) -> np.ndarray:
    """(pairs, K * K, 1, places): each slot of one column times each slot of the other."""
    left, right = (places(x, side).clip(-FAR, FAR) for side in pairs.T)
    terms = np.zeros((len(pairs), len(x), len(x), _width(x, given)), np.float32)
    factors = np.float32(1) if isinstance(x, Coded) else right[:, None]  # or the lookup has them
    np.multiply(left[:, :, None], factors, out=terms[..., : left.shape[2]])
    terms = terms.reshape(len(pairs), len(x) ** 2, 1, terms.shape[3])
    given.orthogonalise(terms, given.lookup(x, pairs), np.arange(len(pairs)))
    return terms


@kernel
def squared_norms(terms: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """(U, K, T) t't."""
    norms = np.empty(terms.shape[:3])
    for u, s, b in np.ndindex(norms.shape):
        norms[u, s, b] = abs(_inner(terms[u, s, b], terms[u, s, b], metric[u, s]))
    return norms


@lean
def _inner(a: np.ndarray, b: np.ndarray, metric: np.ndarray) -> np.float32:
    if not len(metric):
        return dot(a, b)
    total = 0.0
    for i in range(len(a)):
        total += float(metric[i]) * a[i] * b[i]
    return np.float32(total)


@kernel
def _gram_schmidt(terms: np.ndarray, metric: np.ndarray, n: int) -> None:
    """Lines keep their scale and curves get variance 1. A term that adds nothing vanishes."""
    for u in range(len(terms)):
        for s in range(terms.shape[1]):
            block, weights = terms[u, s], metric[u, s]
            for b in range(len(block)):
                term = block[b]
                norm = _inner(term, term, weights)
                if norm < (0.04 if b == 1 else 1e-4) * n:
                    add(term, term, np.float32(-1))
                    continue
                for later in range(b + 1, len(block)):
                    add(block[later], term, -_inner(block[later], term, weights) / norm)
                if b >= LINES:
                    add(term, term, np.float32(np.sqrt(n / norm) - 1))
