"""Typed columns: what each is taken for, and which are left out."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable

from raystab.table import cells, limits
from raystab.table.cells.dates import LEAST_NUMBER
from raystab.table.codes import code_phrase, find_codes
from raystab.table.genome import Genome
from raystab.table.notes import by_change
from raystab.table.storage import PART_CELLS, Store

Kind: TypeAlias = Literal["continuous", "zero-heavy", "ordinal", "binary", "categorical"]

_DATES = "dates; turn them into a number, such as an age, to test them"
_NUMBERED = r"[\s_.-]?(id|no\.?|nr\.?|num|number|code|#)"
_WHO = "subject|subj|patient|pat|sample|participant|person|case|record|row|family|animal|mouse"
# These may also name a measurement or a label, so it takes many values to make an identifier.
_MAYBE_IDENTIFIER = "index|order|record|row|subject|patient|sample|participant|case"
IDENTIFIER = re.compile(
    rf"(?i:(.*[\s_.-])?(id|pid|uid)|id[\s_.-].*|unnamed: 0|mrn|seqn|#?[fi]id|eid|usubjid|ptid"
    rf"|(p?id|fam|hh|study|{_WHO}){_NUMBERED}|{_MAYBE_IDENTIFIER})|.*[a-z](ID|Id)"
)
SITE = re.compile(
    r"(?i)([a-z]{3,}[\s_.-])?(site|batch|cent(er|re)|plate|clinic|hospital|lab|cohort|study|region"
    rf"|ward|lane|flowcell|chip|slide|scanner|operator|cage)({_NUMBERED})?"
)
_ARM = re.compile(r"(?i)arms?|treatment|trt|group")


@dataclass(frozen=True)
class Columns:
    names: list[Hashable]
    values: np.ndarray  # (n, p) maybe `compact`; NaN is a gap; labels are codes into `levels`
    kinds: list[Kind]
    levels: list[list[object]]  # empty for a column of numbers
    genome: Genome | None = None

    def only(self, which: np.ndarray, rows: np.ndarray | None = None) -> "Columns":
        """Stored as they are."""
        columns = self.values.T[which]
        return Columns(
            [self.names[j] for j in which],
            (columns if rows is None else columns.take(rows, axis=1)).T,
            [self.kinds[j] for j in which],
            [self.levels[j] for j in which],
            self.genome,
        )

    def take(self, which: np.ndarray, rows: np.ndarray | None = None) -> "Columns":
        """In float64, to compute with."""
        found = self.only(which, rows)
        return replace(found, values=found.values.astype(float, copy=False))

    def on(self, rows: np.ndarray) -> "Columns":
        return replace(self, values=self.values.T.take(rows, axis=1).T)

    def parts(
        self, order: np.ndarray | None = None, rows: np.ndarray | None = None
    ) -> Iterator["Columns"]:
        """All features, a few at a time, so that no step needs a second whole table."""
        order = np.arange(len(self.names)) if order is None else order
        step = max(1, PART_CELLS // len(self.values))
        return (self.take(order[at : at + step], rows) for at in range(0, max(1, len(order)), step))

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """(rows, d) float32: these rows of `encoded`."""
        found, at = np.empty((len(rows), len(self.owner)), np.float32, "F"), 0
        for scores in (part.encoded()[0] for part in self.parts()):
            found[:, at : (at := at + scores.shape[1])] = scores.T.take(rows, axis=1).T
        return found

    def beside(self, other: "Columns") -> "Columns":
        values = np.hstack([self.values, other.values], dtype=float)
        return Columns(
            self.names + other.names, values, self.kinds + other.kinds, self.levels + other.levels
        )

    @property
    def owner(self) -> np.ndarray:
        """The feature of each encoded column."""
        pairs = zip(self.kinds, self.levels, strict=True)
        widths = [len(levels) if kind == "categorical" else 1 for kind, levels in pairs]
        return np.repeat(np.arange(len(widths)), np.array(widths, dtype=int))

    def encoded(self, values: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Standard scores (n, d), a column per level of a category, and each one's feature.

        Each column is encoded from its own cells alone, so a copy is treated like its original.
        """
        values = np.asarray(self.values if values is None else values, float)
        categorical = np.array([kind == "categorical" for kind in self.kinds], dtype=bool)
        owner = self.owner
        if categorical.any():
            level = np.arange(len(owner)) - np.searchsorted(owner, owner)
            values = values[:, owner]
            values = np.where(categorical[owner] & ~np.isnan(values), values == level, values)
        scores = standardised(values)
        for j in np.flatnonzero(_is_wild(scores)):
            scores[:, j] = standardised(tamed(values[:, j]))
        return scores, owner


def _is_wild(scores: np.ndarray) -> np.ndarray:
    return np.abs(scores).max(axis=0, initial=0) ** 2 > 0.98 * len(scores)


def tamed(column: np.ndarray) -> np.ndarray:
    """One wild cell, such as a slipped decimal point, would flatten the rest of its column."""
    if not _is_wild(standardised(column)):
        return column
    ordered = np.sort(column[~np.isnan(column)])
    return column.clip(ordered[1], ordered[-2]) if ordered[1] < ordered[-2] else column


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
    *,
    covariates: bool = False,
) -> tuple[Columns, dict[Hashable, str], list[str]]:
    """The usable columns, the reason for leaving out each of the others, and notes on changes.

    Numbers in `keep` are never taken for an identifier, a date or a code.
    """
    names = list(frame.columns)
    wanted = set(names if covariates else keep)
    plain = np.array([dtype.kind in "fiub" for dtype in frame.dtypes], dtype=bool)
    plain &= ~frame.columns.isin(list(categorical))
    store = Store(frame.shape)
    for part in store.spans(np.flatnonzero(plain)):
        block = frame.iloc[:, part].to_numpy(float, na_value=np.nan)
        for i in np.flatnonzero(np.isinf(block).any(axis=0)).tolist():
            cells.check_finite(frame.iloc[:, part[i]], block[:, i])
        store[part] = block
    levels: list[list[object]] = [[] for _ in names]
    reasons: dict[int, str] = {}
    changes: dict[int, list[str]] = defaultdict(list)
    for j in np.flatnonzero(~plain).tolist():
        column = frame.iloc[:, j]
        if names[j] not in categorical and cells.holds_dates(column):
            reasons[j] = _DATES
        elif column.dtype.kind == "c" or not all(map(is_hashable, column.dropna().head(100))):
            reasons[j] = "lists or other cells that are neither numbers nor labels"
        elif names[j] not in wanted and _names_rows(names[j], column):
            reasons[j] = "an identifier"
        elif (
            names[j] in categorical
            or (numbers := cells.as_numbers(column, decimal, changes[j])) is None
        ):
            store[j], levels[j] = cells.as_labels(column, changes[j])
        else:
            store[j] = numbers
    amounts = np.array([not labels for labels in levels], dtype=bool)
    amounts &= np.array([not _is_numbering(name) for name in names], dtype=bool)
    for j, codes in find_codes(names, store.ordered(), keep, amounts).items():
        store[j] = np.where(np.isin(store[j], codes), np.nan, store[j])
        changes[j].append(code_phrase(codes))
    kinds: list[Kind] = []
    for j, ordered in enumerate(chain.from_iterable(store.ordered())):
        name, counts = names[j], _counts(ordered)
        if len(counts) == 1 and ordered[0] == 1 and counts[0] < 0.9 * len(frame) and not levels[j]:
            store[j], counts = store[j] == 1, np.append(len(frame) - counts, counts)
            levels[j] = [cells.BLANK, 1]
            changes[j].append("1 is yes and a blank is no")
        if covariates and not levels[j] and name not in keep and _are_sites(name, ordered):
            store[j], levels[j] = cells.as_labels(pd.Series(store[j]).astype("Int64"))
            changes[j].append("the numbers are labels")
        if j not in reasons and (
            reason := _unusable_labels(counts)
            if levels[j] or len(counts) < 2
            else name not in wanted and _unusable_numbers(name, ordered, counts)
        ):
            reasons[j] = reason
        ranked = bool(levels[j]) and cells.is_ordered(frame.iloc[:, j])
        kinds.append(_kind(counts, bool(levels[j]), ranked))
    kept = np.array([j for j in range(len(names)) if j not in reasons], dtype=int)
    values = store.only(kept).astype(float) if covariates else store.only(kept)
    return (
        Columns(
            [names[j] for j in kept], values, [kinds[j] for j in kept], [levels[j] for j in kept]
        ),
        {names[j]: reasons[j] for j in sorted(reasons)},
        by_change({names[j]: changes[j] for j in sorted(changes) if j not in reasons}),
    )


def _counts(ordered: np.ndarray) -> np.ndarray:
    """How often each distinct value occurs in a sorted column, gaps aside."""
    present = ordered[: np.searchsorted(ordered, np.nan)]
    edges = np.ones(len(present) + 1, dtype=bool)
    edges[1:-1] = present[1:] != present[:-1]
    starts = edges.nonzero()[0]
    return starts[1:] - starts[:-1]


def _is_numbering(name: Hashable) -> bool:
    """Whether the name can only be an identifier's."""
    text = str(name)
    return bool(IDENTIFIER.fullmatch(text)) and not re.fullmatch(_MAYBE_IDENTIFIER, text.lower())


def _names_rows(name: Hashable, column: pd.Series) -> bool:
    if not IDENTIFIER.fullmatch(str(name)):
        return False
    return column.nunique() >= (3 if _is_numbering(name) else min(20, max(11, len(column) / 2)))


def _are_sites(name: Hashable, ordered: np.ndarray) -> bool:
    if not (SITE.fullmatch(str(name)) or _ARM.fullmatch(str(name)) or _is_numbering(name)):
        return False
    present = ordered[~np.isnan(ordered)]
    return not (present % 1).any() and 2 < len(np.unique(present)) <= len(present) / 2


def _unusable_labels(counts: np.ndarray) -> str | None:
    if len(counts) < 2:
        return "constant" if len(counts) else "empty"
    if len(counts) > max(counts.sum() / 2, 10):
        return "an identifier or free text: most rows have a label of their own"
    if len(counts) > limits.MAX_LEVELS:
        return f"more labels than the limit of {limits.MAX_LEVELS}; merge the rare ones"
    return None


def _unusable_numbers(name: Hashable, ordered: np.ndarray, counts: np.ndarray) -> str | None:
    distinct, present, low = len(counts), counts.sum(), ordered[0]
    if low >= LEAST_NUMBER and cells.holds_dates(pd.Series(ordered, name=name)):
        return _DATES
    if distinct < 3 or low % 1 != 0:
        return None
    # Rows are counted from 0, 1 or the like of 101. Ages and heights start elsewhere.
    counted = 20 <= distinct == present and (low % 100 <= max(5, present / 20) or low > 300)
    if counted and ordered[present - 1] - low < 1.5 * present:
        reason = "a row number"
    elif _is_numbering(name) or (distinct >= 20 and IDENTIFIER.fullmatch(str(name))):
        reason = "an identifier"
    else:
        return None
    return None if (ordered[:present] % 1).any() else reason


def _kind(counts: np.ndarray, labels: bool, ranked: bool) -> Kind:
    if len(counts) <= 2:
        return "binary"
    if labels:
        return "ordinal" if ranked else "categorical"
    if len(counts) <= min(12, counts.sum() / 3):
        return "ordinal"
    return "zero-heavy" if counts[0] >= max(5, counts.sum() / 10) else "continuous"
