"""Rows of a sheet that are no observations: empty rows, repeated headers, notes and summaries."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from raystab.base.errors import InputError
from raystab.config import Data
from raystab.table import cells
from raystab.table.cells.numbers import is_word
from raystab.table.formats.header import COMMENT, Header
from raystab.table.formats.summaries import find_summaries
from raystab.table.notes import skipped


def observations(
    body: pd.DataFrame, header: Header, data: Data, short: Collection[int] = ()
) -> tuple[np.ndarray, list[str]]:
    """Which rows to keep, and notes on the others. `short` rows have too few cells in the file."""
    header.check(data)
    notes, repeats, body = list(header.notes), _repeats(body, header), header.named(body)
    filled = body.notna().to_numpy()
    keep, is_short = filled.any(axis=1), body.index.isin(list(short))

    def skip(rows: np.ndarray, reason: str) -> None:
        notes.extend(skipped(body.index[rows].tolist(), reason))
        keep[rows] = False

    skip(repeats, "the header again")
    skip(_remarks(body, filled & keep[:, None], is_short), "notes, not data")
    rows = np.flatnonzero(keep)
    summaries = find_summaries(
        body if keep.all() else body[keep], data.target, body.attrs.get("decimal")
    )
    skip(rows[summaries], "totals or other summaries of the columns")
    if (ragged := keep & is_short).any():
        raise InputError(
            f"Row {body.index[ragged][0]} has fewer cells than the others, so its values may be in "
            "the wrong columns. Give each empty cell its separator, or delete the row."
        )
    return keep, notes


def _repeats(body: pd.DataFrame, header: Header) -> np.ndarray:
    """Every cell is the header's, and some column has that word nowhere else."""
    found = np.zeros(len(body), dtype=bool)
    for row in header.rows:
        words = [(j, word) for j, word in enumerate(row[:60]) if is_word(word)]
        if len(words) < 2 or any(body.dtypes.iloc[j].kind != "O" for j, _ in words):
            continue
        same = np.array([body.iloc[:, j].astype(str).str.strip() == w for j, w in words])
        if same.sum(axis=1).min() == same.all(axis=0).sum():
            found |= same.all(axis=0)
    return found


def _remarks(body: pd.DataFrame, filled: np.ndarray, short: np.ndarray) -> np.ndarray:
    """A lone cell of text that no observation shares; or a short comment, or prose at the end."""
    count = filled.sum(axis=1)
    found = np.zeros(len(body), dtype=bool)
    full = (count > 1) & ~short
    end = full.nonzero()[0].max(initial=-1)
    labels: dict[int, set[object]] = {}
    first, text = filled.argmax(axis=1), np.array([dtype.kind == "O" for dtype in body.dtypes])
    odd = (count > 0) & ~full & text[first] & (short | (body.shape[1] > 2))
    for at in np.flatnonzero(odd).tolist():
        j = int(first[at])
        cell = body.iat[at, j]
        if not isinstance(cell, str) or not np.isnan(cells.number(cell)):
            continue
        if j not in labels:
            labels[j] = set(body.iloc[full, j].unique())
        prose = at > end and (" " in cell.strip() or cell.endswith(":"))
        alone = count[at] == 1 and body.shape[1] > 2
        found[at] = cell not in labels[j] and (alone or prose or cell.startswith(COMMENT))
    return found
