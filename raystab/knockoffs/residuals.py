"""What the covariates leave of the latent columns, and its covariance."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from raystab.base.runs import LONG_ROWS, row_runs
from raystab.knockoffs.covariance import Estimator, best_estimator, principal_loadings
from raystab.table.rows import Rows


def pilot_rows(rows: int, columns: int) -> np.ndarray | slice:
    """Those that choose among models: all, or a sample of a long table."""
    most = max(LONG_ROWS, 10 * columns)
    return Rows(rows).sample(most) if rows > most else slice(None)


@dataclass(frozen=True)
class Residuals:
    """They are made for some rows at a time."""

    z: np.ndarray  # (n, D)
    basis: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # (n, c) orthonormal

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        return np.subtract(self.z[rows], self.fitted(rows), order="F", dtype=float)

    def fitted(self, rows: np.ndarray | slice) -> np.ndarray | float:
        return (self._slopes.T @ self.basis[rows].T).T if self.basis.size else 0.0

    @property
    def runs(self) -> list[slice]:
        return row_runs(*self.z.shape)

    @cached_property
    def _slopes(self) -> np.ndarray:
        return np.sum([self.basis[run].T @ self.z[run].astype(float) for run in self.runs], axis=0)

    def products(self) -> np.ndarray:
        """(D, D) summed over the rows."""
        parts = (self[run] for run in self.runs)
        return sum((left.T @ left for left in parts), np.zeros((self.z.shape[1],) * 2))

    def covariance(self, most_share: float = 1) -> tuple[Estimator, np.ndarray]:
        """By the best estimator that takes at most this share from the sample."""
        pilot = self[pilot_rows(*self.z.shape)]
        best = best_estimator(pilot)
        if len(pilot) < len(self.z):
            return self._of_all_rows(best, most_share)
        best = replace(best, sample_share=min(best.sample_share, most_share))
        return best, best(pilot)

    def _of_all_rows(self, best: Estimator, most_share: float) -> tuple[Estimator, np.ndarray]:
        """More rows can show a misfit that the pilot's could not.

        So the sample also gets James and Stein's share: what chance does not explain of its
        distance from the structure.
        """
        (n, d), product = self.z.shape, self.products() / len(self.z)
        scale = np.sqrt(np.diag(product)).clip(1e-3)
        sample = product / np.outer(scale, scale)
        np.fill_diagonal(sample, 1)
        values, vectors = np.linalg.eigh(sample)
        rows = (vectors * np.sqrt(d * values.clip(0))).T  # d of them, with the same moments
        structure = best.structure(sample, principal_loadings(rows, best.factors), n).covariance()
        ends = (replace(best, sample_share=share).mix(sample, structure) for share in (1, 0))
        distance = np.sum((linalg.eigvalsh(*ends) - 1) ** 2)
        share = max(best.sample_share, round(1 - d * (d - 1) / n / max(distance, 1e-12), 2))
        best = replace(best, sample_share=min(share, most_share))
        return best, best.mix(sample, structure) * np.outer(scale, scale)
