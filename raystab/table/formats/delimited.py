"""CSV, TSV and other delimited text."""

import io
import logging
import re
from contextlib import suppress
from functools import partial
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from raystab.base.errors import InputError
from raystab.config import Data
from raystab.table import cells, limits
from raystab.table.cells.labels import na_is_a_place
from raystab.table.cells.text import ERRORS
from raystab.table.formats.dialect import Dialect, sniff
from raystab.table.formats.ragged import aligned, short_rows
from raystab.table.formats.source import Source
from raystab.table.formats.tidy import observations
from raystab.table.notes import noted

_FILLER = b' \t\r\n,;|"\0\x1a'  # all that an empty row holds
_CONTENT = re.compile(b"[^" + re.escape(_FILLER) + b"]")
_SPARE_ROWS = 20  # may be notes or totals
_HELD_CHUNKS = 500  # about 130 MB. A larger file is counted first and read afterwards


logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())  # its warning becomes a note


def read(source: Source, data: Data) -> pd.DataFrame:
    text = _decoded(_within_limits(source, data), data)
    dialect = sniff(_whole_lines(text, 2**22), data)
    content, undecoded = text.encode(), "\ufffd" in text
    del text
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    *above, content = content.replace(b"\0", b"").split(b"\n", dialect.lines)
    last = len(content.rstrip(_FILLER))  # empty rows at the end are not parsed
    if not last or len(above) < dialect.lines:
        return pd.DataFrame()
    content = content[: content.find(b"\n", last) + 1] or content.rstrip(b"\x1a") + b"\n"
    short = short_rows(content, dialect)
    if short and dialect.separator == " " and (placed := aligned(above[-1], content, dialect)):
        content, short = placed, set()
    numbers = map(str, range(len(dialect.header.names)))  # names that pandas leaves alone
    content = f"{dialect.separator.join(numbers)}\n".encode() + content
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
    chunks = source.chunks()
    held = list(islice(chunks, _HELD_CHUNKS))
    first = held[0] if held else b""
    # The cut may fall inside a character, and a wrong encoding still shows the separators.
    dialect = sniff(_decoded(first, data), data)
    width, newline = len(dialect.header.names), b"\n" if b"\n" in first else b"\r"
    if whole := len(held) < _HELD_CHUNKS:
        with suppress(InputError):  # empty rows may be all that is too much
            limits.check_room(sum(chunk.count(newline) for chunk in held), width)
            return b"".join(held)
    rows, inside = -dialect.lines - _SPARE_ROWS, False
    for chunk in chain(held, chunks):
        # From each line's first content to its end, which may be in a later chunk.
        at = chunk.find(newline) if inside else 0
        while at >= 0 and (found := _CONTENT.search(chunk, at)):
            rows, at = rows + 1, chunk.find(newline, found.start())
        inside = at < 0
        limits.check_size(rows, width, so_far=True)
    limits.check_room(max(0, rows), width)
    return b"".join(held if whole else source.chunks())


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
