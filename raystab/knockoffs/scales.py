"""Rows that share a scale: where one cell is far out, the others tend to be too."""

import numpy as np
from scipy import linalg

from raystab.base.streams import stream
from raystab.knockoffs.covariance import Estimator

_COLUMNS, _MATERIAL = 200, 0.03


def row_scales(z: np.ndarray) -> np.ndarray | None:
    """A draw of each row's scale given its centred cells (n, d), or None if rows have the same.

    Two halves of the whitened columns each measure log scale^2. Their covariance is its variance.
    """
    z = z[:, :_COLUMNS]
    n, d = z.shape
    if d < 4:
        return None
    covariance = Estimator(min(5, d // 10, n // 10), sample_share=n / (n + d))(z)
    white = linalg.solve_triangular(linalg.cholesky(covariance, lower=True), z.T, lower=True)
    squares = (white**2).clip(max=25)
    first, second = (np.log(squares[half::2].mean(axis=0) + 0.01) for half in (0, 1))
    products = (first - first.mean()) * (second - second.mean())
    variance = products.mean()
    if variance < max(_MATERIAL, 4 * products.std() / np.sqrt(n)):
        return None
    seen = np.log(squares.mean(axis=0) + 0.01)
    trust = min(1.0, variance / seen.var())
    noise = np.sqrt(variance * (1 - trust)) * stream(0, "scales").standard_normal(n)
    scales = np.exp((trust * (seen - seen.mean()) + noise) / 2)
    return scales / np.sqrt(np.mean(scales**2))
