"""S, the block-diagonal matrix that sets how far a copy lies from its feature.

With M copies and K = M + 1, the joint covariance of X and its copies has the eigenvalues of
G = K Sigma - M S once and those of S, M times. Each block of S is a multiple of its group's
covariance given all other columns, so one number per group is left to solve for.
"""

import numpy as np
from scipy import linalg, sparse

from raystab.config import Separation
from raystab.hypotheses.groups import members


def invert(matrix: np.ndarray) -> np.ndarray:
    """The inverse of a positive definite matrix."""
    return _from_cholesky(linalg.cholesky(matrix.T, lower=True, check_finite=False))


def _from_cholesky(root: np.ndarray) -> np.ndarray:
    """The inverse. `root` is spent."""
    lower, _ = linalg.lapack.dpotri(root, lower=True, overwrite_c=True)
    whole = lower + lower.T
    np.fill_diagonal(whole, np.diag(lower))
    return whole


def whitener(matrix: np.ndarray, groups: np.ndarray) -> sparse.csr_array:
    """Block-diagonal T such that T' matrix T has identity blocks on its diagonal."""
    root = np.diag(np.diag(matrix) ** -0.5)
    for group in members(groups):
        if len(group) > 1:
            block = np.ix_(group, group)
            root[block] = np.linalg.inv(np.linalg.cholesky(matrix[block])).T
    return sparse.csr_array(root)


def separation_root(
    covariance: np.ndarray,
    precision: np.ndarray,
    groups: np.ndarray,
    copies: int,
    method: Separation,
) -> sparse.csr_array:
    """A block-diagonal R with S = R R'."""
    groups = np.unique(groups, return_inverse=True)[1]
    if method == "equicorrelated":
        white = whitener(covariance, groups)
        least = linalg.eigvalsh(white.T @ covariance @ white, subset_by_index=(0, 0))[0]
        share = min(1.0, 0.999 * least * (copies + 1) / copies)
        return sparse.csr_array(np.sqrt(share) * linalg.inv(white.toarray()).T)
    root = whitener(precision, groups)
    unroot = sparse.csr_array((root.T @ precision) * (groups[:, None] == groups))
    back = sparse.csr_array(unroot.T) if method == "mvr" else None
    shares = _newton(
        unroot @ covariance @ unroot.T, root.T @ precision @ root, groups, copies, back
    )
    return root @ sparse.diags_array(np.sqrt(shares[groups]))


def _newton(
    covariance: np.ndarray,
    precision: np.ndarray,
    groups: np.ndarray,
    copies: int,
    back: sparse.csr_array | None,
) -> np.ndarray:
    """Each group's s, in whitened columns.

    Maximum entropy minimises -logdet G - M sum log s. With `back`, which carries a trace back to
    the original columns, MVR minimises tr G^-1 + M sum 1/s. Every iterate keeps G positive
    definite, so stopping early costs power and never validity.
    """
    weights = None if back is None else back.T @ back
    total = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    mass = total @ (np.ones(len(groups)) if weights is None else weights.diagonal())

    def evaluate(s: np.ndarray) -> tuple[float, np.ndarray]:
        g = (copies + 1) * covariance
        g[np.diag_indices_from(g)] -= copies * s[groups]
        root, failed = linalg.lapack.dpotrf(g.T, lower=True, overwrite_a=True)
        if failed or s.min() <= 0:
            return np.inf, root
        log_determinant, inverse = 2 * np.log(np.diag(root)).sum(), _from_cholesky(root)
        if weights is None:
            return -log_determinant - copies * mass @ np.log(s), inverse
        return weights.multiply(inverse).sum() + copies * mass @ (1 / s), inverse

    # A feasible start: diag(1/s) dominates the precision row by row.
    bound = np.zeros(len(mass))
    np.maximum.at(bound, groups, np.abs(precision).sum(axis=1))
    s = 1 / bound
    s /= _largest_eigenvalue(np.sqrt(s[groups]), precision) * 1.1
    value, inverse = evaluate(s)
    while not np.isfinite(value):
        s /= 2
        value, inverse = evaluate(s)
    for _ in range(50):
        if back is None:
            pull, curve, power = inverse, inverse * inverse, 1
        else:
            half = back @ inverse
            pull = half.T @ half
            curve, power = 2 * inverse * pull, 2
        gradient = total @ np.diag(pull) - mass / s**power
        hessian = copies * (curve if len(s) == len(groups) else total @ (total @ curve).T)
        hessian[np.diag_indices_from(hessian)] += power * mass / s ** (power + 1)
        factor = linalg.cho_factor(hessian.T, lower=True, overwrite_a=True, check_finite=False)
        step = -linalg.cho_solve(factor, gradient, check_finite=False)
        if np.sqrt(np.mean((step / s) ** 2)) < 2e-3:
            break
        for length in 0.5 ** np.arange(20):
            new_value, new_inverse = evaluate(s + length * step)
            if new_value < value + 0.1 * length * copies * gradient @ step:
                s, value, inverse = s + length * step, new_value, new_inverse
                break
        else:
            break
    return s


def _largest_eigenvalue(scale: np.ndarray, matrix: np.ndarray) -> float:
    """Of diag(scale) matrix diag(scale), roughly, by power iteration."""
    vector = np.cos(np.arange(len(scale)) ** 2.0)
    for _ in range(30):
        vector = scale * (matrix @ (scale * vector / np.linalg.norm(vector)))
    return float(np.linalg.norm(vector))
