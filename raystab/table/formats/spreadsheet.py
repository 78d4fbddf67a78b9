"""Excel and OpenDocument workbooks."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from raystab.base.errors import InputError, suggest
from raystab.config import Data
from raystab.table import limits
from raystab.table.cells import decimal_mark
from raystab.table.formats.header import HEAD_ROWS, Header, find_header
from raystab.table.formats.source import UNSUPPORTED, Source
from raystab.table.formats.tidy import observations
from raystab.table.notes import noted

Merge = tuple[tuple[int, int], tuple[int, int]]


@dataclass(frozen=True)
class _Sheet:
    cells: CalamineSheet
    merges: list[Merge]
    head: list[list[str]]
    header: Header


def read(source: Source, data: Data) -> pd.DataFrame:
    with source.local() as path, path.open("rb") as file:
        _check_archive(path)
        book = CalamineWorkbook.from_filelike(file)
        if data.sheet is not None and data.sheet not in book.sheet_names:
            raise InputError(
                f"There is no sheet {data.sheet!r}. {suggest(data.sheet, book.sheet_names)}"
            )
        shown = [
            about.name
            for about in book.sheets_metadata
            if about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet
        ]
        opened = (_open(book, name, data) for name in ([data.sheet] if data.sheet else shown))
        sheet = _choose([sheet for sheet in opened if sheet], data)
    end, name = sheet.header.end, sheet.cells.name
    body = pd.DataFrame(_grid(sheet.cells, sheet.merges)[end:])
    body = body.set_axis(body.index + end + 1).infer_objects()
    typed = decimal_mark(body.iloc[:30, :300].to_numpy().ravel())  # in numbers stored as text
    body.attrs["decimal"] = typed if data.decimal == "auto" else data.decimal
    keep, notes = observations(body, sheet.header, data)
    notes += [f"Read the sheet {name!r}."] if len(book.sheet_names) > 1 else []
    if any(top >= end and bottom > top for (top, _), (bottom, _) in sheet.merges):
        notes.append("Cells that are merged over several rows give their value to each.")
    return noted(sheet.header.named(body[keep].infer_objects()), notes)


def _check_archive(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            limits.check_bytes(sum(member.file_size for member in archive.infolist()))
            if not any(n.startswith("xl/") or n == "content.xml" for n in archive.namelist()):
                raise InputError(f"{UNSUPPORTED} If it is an archive, name it .zip.")


def _open(book: CalamineWorkbook, name: str, data: Data) -> _Sheet | None:
    try:
        cells = book.get_sheet_by_name(name, load_merged_cells=True)
        merges = cells.merged_cell_ranges
    except MergedCellsNotSupported:
        cells, merges = book.get_sheet_by_name(name, load_merged_cells=False), []
    except CalamineError as error:
        if "limit" not in str(error):
            raise
        raise InputError(f"Sheet {name!r}: {error}. Clear any cell far from the table.") from None
    if min(cells.height, cells.width) < 2:
        return None
    limits.check_room(min(cells.height, limits.MAX_ROWS), cells.width)
    head = [list(map(_text, row)) for row in _grid(cells, merges, HEAD_ROWS // 4)]
    return _Sheet(cells, merges, head, find_header(head, data))


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return "" if np.isnan(cell) else repr(cell).removesuffix(".0")
    return str(cell).strip()


def _grid(cells: CalamineSheet, merges: list[Merge], rows: int | None = None) -> np.ndarray:
    """NaN for an empty cell. A merged cell fills the rows of its first column."""
    grid = np.array(cells.to_python(skip_empty_area=False, nrows=rows), dtype=object)
    grid[grid == ""] = np.nan
    for (top, left), (bottom, _) in merges:
        if top < len(grid) and left < grid.shape[1]:
            grid[top : bottom + 1, left] = grid[top, left]
    return grid


def _choose(sheets: list[_Sheet], data: Data) -> _Sheet:
    if not sheets:
        raise InputError("No visible sheet has a header with rows below it.")

    def codebook(sheet: _Sheet) -> bool:
        """One of its columns lists another sheet's names."""
        columns = [set(column) for column in list(zip(*sheet.head, strict=True))[:5]]
        others = [set(other.header.names) - {""} for other in sheets if other is not sheet]
        enough = [(names, min(len(names), len(sheet.head)) / 2) for names in others]
        return sheet.cells.width < 20 and any(
            len(names & column) > max(2, half) for names, half in enough for column in columns
        )

    for fits in (
        lambda sheet: not codebook(sheet),
        lambda sheet: data.target in sheet.header.names,
        lambda sheet: data.id in sheet.header.names,
        lambda sheet: sheet.cells.height > limits.MIN_ROWS,
    ):
        sheets = list(filter(fits, sheets)) or sheets
    if len(sheets) > 1:
        listed = ", ".join(repr(sheet.cells.name) for sheet in sheets)
        raise InputError(
            f"Name one sheet with --set data.sheet=NAME. Sheets with a table: {listed}."
        )
    return sheets[0]
