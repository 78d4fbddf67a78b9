"""Gaussian knockoffs, single and multiple, for features or groups."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from raystab.config import Separation
from raystab.knockoffs.separation import invert, separation_root


@dataclass(frozen=True)
class GaussianSampler:
    """copy m = X - X Sigma^-1 S + xi + (eps_m - mean of the eps), for centred X."""

    copies: int
    pull: np.ndarray  # Sigma^-1 S
    own_root: sparse.csr_array  # R, with cov(eps) = S = R R'
    triangle: np.ndarray  # L, with cov(xi) = (K/M) S - S Sigma^-1 S = (R L)(R L)'

    @classmethod
    def solve(
        cls,
        covariance: np.ndarray,
        groups: np.ndarray,
        copies: int,
        method: Separation = "entropy",
    ) -> "GaussianSampler":
        precision = invert(covariance)
        root = separation_root(covariance, precision, groups, copies, method)
        half = precision @ root
        inner = (copies + 1) / copies * np.eye(len(groups)) - root.T @ half
        return cls(copies, half @ root.T, root, linalg.cholesky(inner, lower=True))

    def mean(self, x: np.ndarray) -> np.ndarray:
        return x - (self.pull.T @ x.T).T  # stored by columns, like x and the noise

    def noise(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        """(copies, rows, columns)."""
        columns = len(self.triangle)
        white = rng.standard_normal((rows, columns)).T
        turned = linalg.blas.dtrmm(1.0, self.triangle, white, lower=True, overwrite_b=True)
        shared = (self.own_root @ turned).T
        if self.copies == 1:
            return shared[None]
        own = self.own_root @ rng.standard_normal((columns, self.copies * rows))
        own = own.T.reshape(self.copies, rows, columns)
        own += shared - own.mean(axis=0)
        return own

    def sample(self, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        copies = self.noise(len(x), rng)
        copies += self.mean(x)
        return copies
