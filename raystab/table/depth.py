"""Sequencing depth, which every count in a row shares. It is found from X alone."""

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from raystab.table.columns import Columns
from raystab.table.storage import PART_CELLS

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
    head = np.nan_to_num(features.values[:20].astype(float))
    amounts = (head >= 0).all(axis=0) & ~np.array(list(map(bool, features.levels)))
    whole = amounts & ~(head % 1).any(axis=0)
    least = max(_FEWEST_COLUMNS, 2 * len(amounts) / 3)
    if whole.sum() >= least and _are_counts(features, whole):
        # In deep samples, how many features are found is biology more than depth.
        which, measure, most = whole, TOTAL, 2 / 3
        what = "counts, and their depth differs by row"
    elif amounts.sum() >= least and (shares := _shares(features, amounts, head)) is not None:
        which, measure, most = shares, LEAST, 1
        what = "shares of a whole, and their zeros may follow the depth"
    else:
        return None
    both = [(MEASURES[measure](some), MEASURES[ABOVE](some)) for some in _rows(features, which)]
    depth, above = np.hstack(both)
    found = {measure: depth}
    if above.mean() < most and len(np.unique(above)) > 3:
        found[ABOVE] = above
    return Depth(
        pd.DataFrame(found),
        [features.names[j] for j in np.flatnonzero(which)],
        f"The columns are {what}, so that is conditioned on: {', '.join(found)}. Effects are "
        "relative to the row's other columns. data.depth=none turns this off.",
    )


def _rows(features: Columns, which: np.ndarray) -> Iterator[np.ndarray]:
    """Those columns' cells, a few rows at a time."""
    step = max(64, PART_CELLS // len(which))
    for at in range(0, len(features.values), step):
        yield _zeroed(features.values[at : at + step, which].astype(float))


def _zeroed(cells: np.ndarray) -> np.ndarray:
    cells[np.isnan(cells)] = 0
    return cells


def _are_counts(features: Columns, which: np.ndarray) -> bool:
    """Genotypes, answers and pixels are whole numbers too, but have a ceiling in common."""
    columns = np.flatnonzero(which)
    tops = np.hstack([np.fmax.reduce(part.values) for part in features.parts(columns)])
    if tops.max() < _LEAST_TOP_COUNT or np.sum(tops == tops.max()) > max(2, len(tops) / 50):
        return False
    together, totals = np.zeros((2, len(features.values)))
    for counts in (_zeroed(part.values) for part in features.parts(columns)):
        if counts.min() < 0 or (counts != np.rint(counts)).any():
            return False
        together += counts @ (1 / counts.std(axis=0).clip(1e-9))
        totals += counts.sum(axis=1)
    return bool(together.var() > _INFLATION * len(tops) and np.ptp(totals))


def _shares(features: Columns, amounts: np.ndarray, head: np.ndarray) -> np.ndarray | None:
    """The columns that have one sum in every row: all of them, or the fractions among them."""
    fractions = amounts & (head < 1).all(axis=0)
    for which in (amounts, fractions):
        sums = head[:, which].sum(axis=1)
        if which.sum() >= _FEWEST_COLUMNS and np.ptp(sums) < 0.02 * sums.mean():
            seen = [((s == 0).any(), (s != np.rint(s)).any()) for s in _rows(features, which)]
            if np.any(seen, axis=0).all():
                return which
    return None
