"""Sequencing depth, which every count in a row shares. It is found from X alone."""

import numpy as np
import pandas as pd

from raystab.table.columns import Columns

_FEWEST_COLUMNS, _LEAST_TOP_COUNT = 20, 10
# The variance of the sum of standardised columns, over what independent ones would give.
_INFLATION = 4


def depth_of(features: Columns) -> tuple[pd.DataFrame, str] | None:
    """Covariates that stand for each row's depth, and a note, if the table is counts or shares."""
    head = np.nan_to_num(features.values[:20])
    amounts = (head >= 0).all(axis=0) & ~np.array(list(map(bool, features.levels)))
    whole = amounts & ~(head % 1).any(axis=0)
    least = max(_FEWEST_COLUMNS, 2 * len(amounts) / 3)
    if whole.sum() >= least and (total := _total(_cells(features, whole))) is not None:
        # In deep samples, how many features are found is biology more than depth.
        detected = _detected(_cells(features, whole), most=2 / 3)
        found = {"log total count": np.log1p(total), **detected}
        what = "counts, and their depth differs by row"
    elif amounts.sum() >= least and (shares := _shares(features, amounts, head)) is not None:
        # The least share above zero is about one read.
        smallest = np.where(shares > 0, shares, 1).min(axis=1)
        found = {"log least share": np.log(smallest), **_detected(shares, most=1)}
        what = "shares of a whole, and their zeros may follow the depth"
    else:
        return None
    return pd.DataFrame(found), (
        f"The columns are {what}, so that is conditioned on: {', '.join(found)}. Effects are "
        "relative to the row's other columns. data.depth=none turns this off."
    )


def _cells(features: Columns, which: np.ndarray) -> np.ndarray:
    return np.nan_to_num(features.values[:, which], copy=False)


def _total(counts: np.ndarray) -> np.ndarray | None:
    """Genotypes, answers and pixels are whole numbers too, but have a ceiling in common."""
    tops = counts.max(axis=0)
    if tops.max() < _LEAST_TOP_COUNT or np.sum(tops == tops.max()) > max(2, len(tops) / 50):
        return None
    if counts.min() < 0 or (counts != np.rint(counts)).any():
        return None
    together = np.var(counts @ (1 / counts.std(axis=0).clip(1e-9)))
    total = counts.sum(axis=1)
    return total if together > _INFLATION * len(tops) and np.ptp(total) else None


def _shares(features: Columns, amounts: np.ndarray, head: np.ndarray) -> np.ndarray | None:
    """The columns that have one sum in every row: all of them, or the fractions among them."""
    fractions = amounts & (head < 1).all(axis=0)
    for which in (amounts, fractions):
        sums = head[:, which].sum(axis=1)
        if which.sum() >= _FEWEST_COLUMNS and np.ptp(sums) < 0.02 * sums.mean():
            shares = _cells(features, which)
            if (shares == 0).any() and (shares != np.rint(shares)).any():
                return shares
    return None


def _detected(cells: np.ndarray, most: float) -> dict[str, np.ndarray]:
    above = np.mean(cells > 0, axis=1)
    return {"share above zero": above} if above.mean() < most and len(np.unique(above)) > 3 else {}
