"""Sequencing depth, which every count in a row shares. It is found from X alone."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from raystab.table.columns import Columns

_FEWEST_COLUMNS, _LEAST_TOP_COUNT = 20, 10
# The variance of the sum of standardised columns, over what independent ones would give.
_INFLATION = 4


TOTAL, LEAST, ABOVE = "log total count", "log least share", "share above zero"
# The covariates that may stand for the depth, from cells with 0 in their gaps.
MEASURES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    TOTAL: lambda counts: np.log1p(counts.sum(axis=1)),
    LEAST: lambda shares: np.log(np.where(shares > 0, shares, 1).min(axis=1)),  # about one read
    ABOVE: lambda cells: np.mean(cells > 0, axis=1),
}


class Depth(NamedTuple):
    covariates: pd.DataFrame
    columns: list[Hashable]  # that they are computed from
    note: str


def depth_of(features: Columns) -> Depth | None:
    """None unless the table is counts or shares."""
    head = np.nan_to_num(features.values[:20])
    amounts = (head >= 0).all(axis=0) & ~np.array(list(map(bool, features.levels)))
    whole = amounts & ~(head % 1).any(axis=0)
    least = max(_FEWEST_COLUMNS, 2 * len(amounts) / 3)
    if whole.sum() >= least and _are_counts(_cells(features, whole)):
        # In deep samples, how many features are found is biology more than depth.
        which, measure, most = whole, TOTAL, 2 / 3
        what = "counts, and their depth differs by row"
    elif amounts.sum() >= least and (shares := _shares(features, amounts, head)) is not None:
        which, measure, most = shares, LEAST, 1
        what = "shares of a whole, and their zeros may follow the depth"
    else:
        return None
    cells = _cells(features, which).astype(float)
    found, above = {measure: MEASURES[measure](cells)}, MEASURES[ABOVE](cells)
    if above.mean() < most and len(np.unique(above)) > 3:
        found[ABOVE] = above
    return Depth(
        pd.DataFrame(found),
        [features.names[j] for j in np.flatnonzero(which)],
        f"The columns are {what}, so that is conditioned on: {', '.join(found)}. Effects are "
        "relative to the row's other columns. data.depth=none turns this off.",
    )


def _cells(features: Columns, which: np.ndarray) -> np.ndarray:
    return np.nan_to_num(features.values[:, which], copy=False)


def _are_counts(counts: np.ndarray) -> bool:
    """Genotypes, answers and pixels are whole numbers too, but have a ceiling in common."""
    tops = counts.max(axis=0)
    if tops.max() < _LEAST_TOP_COUNT or np.sum(tops == tops.max()) > max(2, len(tops) / 50):
        return False
    if counts.min() < 0 or (counts != np.rint(counts)).any():
        return False
    together = np.var(counts @ (1 / counts.std(axis=0).clip(1e-9)))
    return bool(together > _INFLATION * len(tops) and np.ptp(counts.sum(axis=1)))


def _shares(features: Columns, amounts: np.ndarray, head: np.ndarray) -> np.ndarray | None:
    """The columns that have one sum in every row: all of them, or the fractions among them."""
    fractions = amounts & (head < 1).all(axis=0)
    for which in (amounts, fractions):
        sums = head[:, which].sum(axis=1)
        if which.sum() >= _FEWEST_COLUMNS and np.ptp(sums) < 0.02 * sums.mean():
            shares = _cells(features, which)
            if (shares == 0).any() and (shares != np.rint(shares)).any():
                return which
    return None
