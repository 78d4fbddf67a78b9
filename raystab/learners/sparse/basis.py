"""The terms from which the sparse model builds an effect: curves of a column, and products."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.special import ndtri

from raystab.learners.task import Task
from raystab.learners.vectors import add, dot, kernel
from raystab.table.whitening import Whitening

LINES, CURVES = 2, 4


def normal_scores(x: np.ndarray) -> np.ndarray:
    """Along the last axis, which is contiguous. Ties share a score."""
    n = x.shape[-1]
    table = ndtri((np.arange(2 * n - 1) / 2 + 0.5) / n).clip(-2.7, 2.7).astype(np.float32)
    rows = x.reshape(-1, n)
    # Standard scores lie on a grid of 2^-12, so one integer sort carries value and position.
    keys = (rows * 2**12).astype(np.int64) << 20 | np.arange(n)
    keys.sort(axis=1)
    return _scatter_scores(keys, table).reshape(x.shape)


@kernel
def _scatter_scores(keys: np.ndarray, table: np.ndarray) -> np.ndarray:
    scores = np.empty(keys.shape, np.float32)
    n = keys.shape[1]
    for row in range(len(keys)):
        start = 0
        for end in range(n):
            if end == n - 1 or keys[row, end + 1] >> 20 != keys[row, start] >> 20:
                for tied in range(start, end + 1):
                    scores[row, keys[row, tied] & (2**20 - 1)] = table[start + end]
                start = end + 1
    return scores


@dataclass(frozen=True)
class Given:
    """What every term is adjusted for."""

    rows: np.ndarray  # orthonormal, and whitened
    white: Whitening

    def orthogonalise(self, terms: np.ndarray) -> None:
        """Whiten, take out the given rows, then make each block's terms orthogonal."""
        flat, rows = terms.reshape(-1, terms.shape[-1]), self.rows
        self.white.keep_size(flat)
        constant = len(rows) == 1 and self.white.turning is None
        flat -= flat.mean(axis=1, keepdims=True) if constant else (flat @ rows.T) @ rows
        _gram_schmidt(terms.reshape(-1, *terms.shape[2:]))


def given_rows(task: Task) -> Given:
    """What is always in the model: 1 and the covariates."""
    span = np.vstack([np.ones((1, task.x.shape[2])), task.covariates])
    task.white.keep_size(span)
    span = span[np.linalg.norm(span, axis=1) > 1e-3]  # matching leaves nothing of a constant
    return Given(np.ascontiguousarray(linalg.orth(span.T, 1e-5).T, np.float32), task.white)


def main_terms(x: np.ndarray, given: Given, step: bool = True) -> np.ndarray:
    """(d, K, terms, n): each column, its normal score, ever wigglier curves, and room for a step.

    The normal score lets a skewed column act like its logarithm. Elsewhere it adds nothing.
    """
    slots, d, n = x.shape
    terms = np.zeros((d, slots, LINES + CURVES + step, n), np.float32)
    size = max(1, 2**16 // (slots * n))
    for start in range(0, d, size):
        block = terms[start : start + size]
        columns = np.ascontiguousarray(x[:, start : start + size].swapaxes(0, 1))
        z = normal_scores(columns)
        block[:, :, 0], block[:, :, 1] = columns, z
        for b, (wave, frequency) in enumerate(_WAVES, LINES):
            wave(np.float32(frequency) * z, out=block[:, :, b])
        given.orthogonalise(block)
    return terms


_WAVES = ((np.cos, 0.8), (np.sin, 1.7), (np.cos, 2.2), (np.sin, 3.4))


def product_terms(x: np.ndarray, pairs: np.ndarray, given: Given) -> np.ndarray:
    """(pairs, K * K, 1, n): the product of each slot of one column with each slot of the other."""
    left, right = (x[:, side].swapaxes(0, 1).clip(-4, 4) for side in pairs.T)
    terms = (left[:, :, None] * right[:, None]).reshape(len(pairs), len(x) ** 2, 1, x.shape[-1])
    terms = np.ascontiguousarray(terms)
    given.orthogonalise(terms)
    return terms


@kernel
def _gram_schmidt(blocks: np.ndarray) -> None:
    """Lines keep their scale and curves get variance 1. A term that adds nothing vanishes."""
    n = blocks.shape[2]
    for i in range(len(blocks)):
        block = blocks[i]  # numba knows this to be contiguous, unlike an iterator's item
        for b in range(len(block)):
            term = block[b]
            norm = dot(term, term)
            if norm < (0.04 if b == 1 else 1e-4) * n:
                term[:] = 0
                continue
            for later in range(b + 1, len(block)):
                add(block[later], term, -dot(block[later], term) / norm)
            if b >= LINES:
                add(term, term, np.float32(np.sqrt(n / norm) - 1))
