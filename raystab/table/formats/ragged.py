"""Rows of a text file with too few cells, too many, or a quote that never closes."""

import io
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd

from raystab.base.errors import InputError
from raystab.table.formats.dialect import Dialect, reader

_END = b"\0"  # a line that no file has


def short_rows(content: bytes, dialect: Dialect) -> set[int]:
    """The numbers of the rows with too few cells. Too many, or a runaway quote, is an error."""
    separator, names = dialect.separator, dialect.header.names
    mark = separator.encode()
    named = max((j + 1 for j, name in enumerate(names) if name), default=0)
    usual = max(named, min(dialect.width, len(names) + 1))
    short: set[int] = set()
    sound = np.concatenate([_widths(block, mark) == len(names) for block in _blocks(content)])
    if sound.all():
        return short
    remaining = zip(io.BytesIO(content), sound.tolist(), strict=False)
    for number, (line, fits) in enumerate(remaining, dialect.header.end + 1):
        if fits and usual <= len(names):
            continue
        lines = chain([line], (following for following, _ in remaining), [_END])
        taken: list[bytes] = []
        row: list[str] = next(reader(_recorded(lines, taken), separator))
        swallowed = len(taken) > 1 and all(
            part.count(mark) >= named - 1 for part in taken if part.strip()
        )
        if swallowed or taken[-1] == _END:
            raise InputError(
                f"Row {number} opens a quote that runs on over the rows below it. Close the quote "
                "or remove it."
            )
        while separator == " " and row and not row[-1]:
            row.pop()
        if any(cell.strip() for cell in row[len(names) :]):
            raise InputError(
                f"Row {number} has more cells than the header has names. "
                f"Put quotes around a value that contains {separator!r}."
            )
        if len(row) < named or (0 < len(row) < usual and not row[-1].strip()):
            short.add(number)
    return short


def _blocks(content: bytes) -> Iterator[np.ndarray]:
    """Of whole lines. `content` ends with one."""
    start = 0
    while start < len(content):
        end = content.find(b"\n", start + 2**18) + 1 or len(content)
        yield np.frombuffer(content, np.uint8, end - start, start)
        start = end


def _widths(block: np.ndarray, mark: bytes) -> np.ndarray:
    """Each line's count of cells, by its separators outside quotes; 0 if a quote is open."""
    ends, marks = np.flatnonzero(block == ord("\n")), block == ord(mark)
    starts, extra = np.append(0, ends[:-1] + 1), 1
    if mark == b" ":  # count the ends of words instead
        blank = marks | (block == ord("\n"))
        marks, extra = blank & ~np.append(True, blank[:-1]), 0
    closed = np.ones(len(ends), dtype=bool)
    if (quotes := block == ord('"')).any():
        quoted = np.logical_xor.accumulate(quotes)
        marks &= ~quoted
        closed = ~(quoted[ends] | np.append(False, quoted[ends[:-1]]))
    return closed * (np.add.reduceat(marks.view(np.uint8), starts, dtype=np.int32) + extra)


def _recorded(lines: Iterator[bytes], taken: list[bytes]) -> Iterator[str]:
    for line in lines:
        taken.append(line)
        yield line.decode()


def aligned(header: bytes, content: bytes, dialect: Dialect) -> bytes | None:
    """Where spaces line the cells up under their names, an empty cell shows by its place."""
    text, rows = io.BytesIO(header + b"\n" + content), content.count(b"\n") + 1
    table = pd.read_fwf(text, infer_nrows=rows, dtype=str, skip_blank_lines=False)
    if list(table) != dialect.header.names or table.stack().str.contains(" ").any():
        return None
    return table.to_csv(sep=" ", na_rep="NA", index=False, header=False).encode()
