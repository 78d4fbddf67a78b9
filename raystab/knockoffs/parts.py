"""A table of dependent rows as two tables of independent ones: the levels and the contrasts.

Arrays have a row for each latent column, so the table's rows are on the last axis.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from raystab.base.truncated import truncated_normal
from raystab.knockoffs.completion import rough_precision, rounds
from raystab.knockoffs.conditioning import covariate_terms
from raystab.knockoffs.margins import Latents
from raystab.table.columns import Columns
from raystab.table.turning import Turning

FEWEST_ROWS = 10  # free ones, below which a part cannot be modelled and is the same in all copies


@dataclass(frozen=True)
class Part:
    rows: np.ndarray  # among the turned rows
    columns: np.ndarray  # that vary in it
    basis: np.ndarray  # (rows, c) orthonormal: the covariates, turned

    @property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        return self.columns[:, None], self.rows

    @property
    def modelled(self) -> bool:
        return len(self.columns) > 0 and len(self.rows) - self.basis.shape[1] >= FEWEST_ROWS

    def left(self, values: np.ndarray) -> np.ndarray:
        return values - values @ self.basis @ self.basis.T


def levels_and_contrasts(
    turning: Turning, covariates: Columns, ties: np.ndarray, steady: np.ndarray
) -> list[Part]:
    """A `steady` column is constant within subjects, and has no contrasts.

    `ties` (n, k) are conditioned on as well, as far as a part has rows for them.
    """
    n, parts = len(covariates.values), []
    for rows, varying in ((turning.levels, np.ones_like(steady)), (turning.contrasts, ~steady)):
        terms = covariate_terms(covariates, rows_per_term=10 * n // len(rows))
        turned = turning.turn(np.vstack([np.ones(n), terms.T, ties.T[: len(rows) // 5]]))[:, rows]
        vectors, strength, _ = linalg.svd(turned.T, full_matrices=False)
        parts.append(Part(rows, np.flatnonzero(varying), vectors[:, strength > 1e-4 * np.sqrt(n)]))
    return parts


def scaled(
    turning: Turning, parts: list[Part], turned: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What the covariates leave of each cell, in units of its envelope, and that envelope."""
    left, free = np.zeros_like(turned), np.ones(turned.shape[1])
    for part in parts:
        left[part.cells] = part.left(turned[part.cells])
        free[part.rows] -= np.sum(part.basis**2, axis=1)
    envelope = turning.envelope(left, free)
    return left / envelope, envelope


def complete_turned(
    latents: Latents,
    turning: Turning,
    parts: list[Part],
    leads: dict[int, np.ndarray],
    wide: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    """(D, n) latent values behind ties and gaps, each drawn given its row and its subject.

    `leads` has, for each steady column, the row that holds each subject's value.
    """
    z = latents.start.T.astype(float, "C")
    for j, lead in leads.items():
        z[j] = turning.spread(z[j, lead])
    for _ in range(max(12, rounds(latents, wide)) if latents.bounds else 0):
        turned = turning.turn(z)
        left, envelope = scaled(turning, parts, turned)
        precisions = [_precision(part, left) for part in parts]
        for j, bounds in latents.bounds.items():
            centre, spread = turned[j].copy(), envelope[j].copy()
            for part, precision in zip(parts, precisions, strict=True):
                pull = (precision[j] @ left)[part.rows] / precision[j, j]
                centre[part.rows] -= envelope[j, part.rows] * pull
                spread[part.rows] /= np.sqrt(precision[j, j])
            if not parts[0].modelled:  # too few levels to say how they vary
                spread[turning.levels] = spread[turning.contrasts].max()
            law = turning, centre, spread, bounds, rng
            z[j] = _draw_steady(*law, leads[j]) if j in leads else _draw(*law, turned[j])
            left[j] += (turning.turn(z[j]) - turned[j]) / envelope[j]
    return z


def _precision(part: Part, left: np.ndarray) -> np.ndarray:
    precision = np.eye(len(left))
    if part.modelled:
        precision[np.ix_(part.columns, part.columns)] = rough_precision(left[part.cells].T)
    return precision


def _draw(
    turning: Turning,
    centre: np.ndarray,
    spread: np.ndarray,
    bounds: tuple[np.ndarray, np.ndarray],
    rng: np.random.Generator,
    now: np.ndarray,
) -> np.ndarray:
    """The column is a part that rows share plus white noise. Each is drawn given the other."""
    white = spread.min()
    share = 1 - (white / spread) ** 2
    shared = centre + share * (now - centre) + white * share**0.5 * rng.standard_normal(len(now))
    return _between(turning.back(shared), white, bounds, rng)


def _draw_steady(
    turning: Turning,
    centre: np.ndarray,
    spread: np.ndarray,
    bounds: tuple[np.ndarray, np.ndarray],
    rng: np.random.Generator,
    lead: np.ndarray,
) -> np.ndarray:
    mean, spread = (a[turning.levels] / np.sqrt(turning.sizes) for a in (centre, spread))
    return turning.spread(_between(mean, spread, (bounds[0][lead], bounds[1][lead]), rng))


def _between(
    mean: np.ndarray,
    spread: np.ndarray,
    bounds: tuple[np.ndarray, np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    low, high = ((edge - mean) / spread for edge in bounds)
    return (mean + spread * truncated_normal(low, high, rng)).clip(*bounds)
