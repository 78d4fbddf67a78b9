"""Reading a file or a bucket object into a DataFrame, indexed by the file's row numbers."""

import csv
import io
import re
import unicodedata
import zipfile
from collections import Counter
from itertools import islice
from pathlib import Path

import pandas as pd
from bs4 import UnicodeDammit

from raystab.base.addresses import redact, redact_text
from raystab.base.errors import InputError, suggest
from raystab.config import Data
from raystab.table import cells, limits

_SEPARATORS = ("\t", ";", "|", ",", " ")
_SPREADSHEETS = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_HEAD_ROWS = 100
EXAMPLE = "example:breast_cancer"


def read_table(path: str, data: Data) -> pd.DataFrame:
    if path == EXAMPLE:
        return _example()
    suffixes = {s.lower() for s in Path(path.partition("?")[0]).suffixes}
    try:
        raw = _read_bytes(path)
        if raw.startswith(b"PAR1"):
            frame = _parquet(raw)
        elif suffixes & _SPREADSHEETS:
            frame = _spreadsheet(raw, data)
        else:
            frame = _delimited(raw, data)
    except InputError as error:
        raise InputError(f"{redact(path)}: {error}") from None
    except FileNotFoundError:
        raise InputError(f"There is no file {redact(path)}.") from None
    except Exception as error:  # each format's library has errors of its own
        text = redact_text(f"{path} cannot be read as a table: {error}", path)
        raise InputError(text.strip()) from None
    if frame.empty:
        raise InputError(f"{redact(path)} has no rows below its header.")
    return frame


def _example() -> pd.DataFrame:
    """The Wisconsin diagnostic table of Wolberg, Street and Mangasarian, from scikit-learn."""
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer(as_frame=True)
    return data.data.assign(diagnosis=data.target_names[data.target])


def _read_bytes(path: str) -> bytes:
    from fsspec.implementations.arrow import ArrowFSWrapper
    from pyarrow.fs import FileSystem

    system, name = FileSystem.from_uri(path if "://" in path else Path(path).expanduser().resolve())
    with ArrowFSWrapper(system).open(name, compression="infer") as file:
        raw = b"".join(islice(iter(lambda: file.read(2**24), b""), limits.MAX_BYTES // 2**24))
    if len(raw) >= limits.MAX_BYTES:
        raise InputError(f"The file is larger than the limit of {limits.MAX_BYTES // 2**30} GiB.")
    if not raw.strip():
        raise InputError("The file is empty.")
    return raw


def _parquet(raw: bytes) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(io.BytesIO(raw))
    limits.check_size(file.metadata.num_rows, file.metadata.num_columns)
    frame = file.read().to_pandas()
    frame = frame.reset_index(drop=not any(frame.index.names))
    return frame.set_axis(range(1, len(frame) + 1))


def _spreadsheet(raw: bytes, data: Data) -> pd.DataFrame:
    book = pd.ExcelFile(io.BytesIO(raw), engine="calamine")
    if data.sheet is not None and data.sheet not in book.sheet_names:
        raise InputError(
            f"There is no sheet {data.sheet!r}. {suggest(data.sheet, book.sheet_names)}"
        )
    found = {}
    for name in [data.sheet] if data.sheet else book.sheet_names:
        sheet = pd.read_excel(
            book, name, header=None, dtype=object, keep_default_na=False, na_values=[""]
        )
        limits.check_size(*sheet.shape)
        head = sheet.head(_HEAD_ROWS).fillna("").astype(str).to_numpy().tolist()
        if min(sheet.shape) > 1:
            at = _header_row(head, data)
            body = sheet.iloc[at + 1 :].set_axis(range(at + 2, len(sheet) + 1))
            found[name] = _tidy(body.infer_objects(), head[at])
    holding = {name: frame for name, frame in found.items() if data.target in frame} or found
    if not holding:
        raise InputError("No sheet has a header with rows below it.")
    if len(holding) > 1:
        listed = ", ".join(map(repr, holding))
        raise InputError(
            f"Name one sheet with --set data.sheet=NAME. Sheets with a table: {listed}."
        )
    return next(iter(holding.values()))


def _delimited(raw: bytes, data: Data) -> pd.DataFrame:
    if zipfile.is_zipfile(io.BytesIO(raw)):
        raise InputError("This is an archive or a workbook. Name it .zip or .xlsx.")
    named = [data.encoding] if data.encoding else []
    decoded = UnicodeDammit(raw, named, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    text = io.StringIO(decoded.rstrip("\x1a"), newline=None)
    csv.field_size_limit(2**31 - 1)  # under a wrong separator, a whole line is one cell
    lines = list(islice(text, _HEAD_ROWS))
    splits = {s: list(csv.reader(lines, delimiter=s, skipinitialspace=True)) for s in _SEPARATORS}
    separator = max(splits, key=lambda s: _agreement(splits[s]) * (0.5 if s == " " else 1))
    head = splits[separator]
    at = _header_row(head, data)
    width = max(map(len, head[at:]))
    limits.check_size(text.getvalue().count("\n") - at - 1, width)
    header = head[at]
    if Counter(map(len, head[at + 1 :])).most_common(1) == [(len(header) + 1, len(head) - at - 1)]:
        # R writes no name above its row names; other programs end each row with a separator.
        header = ["", *header] if any(row[-1].strip() for row in head[at + 1 :]) else [*header, ""]
    decimal: str | None = data.decimal
    if decimal == "auto":
        decimal = cells.decimal_mark(c for row in head[at + 1 :] for c in row[:300])
        decimal = decimal or ("." if separator == "," else None)
    text.seek(0)
    body = pd.read_csv(
        text,
        sep=separator,
        header=None,
        names=range(width + 1),
        index_col=False,
        skiprows=at + 1,
        skip_blank_lines=False,
        skipinitialspace=True,
        decimal=decimal or ".",
        na_values=cells.GAPS,
        keep_default_na=False,
        low_memory=False,
    )
    body.index += at + 2
    surplus = body.iloc[:, len(header) :].notna().any(axis=1)
    if surplus.any():
        raise InputError(
            f"Row {surplus.idxmax()} has more cells than the header has names. "
            f"Put quotes around a value that contains {separator!r}."
        )
    frame = _tidy(body.iloc[:, : len(header)], header)
    frame.attrs["decimal"] = decimal
    return frame


def _agreement(rows: list[list[str]]) -> int:
    """How many rows have the usual number of cells, under one separator."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _header_row(rows: list[list[str]], data: Data) -> int:
    """Titles and notes above the header fill fewer cells than it does."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    for at, row in enumerate(rows):
        if filled[at] > max(filled) / 2 and {data.target, data.id} & {c.strip() for c in row}:
            return at
    return next(at for at, count in enumerate(filled) if count >= 0.8 * max(filled) - 0.6)


def _tidy(body: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """Name the columns; drop empty rows, repeated headers, and the notes and totals at the end."""
    names = [" ".join(unicodedata.normalize("NFC", name).split()) for name in header]
    body = body.set_axis([name or f"Unnamed: {i}" for i, name in enumerate(names)], axis=1)
    filled = body.notna().to_numpy()
    keep = filled.any(axis=1)
    text = body.select_dtypes(exclude=["number", "bool"])
    if text.shape[1] >= filled.any(axis=0).sum():
        keep &= (text.to_numpy(object) == text.columns.to_numpy(object)).mean(axis=1) < 0.5
    for at in keep.nonzero()[0][::-1]:
        first = body.iloc[at, filled[at].argmax()]
        alone = filled[at].sum() == 1 and len(names) > 2
        if not isinstance(first, str) or not (alone or _SUMMARY.fullmatch(first.strip())):
            break
        keep[at] = False
    return body.loc[keep, filled[keep].any(axis=0) | [bool(name) for name in names]]
