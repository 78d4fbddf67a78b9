"""The direction and shape of each effect, given the covariates and the other discoveries.

These describe the data after the selection. They carry no guarantee and never feed back into it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.special import chdtri
from typing_extensions import TypedDict

from raystab.table.dataset import Dataset
from raystab.table.rows import Rows

SHAPED = 60  # how many of the strongest features get a shape
_BINS, _ROWS = 8, 20_000


class Shape(TypedDict):
    """The adjusted outcome, in bins of a feature. `means` has a row per class."""

    positions: list[float] | list[str]
    means: list[list[float]]
    errors: list[list[float]]


@dataclass(frozen=True)
class Effects:
    directions: list[str]
    actions: dict[int, str]
    shapes: dict[int, Shape]


def describe_effects(
    data: Dataset,
    groups: np.ndarray,
    ranking: np.ndarray,
    selected: np.ndarray,
) -> Effects:
    """`ranking` lists the features, strongest first."""
    response = data.outcome.response()
    rows = Rows(len(response)).sample(_ROWS)
    scores, owner = data.features.encoded()
    scores = scores[rows]
    x, y = scores.clip(-5, 5), response[rows]
    first = np.searchsorted(owner, np.arange(len(groups)))
    chosen = ranking[selected[ranking]]
    leaders = chosen[np.sort(np.unique(groups[chosen], return_index=True)[1])][
        : min(300, len(x) // 5)
    ]
    covariates = linalg.orth(np.column_stack([np.ones(len(x)), data.covariates.encoded()[0][rows]]))
    x, y = (a - covariates @ (covariates.T @ a) for a in (x, y))
    # Each selected group is adjusted for through its leading member.
    others = x[:, first[leaders]]
    inverse = np.linalg.inv(others.T @ others + 1e-3 * np.eye(len(leaders)))
    weights = inverse @ (others.T @ y)
    left = y - others @ weights
    place = {group: i for i, group in enumerate(groups[leaders])}

    def adjusted(j: int) -> np.ndarray:
        i = place.get(groups[j])
        return (
            left if i is None else left + np.outer(others @ inverse[i] / inverse[i, i], weights[i])
        )

    slopes = x[:, first].T @ left
    for j in np.flatnonzero(np.isin(groups, groups[leaders])).tolist():
        slopes[j] = x[:, first[j]] @ adjusted(j)
    directions = ["positive" if slope > 0 else "negative" for slope in slopes[:, 0]]
    for j, kind in enumerate(data.features.kinds):
        if kind == "categorical" or y.shape[1] > 1:
            directions[j] = "mixed"
    actions, shapes = {}, {}
    for j in ranking[:SHAPED].tolist():
        partial = left
        if (i := place.get(groups[j])) is not None:
            partial = left + np.outer(others[:, i], weights[i])
        values, levels = data.features.values[rows, j], data.features.levels[j]
        shapes[j] = _shape(values, levels, partial)
        partners = [k for k in leaders if groups[k] != groups[j]][:40]
        column = scores[:, first[j]].clip(-4, 4)
        action, straight = _action(column, partial, scores[:, first[partners]].clip(-4, 4))
        if data.features.kinds[j] == "categorical":
            action = ["by level"]
        elif not straight and action != ["linear"]:
            directions[j] = "mixed"
        actions[j] = ", ".join(action)
    return Effects(directions, actions, shapes)


def _shape(values: np.ndarray, levels: list[object], partial: np.ndarray) -> Shape:
    present = ~np.isnan(values)
    values, partial = values[present], partial[present]
    distinct = np.unique(values)
    edges = (
        distinct
        if levels or len(distinct) <= _BINS
        else np.quantile(values, np.arange(_BINS) / _BINS)
    )
    bins = np.unique(np.searchsorted(edges, values, side="right"), return_inverse=True)[1]
    # A bin of a few rows would show those rows' own values.
    inside = [bins == b for b in np.flatnonzero(np.bincount(bins) >= 5)]
    centres = [float(f"{values[rows].mean():.4g}") for rows in inside]
    means = np.array([partial[rows].mean(axis=0) for rows in inside])
    errors = np.array([partial[rows].std(axis=0) / np.sqrt(rows.sum()) for rows in inside])
    positions = [str(levels[round(c)]) for c in centres] if levels else centres
    return Shape(
        positions=positions, means=means.T.round(4).tolist(), errors=errors.T.round(4).tolist()
    )


def _action(
    column: np.ndarray, partial: np.ndarray, partners: np.ndarray
) -> tuple[list[str], bool]:
    """The ways in which a feature acts, and whether a straight line shows a trend."""
    n = len(column)
    partial = (partial - partial.mean(axis=0)) / partial.std(axis=0).clip(1e-9)
    line = linalg.orth(np.column_stack([np.ones(n), column]))
    left = partial - line @ (line.T @ partial)
    waves = np.column_stack([column**2, np.sin(1.7 * column), np.cos(2.2 * column)])
    curves, strength, _ = np.linalg.svd(waves - line @ (line.T @ waves), full_matrices=False)
    curves = curves[:, strength > 1e-3 * np.sqrt(n)]
    trend, bend = np.sum((line.T @ partial) ** 2), np.sum((curves.T @ left) ** 2)
    curved = curves.size > 0 and bend > chdtri(curves.shape[1] * left.shape[1], 0.001)
    left = left - curves @ (curves.T @ left)
    products = column[:, None] * partners
    products -= products.mean(axis=0)
    z_squared = (products.T @ left) ** 2 / ((products**2).T @ left**2).clip(1e-9)
    paired = z_squared.size > 0 and z_squared.max() > chdtri(1, 0.002 / z_squared.size)
    straight = trend > max(4, bend / 2)
    main = ["non-linear"] if curved else ["linear"] if straight or not paired else []
    return main + ["with other features"] * bool(paired), straight
