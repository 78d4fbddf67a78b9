"""CSV, TSV and other delimited text."""

import io
import logging
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from raystab.base.errors import InputError
from raystab.config import Data
from raystab.table import cells, limits
from raystab.table.cells.labels import na_is_a_place
from raystab.table.cells.text import ERRORS
from raystab.table.formats.dialect import Dialect, reader, sniff
from raystab.table.formats.source import Source
from raystab.table.formats.tidy import observations
from raystab.table.notes import noted

_FILLER = b' \t\r\n,;|"\0\x1a'  # all that an empty row holds
_CONTENT = re.compile(b"[^" + re.escape(_FILLER) + b"]")
_SPARE_ROWS = 20  # may be notes or totals
_HELD_BYTES = 2**27  # a larger file is counted first and read afterwards


logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())  # its warning becomes a note


def read(source: Source, data: Data) -> pd.DataFrame:
    text = _decoded(_within_limits(source, data), data)
    dialect = sniff(_whole_lines(text, 2**22), data)
    content, undecoded = text.encode(), "\ufffd" in text
    del text
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    content = content.replace(b"\0", b"").rstrip(b"\x1a")
    end = content.find(b"\n", len(content.rstrip(_FILLER)))  # empty rows at the end are not parsed
    lines = content[: end if end >= 0 else None].split(b"\n")
    del content
    above, lines = lines[: dialect.lines], lines[dialect.lines :]
    if not lines:
        return pd.DataFrame()
    short = _short_rows(lines, dialect)
    if short and dialect.separator == " " and (aligned := _aligned([above[-1], *lines], dialect)):
        lines, short = aligned, set()
    numbers = map(str, range(len(dialect.header.names)))  # names that pandas leaves alone
    content = b"\n".join([dialect.separator.join(numbers).encode(), *lines])
    del lines
    body = _parse(content, dialect, data)
    keep, notes = observations(body, dialect.header, data, short)
    if body[~keep].select_dtypes(exclude="number").notna().any(axis=None):
        # A word in a skipped row made text of its column.
        body = _parse(content, dialect, data, np.flatnonzero(~keep)).set_axis(body.index[keep])
    elif not keep.all():
        body = body[keep]
    if b"#" in content and (errors := [error for error in ERRORS if error.encode() in content]):
        notes.append(f"A spreadsheet's error cells are gaps: {', '.join(errors)}")
    if undecoded:
        notes.append("Some characters could not be decoded. Name the file's data.encoding.")
    return noted(dialect.header.named(body), notes)


def _decoded(raw: bytes, data: Data) -> str:
    named = [data.encoding] if data.encoding else []
    return UnicodeDammit(raw, named, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def _whole_lines(text: str, size: int) -> str:
    end = re.compile(r"[\r\n]|$").search(text, size)
    return text[: end.end() if end else None]


def _within_limits(source: Source, data: Data) -> bytes:
    """The file's bytes, once a count of its rows shows that they may be loaded."""
    held: list[bytes] | None = []
    rows, size, width, inside = 0, 0, 0, False
    for chunk in source.chunks():
        if not size:
            # The cut may fall inside a character, and a wrong encoding still shows the separators.
            dialect = sniff(_decoded(chunk, data), data)
            rows, width = -dialect.lines - _SPARE_ROWS, len(dialect.header.names)
            newline = b"\n" if b"\n" in chunk else b"\r"
        # From each line's first content to its end, which may be in a later chunk.
        at = chunk.find(newline) if inside else 0
        while at >= 0 and (found := _CONTENT.search(chunk, at)):
            rows, at = rows + 1, chunk.find(newline, found.start())
        inside = at < 0
        limits.check_size(rows, width, so_far=True)
        size += len(chunk)
        held = held if size <= _HELD_BYTES else None
        if held is not None:
            held.append(chunk)
    limits.check_room(max(0, rows), width)
    return b"".join(source.chunks() if held is None else held)


def _short_rows(lines: list[bytes], dialect: Dialect) -> set[int]:
    """The numbers of the rows with too few cells. Too many, or a runaway quote, is an error."""
    separator, names = dialect.separator, dialect.header.names
    mark, remaining = separator.encode(), iter(lines)
    named = max((j + 1 for j, name in enumerate(names) if name), default=0)
    usual, short = max(named, min(dialect.width, len(names) + 1)), set()
    for number, line in enumerate(remaining, dialect.header.end + 1):
        outside = line.split(b'"')[::2]
        plain = separator != " " and line.count(b'"') % 2 == 0
        count = len(line.split()) if separator == " " and len(outside) == 1 else None
        if plain:
            count = b"".join(outside).count(mark) + 1
        if count == usual and (usual <= len(names) or line.rstrip().endswith(mark)):
            continue
        taken: list[bytes] = []
        row: list[str] = next(
            reader(_recorded(chain([line], remaining, [b"\0"]), taken), separator), []
        )
        if taken[-1] == b"\0" or (
            len(taken) > 1 and all(t.count(mark) >= named - 1 for t in taken if t)
        ):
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


def _recorded(lines: Iterator[bytes], taken: list[bytes]) -> Iterator[str]:
    for line in lines:
        taken.append(line)
        yield line.decode() + "\n"


def _aligned(lines: list[bytes], dialect: Dialect) -> list[bytes] | None:
    """Where spaces line the cells up under their names, an empty cell shows by its place."""
    text = io.BytesIO(b"\n".join(lines))
    table = pd.read_fwf(text, infer_nrows=len(lines), dtype=str, skip_blank_lines=False)
    if list(table) != dialect.header.names or table.stack().str.contains(" ").any():
        return None
    return table.to_csv(sep=" ", na_rep="NA", index=False, header=False).encode().splitlines()


def _parse(content: bytes, dialect: Dialect, data: Data, skip: Any = ()) -> pd.DataFrame:
    names = dialect.header.names
    as_text = {str(j): str for j, name in enumerate(names) if name == data.id}
    places = []
    sample = zip_longest(*(row[:300] for row in dialect.sample), fillvalue="")
    for j, (name, column) in enumerate(zip(names, sample, strict=False)):
        typed = set(column).difference(cells.GAPS)
        if na_is_a_place(name, typed):
            places.append(str(j))
        elif (
            (j == 0 and data.outcome_path)
            or any(cell[0] == "0" and cell[1:].isdigit() for cell in typed)
            or (dialect.decimal is None and any("." in cell for cell in typed))
        ):
            as_text[str(j)] = str
    parse = partial(
        pd.read_csv,
        sep=dialect.separator,
        index_col=False,
        skiprows=[row + 1 for row in skip],
        skip_blank_lines=False,
        skipinitialspace=True,
        decimal=dialect.decimal or ".",
        keep_default_na=False,
        low_memory=False,
    )
    every = range(len(names))
    body = parse(io.BytesIO(content), usecols=every, dtype=as_text or None, na_values=cells.GAPS)
    if places:
        body[places] = parse(io.BytesIO(content), usecols=places, dtype=str, na_values=[""])
    body.index += dialect.header.end + 1
    body.attrs["decimal"] = dialect.decimal
    return body
