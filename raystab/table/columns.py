"""Typed columns: what each is taken for, and which are left out."""

import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from raystab.base.errors import InputError
from raystab.table import cells, limits

Kind: TypeAlias = Literal["continuous", "zero-heavy", "ordinal", "binary", "categorical"]

IDENTIFIER = re.compile(
    r"(?i:(.*[\s_.-])?(id|pid|uid)|id[\s_.-].*|unnamed: 0|index|order|mrn|record|row"
    r"|(subject|patient|sample|participant|case|row)[\s_.-]?(id|no\.?|number)?)|.*[a-z](ID|Id)"
)


@dataclass(frozen=True)
class Columns:
    names: list[Hashable]
    values: np.ndarray  # (n, p) floats; NaN is a gap, and labels are codes into `levels`
    kinds: list[Kind]
    levels: list[list[object]]  # empty for a column of numbers

    def take(self, which: np.ndarray, rows: np.ndarray | None = None) -> "Columns":
        columns = self.values.T[which]
        return Columns(
            [self.names[j] for j in which],
            (columns if rows is None else columns.take(rows, axis=1)).T,
            [self.kinds[j] for j in which],
            [self.levels[j] for j in which],
        )

    @property
    def owner(self) -> np.ndarray:
        """The feature of each encoded column."""
        widths = [len(levels) if len(levels) > 2 else 1 for levels in self.levels]
        return np.repeat(np.arange(len(widths)), np.array(widths, dtype=int))

    def encoded(self, values: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Standard scores (n, d), a column per level of a category, and each one's feature.

        Each column is encoded from its own cells alone, so a copy is treated like its original.
        """
        values = self.values if values is None else values
        categorical = np.array([kind == "categorical" for kind in self.kinds], dtype=bool)
        owner = self.owner
        if categorical.any():
            level = np.arange(len(owner)) - np.searchsorted(owner, owner)
            values = values[:, owner]
            values = np.where(categorical[owner] & ~np.isnan(values), values == level, values)
        scores = standardised(values)
        # One wild cell, such as a slipped decimal point, would flatten the rest of its column.
        for j in np.flatnonzero(np.abs(scores).max(axis=0, initial=0) ** 2 > 0.98 * len(scores)):
            ordered = np.sort(values[~np.isnan(values[:, j]), j])
            if ordered[1] < ordered[-2]:
                scores[:, j] = standardised(values[:, j].clip(ordered[1], ordered[-2]))
        return scores, owner


def standardised(values: np.ndarray) -> np.ndarray:
    """Mean 0 and variance 1, with gaps at the mean.

    The rounding erases the last bits, in which a rescaled or shifted column differs.
    """
    gaps = np.isnan(values)
    if gaps.any():
        means = np.nansum(values, axis=0) / np.maximum(1, (~gaps).sum(axis=0))
        values = np.where(gaps, means, values)
    scores = values - values.mean(axis=0)
    spread = np.sqrt(np.einsum("i...,i...->...", scores, scores) / len(scores))
    scores *= 2**12 / np.where(spread > 0, spread, np.inf)
    np.rint(scores, out=scores)
    scores /= 2**12
    return scores


def type_columns(
    frame: pd.DataFrame,
    categorical: Collection[Hashable],
    keep: Collection[Hashable],
    decimal: str | None,
) -> tuple[Columns, dict[Hashable, str]]:
    """The usable columns, and the reason for leaving out each of the others.

    Numbers in `keep` are never taken for an identifier.
    """
    names = list(frame.columns)
    plain = np.array([dtype.kind in "fiub" for dtype in frame.dtypes], dtype=bool)
    plain &= ~frame.columns.isin(list(categorical))
    values = np.full(frame.shape, np.nan, order="F")
    values[:, plain] = frame.loc[:, plain].to_numpy(float, na_value=np.nan)
    for j in np.flatnonzero(np.isinf(values).any(axis=0)).tolist():
        cells.check_finite(frame.iloc[:, j], values[:, j])
    levels: list[list[object]] = [[] for _ in names]
    reasons: dict[int, str] = {}
    for j in np.flatnonzero(~plain).tolist():
        column = frame.iloc[:, j]
        if names[j] not in categorical and cells.holds_dates(column):
            reasons[j] = "dates; turn them into a number, such as an age, to test them"
        elif (
            names[j] not in keep
            and IDENTIFIER.fullmatch(str(names[j]))
            and column.nunique() > max(len(column) / 2, 10)
        ):
            reasons[j] = "an identifier"
        elif names[j] in categorical or (numbers := cells.as_numbers(column, decimal)) is None:
            values[:, j], levels[j] = cells.as_labels(column)
        else:
            values[:, j] = numbers
    kinds: list[Kind] = []
    for j, ordered in enumerate(np.sort(values.T, axis=1)):
        counts = _counts(ordered)
        if j not in reasons and (
            reason := _unusable(names[j], ordered, counts, bool(levels[j]), names[j] in keep)
        ):
            reasons[j] = reason
        kinds.append(_kind(counts, bool(levels[j])))
    kept = np.array([j for j in range(len(names)) if j not in reasons], dtype=int)
    columns = Columns(names, values, kinds, levels).take(kept)
    return columns, {names[j]: reasons[j] for j in sorted(reasons)}


def _counts(ordered: np.ndarray) -> np.ndarray:
    """How often each distinct value occurs in a sorted column, gaps aside."""
    present = ordered[: np.searchsorted(ordered, np.nan)]
    edges = np.ones(len(present) + 1, dtype=bool)
    edges[1:-1] = present[1:] != present[:-1]
    starts = edges.nonzero()[0]
    return starts[1:] - starts[:-1]


def _unusable(
    name: Hashable, ordered: np.ndarray, counts: np.ndarray, labels: bool, keep: bool
) -> str | None:
    distinct, present = len(counts), counts.sum()
    if distinct < 2:
        return "constant" if distinct else "empty"
    if labels:
        if distinct > max(present / 2, 10):
            return "an identifier or free text: most rows have a label of their own"
        if distinct > limits.MAX_LEVELS:
            raise InputError(
                f"Column {name!r} has {distinct:,} labels and the limit is {limits.MAX_LEVELS}. "
                "Merge rare labels, or leave it out with --ignore."
            )
    elif not keep and distinct >= 20 and ordered[0] % 1 == 0 and not (ordered[:present] % 1).any():
        if distinct == present and ordered[present - 1] - ordered[0] < 1.5 * present:
            return "a row number"
        if IDENTIFIER.fullmatch(str(name)):
            return "an identifier"
    return None


def _kind(counts: np.ndarray, labels: bool) -> Kind:
    if len(counts) <= 2:
        return "binary"
    if labels:
        return "categorical"
    if len(counts) <= min(12, counts.sum() / 3):
        return "ordinal"
    return "zero-heavy" if counts[0] >= max(5, counts.sum() / 10) else "continuous"
