"""Sequential conditional independent tuples (SCIT).

Each group in turn is regressed on its most correlated neighbours and on their earlier copies.
The copies of a neighbour are exchangeable, so their mean stands for all.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from raystab.knockoffs.conditioning import residual
from raystab.knockoffs.covariance import principal_loadings
from raystab.knockoffs.separation import members

CELL_ROWS = 8


@dataclass(frozen=True)
class Sequence:
    z: np.ndarray  # (n, d) standard scores
    groups: np.ndarray  # (d,)
    blocks: np.ndarray  # (d,) neighbours are sought within a block
    covariates: np.ndarray  # an orthonormal basis

    def regress(
        self, copied: Callable[[np.ndarray, np.ndarray], np.ndarray], most: int, factors: int
    ) -> None:
        """Call `copied(columns, fitted)` for each group; it gives the mean of the new copies."""
        d = self.z.shape[1]
        left = np.asfortranarray(residual(self.z, self.covariates))
        loadings = principal_loadings(left, factors)
        scores = left @ loadings
        means, done = np.zeros_like(left), np.zeros(d, dtype=bool)
        for columns, near in self._neighbours(left, most):
            others = scores - left[:, columns] @ loadings[columns]
            design = np.hstack([left[:, near], means[:, near[done[near]]], others])
            gram = design.T @ design
            gram[np.diag_indices_from(gram)] += 1e-4 * np.diag(gram) + 1e-6
            errors = left[:, columns] - design @ np.linalg.solve(gram, design.T @ left[:, columns])
            means[:, columns] = residual(
                copied(columns, self.z[:, columns] - errors), self.covariates
            )
            done[columns] = True

    def _neighbours(self, left: np.ndarray, most: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for block in members(self.blocks):
            strength = np.abs(left[:, block].T @ left[:, block]).round(6) / len(left)
            for group in members(self.groups[block]):
                near = strength[group].max(axis=0)
                near[group] = 0
                order = np.argsort(-near, kind="stable")[:most]
                yield block[group], block[order[near[order] > 0]]


def permuted_residuals(sequence: Sequence, copies: int, rng: np.random.Generator) -> np.ndarray:
    """He et al.: a copy is the fitted value plus another row's residual."""
    n, d = sequence.z.shape
    out = np.empty((copies, n, d))

    def copied(columns: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        donors = rng.permuted(np.tile(np.arange(n), (copies, 1)), axis=1)
        out[:, :, columns] = drawn = fitted + (sequence.z[:, columns] - fitted)[donors]
        return drawn.mean(axis=0)

    sequence.regress(copied, most=int(np.clip(n // 15, 3, 10)), factors=0)
    return out


def matched_rows(
    sequence: Sequence, values: np.ndarray, owner: np.ndarray, copies: int, rng: np.random.Generator
) -> np.ndarray:
    """A copy takes the cells of a row with the same gaps and nearly the same fitted values.

    So it has its feature's support, and a group keeps every relation among its members.
    """
    out = np.empty((copies, *values.shape))

    def copied(columns: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        features = np.unique(owner[columns])
        own = values[:, features]
        gaps = np.unique(np.isnan(own) @ rng.random(len(features)), return_inverse=True)[1]
        cell = _cells(fitted.round(6) + 1e-7 * rng.random(fitted.shape), gaps)
        donors = np.empty((copies, len(cell)), dtype=int)
        donors[:, cell.argsort(kind="stable")] = (cell + rng.random(donors.shape)).argsort()
        out[:, :, features] = own[donors]
        return sequence.z[:, columns][donors].mean(axis=0)

    n, d = sequence.z.shape
    most = int(np.clip(n // 15, 3, 60))
    sequence.regress(copied, most, factors=min(most // 2, 15) if d > 2 * most else 0)
    return out


def _cells(fitted: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """Halve each cell along its widest direction until it is small."""
    n = len(fitted)
    fitted = fitted @ np.linalg.svd(fitted - fitted.mean(axis=0), full_matrices=False)[2][:6].T
    while (sizes := np.bincount(cell)).max() >= 2 * CELL_ROWS:
        spreads = [np.bincount(cell, f * f) - np.bincount(cell, f) ** 2 / sizes for f in fitted.T]
        along = fitted[np.arange(n), np.argmax(spreads, axis=0)[cell]]
        place = np.empty(n, dtype=int)
        place[np.lexsort((along, cell))] = np.arange(n)
        upper = (place - (sizes.cumsum() - sizes)[cell] >= sizes[cell] // 2) & (
            sizes >= 2 * CELL_ROWS
        )[cell]
        cell = np.unique(2 * cell + upper, return_inverse=True)[1]
    return cell
