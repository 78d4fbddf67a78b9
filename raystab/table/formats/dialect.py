"""How a text file is laid out, as its first lines show: separator, header and decimal mark."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from raystab.base.errors import InputError
from raystab.config import Data
from raystab.table import cells
from raystab.table.formats.header import COMMENT, HEAD_ROWS, Header, find_header
from raystab.table.formats.source import UNSUPPORTED

_SEPARATORS = ("\t", ";", "|", ",", " ")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_NUMBER = re.compile(r"\s*[+-]?[\d.,]*\d([eE][+-]?\d+)?\s*")
_DOCUMENT = re.compile(r'(?i)\s*(%PDF|<\?xml|<!doctype|<html|<table|\[?\s*\{\s*")')


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: Header
    lines: int  # before the data
    width: int  # of most rows
    decimal: str | None
    sample: list[list[str]]  # the first rows of data


def reader(lines: Iterable[str], separator: str) -> Any:
    csv.field_size_limit(2**31 - 1)  # under a wrong separator, a whole line is one cell
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def sniff(start: str, data: Data) -> Dialect:
    """From whole lines at the start of the file."""
    if len(_CONTROL.findall(start[:65_536])) > 2 + len(start[:65_536]) / 100 or _DOCUMENT.match(
        start
    ):
        raise InputError(f"{UNSUPPORTED} If it is text, name its encoding in data.encoding.")
    if not start.strip():
        raise InputError("The file is empty.")
    lines = list(islice(io.StringIO(start, newline=None), HEAD_ROWS))
    lines = lines[: max(12, int(np.searchsorted(np.cumsum(list(map(len, lines))), 500_000)))]
    # The end of the head lies past any preamble.
    voting = [*lines[:100], *lines[100:][-100:]]
    separator = max(_SEPARATORS, key=lambda separator: _merit(voting, separator, data))
    rows = reader((line.strip() + "\n" for line in lines) if separator == " " else lines, separator)
    head, ends = [], []
    for row in rows:
        head.append([cell.strip() for cell in row])
        ends.append(rows.line_num)
    header = find_header(head, data)
    sample = [row for row in head[header.end :] if any(row)][:100]
    names = header.names
    width = Counter(map(len, sample)).most_common(1)[0][0] if sample else len(names)
    # R writes no name above its row names; other programs end each row with a separator.
    longer = [row for row in sample if len(row) == len(names) + 1]
    if any(row[-1] for row in longer) and len({row[0] for row in longer}) > 0.9 * len(sample):
        header = replace(header, names=["", *names], rows=[["", *row] for row in header.rows])
    decimal: str | None = data.decimal
    if decimal == "auto":
        decimal = cells.decimal_mark(cell for row in sample[:30] for cell in row[:300])
        decimal = decimal or ("." if separator == "," else None)
    return Dialect(separator, header, ends[header.end - 1], width, decimal, sample)


def _merit(lines: list[str], separator: str, data: Data) -> tuple[bool, bool, bool, float, float]:
    """The right separator gives rows of one width, under a header, with numbers in their cells."""
    rows = [row for row in reader(lines, separator) if len(row) > 1]
    named = any({data.target, data.id} & {cell.strip() for cell in row} for row in rows[:200])
    rows = [row for row in rows if not row[0].startswith(COMMENT)]
    if not rows:
        return False, False, False, 0, 0
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: width * widths[width])
    usual = [row for row in rows if len(row) == width]
    first = next(row for row in rows if len(row) >= max(2, width - 1))
    numbers = [sum(_NUMBER.fullmatch(cell) is not None for cell in row[:99]) for row in usual[-9:]]
    weight = 0.5 if separator == " " else 1
    return (
        named and len(usual) > 1,
        len(usual) > 0.1 * sum(bool(line.strip()) and line[0] not in COMMENT for line in lines),
        not _NUMBER.fullmatch(first[0]),
        weight * sum(numbers),
        weight * len(usual),
    )
