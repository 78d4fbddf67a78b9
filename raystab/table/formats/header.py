"""Finding the header among a sheet's first rows, and naming the columns from it."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pandas as pd

from raystab.base.errors import InputError
from raystab.config import Data
from raystab.table import cells
from raystab.table.cells.numbers import is_word
from raystab.table.notes import skipped

HEAD_ROWS = 2000  # the header is among these
COMMENT = ("#", "!")
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 20, 60


@dataclass(frozen=True)
class Header:
    names: list[str]  # empty where a column has none
    rows: list[list[str]]  # as the file has them
    end: int  # how many rows come before the data
    notes: list[str]
    like_data: bool

    def named(self, body: pd.DataFrame) -> pd.DataFrame:
        """With its names, and without the columns that have neither a name nor a value."""
        names = [name or f"Unnamed: {j}" for j, name in enumerate(self.names)]
        body = body.set_axis(names, axis=1)
        empty = [j for j, name in enumerate(self.names) if not (name or body.iloc[:, j].count())]
        return body.drop(columns=[names[j] for j in empty]) if empty else body

    def check(self, data: Data) -> None:
        if self.like_data and not {data.target, data.id} & set(self.names):
            raise InputError(
                f"The header seems to be missing: row {self.end} holds values like those below it. "
                "Add a first row that names the columns."
            )


def find_header(head: list[list[str]], data: Data) -> Header:
    at = _header_row(head, data)
    below = [row for row in head[at + 1 : at + 200] if any(row)][:_SAMPLE_ROWS]
    columns = list(zip_longest(*(row[:_SAMPLE_COLUMNS] for row in below), fillvalue=""))
    numeric = [j for j, column in enumerate(columns) if _holds_numbers(column)]
    like_data = _like_data(head[at], columns, numeric, data)
    if like_data and at and len(head[at - 1]) == len(head[at]) and _is_comment(head[at - 1]):
        at, like_data = at - 1, False
        head[at][0] = head[at][0].lstrip("# ")
    start, end, names = at, at + 1, _cleaned(head[at])
    if at and _spans(names) and len(set(head[at - 1]) - {""}) > 1:
        start, names = at - 1, _joined(_cleaned(head[at - 1]), names, lower_first=True)
    while end < min(len(head), at + 4) and _describes(head[end], columns, numeric):
        names, end = _joined(names, _cleaned(head[end]), lower_first=False), end + 1
    titles = [i + 1 for i in range(start) if any(head[i])]
    notes = skipped(titles, "above the header")
    if end - start > 1:
        notes.append(f"Rows {start + 1} to {end} are the header: names, with units or labels.")
    return Header(names, [_cleaned(row) for row in head[start:end]], end, notes, like_data)


def _is_comment(row: list[str]) -> bool:
    return bool(row) and row[0].startswith(COMMENT)


def _header_row(rows: list[list[str]], data: Data) -> int:
    """Titles and notes above the header fill fewer cells than it does."""
    filled = [len(row) - row.count("") if len(set(row) - {""}) > 1 else 0 for row in rows]
    most = max((n for n, row in zip(filled, rows, strict=True) if not _is_comment(row)), default=0)
    wanted = {data.target, data.id}
    for at, row in enumerate(rows):
        if filled[at] > most / 2 and wanted.intersection(row):
            j = next(j for j, cell in enumerate(row) if cell in wanted)
            label = sum(other != row and other[j : j + 1] == [row[j]] for other in rows[at + 2 :])
            if not label:
                return at
            break
    full = (at for at, count in enumerate(filled) if count >= 0.8 * most - 0.6)
    return next((at for at in full if any(rows[at]) and not _is_comment(rows[at])), 0)


def _is_number(cell: str) -> bool:
    return not np.isnan(cells.number(cell))


def _holds_numbers(column: tuple[str, ...]) -> bool:
    numbers = sum(map(_is_number, column))
    return (
        numbers > 0 and numbers >= sum(map(is_word, column)) and not any(map(is_word, column[3:10]))
    )


def _like_data(
    row: list[str], columns: list[tuple[str, ...]], numeric: list[int], data: Data
) -> bool:
    """Numbers alone may be names, such as wavelengths, unless the target should be among them."""
    if not numeric or any(is_word(row[j]) for j in numeric if j < len(row)):
        return False
    recurs = [cell in column for cell, column in zip(row, columns, strict=False) if cell]
    return 2 * sum(recurs) > len(recurs) or (data.target is not None and data.outcome_path is None)


def _describes(row: list[str], columns: list[tuple[str, ...]], numeric: list[int]) -> bool:
    """A row of units or labels has words over the numbers, and none of the labels below it."""
    over = [row[j] for j in numeric if j < len(row) and row[j]]
    words = sum(map(is_word, over))
    measured = any(_is_number(cell) and not re.search(r"[^\W\d_eE]", cell) for cell in over)
    pairs = zip(row, columns, strict=False)
    labelled = any(is_word(cell) and cell in column[3:] for cell, column in pairs)
    alone = words == len(row) - row.count("")
    return (words > 1 or (alone and any(row[1:]))) and not measured and not labelled


def _cleaned(row: list[str]) -> list[str]:
    return [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in row]


def _spans(names: list[str]) -> bool:
    """Whether a name repeats or is absent, so that the row above may complete it."""
    named = np.trim_zeros(np.array([bool(name) for name in names]))
    return not named.all() or len(set(names) - {""}) < named.sum()


def _joined(upper: list[str], lower: list[str], lower_first: bool) -> list[str]:
    """Under a heading that spans columns, each has its lower name, or both where that repeats."""
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    headings: list[str] = []
    for above, below in pairs:
        headings.append(headings[-1] if below and not above and headings else above)
    spans, repeats = Counter(headings), Counter(lower)
    names = []
    for heading, (_, below) in zip(headings, pairs, strict=True):
        if not below or (heading and spans[heading] == 1 and not lower_first):
            names.append(heading)
        else:
            names.append(f"{heading} {below}".strip() if repeats[below] > 1 else below)
    return names
