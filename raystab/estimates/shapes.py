"""How the adjusted outcome changes along a feature."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import chdtri
from typing_extensions import TypedDict

from raystab.table.columns import standardised
from raystab.table.whitening import Whitening

_BINS = 8


class Shape(TypedDict):
    """The adjusted outcome, in bins of a feature. `means` has a row per class."""

    positions: list[float] | list[str]
    means: list[list[float]]
    errors: list[list[float]]


def shape(
    values: np.ndarray, levels: list[object], partial: np.ndarray, units: np.ndarray
) -> Shape:
    """Standard errors go by `units`, the rows' subjects."""
    present = ~np.isnan(values)
    values, partial, units = values[present], partial[present], units[present]
    distinct = np.unique(values)
    edges = (
        distinct
        if levels or len(distinct) <= _BINS
        else np.quantile(values, np.arange(_BINS) / _BINS)
    )
    bins = np.unique(np.searchsorted(edges, values, side="right"), return_inverse=True)[1]
    # A bin of a few subjects would show their own values.
    inside = [bins == b for b in range(bins.max(initial=-1) + 1)]
    inside = [rows for rows in inside if np.count_nonzero(np.bincount(units[rows])) >= 5]
    centres = [float(f"{values[rows].mean():.4g}") for rows in inside]
    means = np.array([partial[rows].mean(axis=0) for rows in inside])
    errors = np.array([_error(partial[rows], units[rows]) for rows in inside])
    positions = [str(levels[round(c)]) for c in centres] if levels else centres
    return Shape(
        positions=positions, means=means.T.round(4).tolist(), errors=errors.T.round(4).tolist()
    )


def _error(values: np.ndarray, units: np.ndarray) -> list[float]:
    centred = (values - values.mean(axis=0)) / len(values)
    return [float(np.linalg.norm(np.bincount(units, column))) for column in centred.T]


class Action(NamedTuple):
    straight: bool  # a straight line shows a trend
    curved: bool
    partner: int | None  # the column that changes the feature's slope, if any does
    reverses: bool  # from one end of the partner to the other


def action(
    column: np.ndarray, partners: np.ndarray, partial: np.ndarray, white: Whitening, tested: bool
) -> Action:
    """How a feature acts. Its gaps are NaN. If `tested`, any partner that is not 0 is real."""

    def whitened(columns: np.ndarray) -> np.ndarray:
        return white((columns - columns.mean(axis=0)).T).T

    n, partial = len(column), whitened(partial)
    terms = np.column_stack([column, column**2, np.sin(1.7 * column), np.cos(2.2 * column)])
    terms = standardised(terms)  # with a gap at each term's mean, so that it is no point on a curve
    column, waves = terms[:, 0], whitened(terms[:, 1:])
    partial *= np.sqrt(white.share) / partial.std(axis=0).clip(1e-9)
    line = linalg.orth(whitened(column[:, None]))
    left = partial - line @ (line.T @ partial)
    curves, strength, _ = np.linalg.svd(waves - line @ (line.T @ waves), full_matrices=False)
    curves = curves[:, strength > 1e-3 * np.sqrt(n)]
    trend, bend = np.sum((line.T @ partial) ** 2), np.sum((curves.T @ left) ** 2)
    curved = curves.size > 0 and bend > chdtri(curves.shape[1] * left.shape[1], 0.001)
    left = left - curves @ (curves.T @ left)
    products = whitened(column[:, None] * partners)
    z_squared = white.share * (products.T @ left) ** 2 / ((products**2).T @ left**2).clip(1e-9)
    straight = bool(trend > max(4, bend / 2))
    if not z_squared.size or z_squared.max() <= (
        0 if tested else chdtri(1, 0.002 / z_squared.size)
    ):
        return Action(straight, bool(curved), None, False)
    best, output = np.unravel_index(z_squared.argmax(), z_squared.shape)
    terms = np.column_stack([whitened(column[:, None]), products[:, best]])
    slope, change = np.linalg.lstsq(terms, partial[:, output], rcond=None)[0]
    low, high = np.sort(slope + change * np.quantile(partners[:, best], [0.1, 0.9]))
    return Action(straight, bool(curved), int(best), bool(min(-low, high) > (high - low) / 6))
