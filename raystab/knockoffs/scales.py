"""Rows that share a scale: where one cell is far out, the others tend to be too.

Such a table is copied with each row divided by its scale.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.special import ndtr, ndtri

from raystab.knockoffs.conditioning import residual
from raystab.knockoffs.covariance import Estimator
from raystab.knockoffs.margins import Parts
from raystab.knockoffs.samplers import Parted, Sampler, in_parts

SCALE_COLUMNS, _MATERIAL, _ROUNDS = 200, 0.03, 8


@dataclass(frozen=True)
class Scaled(Parted):
    even: Sampler
    scales: np.ndarray  # (n, 1)
    fitted: np.ndarray  # (n, D) what `basis` explains
    basis: np.ndarray

    def parts(self, rng: np.random.Generator) -> Parts:
        for run, copies in in_parts(self.even, rng):
            yield run, self.fitted[:, run] + residual(copies * self.scales, self.basis)


def shared_scales(z: np.ndarray, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """From normal scores: each row's scale (n, 1), and the scores of that mixture of normals.

    Normal scores squeeze the large rows, so the two are found in turn. None if rows do not differ.
    """
    some, scales = z[:, :SCALE_COLUMNS], None
    for _ in range(_ROUNDS):
        found = _scales(residual(some if scales is None else _stretched(some, scales), basis))
        if found is None:
            break
        scales = found
    return None if scales is None else (scales[:, None], _stretched(z, scales))


def _scales(z: np.ndarray) -> np.ndarray | None:
    """Two halves of the whitened columns each measure log scale^2. They covary by its variance."""
    n, d = z.shape
    if d < 4:
        return None
    # On rows of one length, or the largest rows would make the covariance fit themselves.
    unit = z / np.sqrt(np.mean(z * z, axis=1, keepdims=True) + 0.01)
    covariance = Estimator(min(5, d // 10, n // 10), sample_share=n / (n + d))(unit)
    squares = linalg.solve_triangular(linalg.cholesky(covariance, lower=True), z.T, lower=True) ** 2
    first, second, seen = (
        np.log(part.mean(axis=0) + 1e-3) for part in (squares[::2], squares[1::2], squares)
    )
    products = (first - first.mean()) * (second - second.mean())
    variance = products.mean()
    if variance < max(_MATERIAL, 4 * products.std() / np.sqrt(n)):
        return None
    # Shrunk less than its noise calls for, since a copy with too little of the scale is the danger.
    scales = np.exp((seen - seen.mean()) * min(1.0, variance / seen.var()) ** 0.25 / 2)
    return scales / np.sqrt(np.mean(scales**2))


def _stretched(z: np.ndarray, scales: np.ndarray) -> np.ndarray:
    grid = np.sinh(np.linspace(-4, 4, 201))
    some = np.quantile(scales, (np.arange(200) + 0.5) / 200)
    shares = ndtr(grid[:, None] / some).mean(axis=1).clip(1e-12, 1 - 1e-12)
    return np.interp(z, ndtri(shares), grid)
