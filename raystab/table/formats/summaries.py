"""Rows of totals and means. A row is one if its cells say so, never for its label alone."""

import re

import numpy as np
import pandas as pd

from raystab.base.errors import InputError
from raystab.table import cells

_TOTAL = r"(?:sub|grand )?tot(?:als?|aal|ale|aux)|sum|\w*summe|gesamt|means?|average|avg"
_OTHER = r"median|s\.?d|std\w*|st\.? ?dev|sem?|var(?:iance)?|(?:min|max)(?:imum)?|count|overall"
_WORD = rf"(?i)\b(?:{_TOTAL}|{_OTHER})\b|^n$"
_COLUMNS, _WORK = 40, 2_000_000  # columns examined; rows examined times rows


def find_summaries(body: pd.DataFrame, target: str | None, decimal: str | None) -> np.ndarray:
    """The positions of the rows that sum up those above them, or those below."""
    values, text = _split(body, target, decimal)
    n, found = len(values), np.zeros(len(values), dtype=bool)
    if n < 4 or not values.size:
        return found.nonzero()[0]
    worded, once, blank = (np.zeros(n, dtype=bool) for _ in range(3))
    for column in text:
        if (has := column.str.contains(_WORD, na=False).to_numpy()).sum() <= n / 3:
            worded |= has
            once[has] |= ~column[has].duplicated(keep=False).to_numpy()
        blank |= column.isna().to_numpy() & (column.count() > 0.75 * n)
    most = int(np.clip(_WORK // n, 10, 500))
    suspects = {*range(2), *range(max(0, n - 12), n), *np.flatnonzero(once)[-most:]}
    for marked in (worded, blank):
        suspects |= set(np.flatnonzero(marked)) if marked.sum() <= most else set()
    start = 0
    for at in sorted(suspects):
        others = ~found & ~once
        following = at + 1 + np.argmax(np.append(worded[at + 1 :], True))
        spans = {(start, at), (0, at)} if at > 1 else set()
        if at < 2 or (worded[at] and at == start):
            spans |= {(at + 1, following), (at + 1, n)}
        blocks = ((values[a:b], (others & ~worded if a > at else others)[a:b]) for a, b in spans)
        follows = 0 < start == at
        if any(_sums_up(values[at], *b, n, once[at], follows) for b in blocks):
            found[at], start = True, at + 1
    for at in np.flatnonzero(once & ~found).tolist():
        if (once | found)[at:].all() or at == 0:
            _refuse_doubtful(body, at, values, ~once & ~found, text, target)
    return found.nonzero()[0]


def _split(
    body: pd.DataFrame, target: str | None, decimal: str | None
) -> tuple[np.ndarray, list[pd.Series]]:
    """Some of the columns of numbers, as a matrix, and the first columns of text."""
    numbers = []
    text: list[pd.Series] = []
    chosen = {*range(min(_COLUMNS, body.shape[1])), *np.flatnonzero(body.columns == target)}
    for j in sorted(chosen):
        column = body.iloc[:, j]
        if column.dtype.kind in "fiub":
            numbers.append(column.to_numpy(float, na_value=np.nan))
            continue
        if np.isfinite([cells.number(cell) for cell in column.dropna().head(9)]).sum() > 4:
            simple = column.astype(str).str.fullmatch(r"-?\d+" + r"(\.\d+)?" * (decimal == "."))
            codes, distinct = pd.factorize(column.mask(simple))
            read = np.array([*(cells.number(cell, decimal) for cell in distinct), np.nan])[codes]
            read[simple] = column[simple].astype(float)
            numbers.append(read)
        if len(text) < 3:
            text.append(column.astype(str).str.strip())
    return np.array(numbers).reshape(len(numbers), len(body)).T, text


def _sums_up(
    row: np.ndarray, block: np.ndarray, used: np.ndarray, n: int, once: bool, follows: bool
) -> bool:
    """Whether the row's cells are one statistic of the block, beyond what chance gives in n rows.

    Less evidence is needed if it has a label for one that occurs `once`, or `follows` a summary.
    """
    columns = np.flatnonzero(np.isfinite(row))
    spare, misses, chance = len(columns) // 3 if once else 0, np.zeros(1, int), np.ones(1)
    for j in columns:
        column = block[:, j][used & np.isfinite(block[:, j])]
        if len(column) < 2:
            continue
        near, share = _near(row[j], column, once or follows)
        misses = misses + ~near
        if misses.min() > spare:
            return False
        # A value that is common in its column is no evidence.
        chance = chance * np.where(near & (share < 0.1 or (once and follows)), share, 1)
    return bool(chance[misses <= spare].min() < (0.02 if once else 1e-3 / n))


def _near(value: float, column: np.ndarray, every: bool) -> tuple[np.ndarray, float]:
    """Which statistics the value is, the sum or the mean first; and how usual a cell it is."""
    rounding = 0.501 * 10.0 ** -len(np.format_float_positional(value, 9).partition(".")[2])
    total, count = column.sum(), len(column)
    summed = abs(value - total) <= rounding + 1e-4 * abs(total)
    off = abs(value - total / count)
    near = [summed or (off <= rounding and off <= column.std() / 10 + 1e-9 * abs(value))]
    if every:
        spread = column.std(ddof=1)
        others = [*np.quantile(column, [0, 0.25, 0.5, 0.75, 1]), count]
        others += [spread, column.std(), spread**2, spread / count**0.5]
        near += list(np.abs(np.array(others) - value) <= rounding)
    if summed and not column.min() <= value <= column.max() and np.count_nonzero(column) > 4:
        return np.array(near), 1e-6
    alike = np.sum(np.abs(column - value) <= rounding) if any(near) else count
    return np.array(near), (1 + alike) / (count + 1)


def _refuse_doubtful(
    body: pd.DataFrame,
    at: int,
    values: np.ndarray,
    ordinary: np.ndarray,
    text: list[pd.Series],
    target: str | None,
) -> None:
    """A row at the edge that is called a total, is unlike the others, and would be analysed."""
    labels = [column.iloc[at] for column in text]
    word = next((c for c in labels if isinstance(c, str) and re.match(rf"(?i)({_TOTAL})\b", c)), "")
    rest = pd.DataFrame(values[ordinary])
    outside = (values[at] > rest.max()) | (values[at] < rest.min())
    lacking = body.iloc[at].isna().to_numpy() & body[ordinary].notna().all().to_numpy()
    analysed = body.iloc[at, body.columns == target].notna().any()
    if word and analysed and (2 * outside.sum() > len(outside) or lacking.any()):
        raise InputError(
            f"Row {body.index[at]} is labelled {word[:40]!r}, but its numbers are not the sums or "
            "means of their columns. Delete the row, or label it otherwise if it is an observation."
        )
