"""What knockoffs are drawn conditionally on: the covariates and, in a wide table, its factors."""

from itertools import combinations

import numpy as np
from scipy import linalg

from raystab.base.errors import InputError
from raystab.table.columns import Columns, standardised


def covariate_basis(covariates: Columns, *more: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span 1, the covariates' terms and `more`."""
    terms = covariate_terms(covariates, rows_per_term=10)
    return linalg.orth(np.column_stack([np.ones(len(terms)), terms, *more]), 1e-5)


def covariate_terms(covariates: Columns, rows_per_term: int) -> np.ndarray:
    """The covariates and their gaps, then as many curves and products as the rows can afford."""
    x, owner = covariates.encoded()
    n = len(x)
    gaps = np.isnan(covariates.values)
    terms = [*x.T, *gaps[:, gaps.any(axis=0)].T]
    if len(terms) > n / 2:
        raise InputError(
            f"The covariates take {len(terms)} parameters, too many for {n} rows. Use fewer."
        )
    smooth = [x[:, j] for j in range(len(owner)) if len(np.unique(x[:, j])) > 3]
    extra = [column**2 for column in smooth]
    for share in (0.5, 0.25, 0.75, 0.1, 0.9):
        extra += [(column - np.quantile(column, share)).clip(min=0) ** 2 for column in smooth]
    pairs = [(j, k) for j, k in combinations(range(len(owner)), 2) if owner[j] != owner[k]]
    room = max(0, n // rows_per_term - len(terms))
    extra = (extra + [x[:, j] * x[:, k] for j, k in pairs[: min(room, 100)]])[:room]
    return standardised(np.array(terms + extra, dtype=float).reshape(-1, n).T)


def residual(z: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Of (..., n, columns)."""
    return z - basis @ (basis.T @ z)
