"""X and y from the configured files."""

import pandas as pd

from raystab.base.addresses import redact
from raystab.base.errors import InputError
from raystab.config import Data
from raystab.table.formats.read import read_table
from raystab.table.frames import as_frame, find_columns
from raystab.table.joining import join
from raystab.table.notes import set_aside


def read_inputs(data: Data) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """y is None if no target is named. X has the sample sheet's columns too, set aside."""
    if data.path is None:
        raise InputError("Name the table: raystab run TABLE --target COLUMN --out FOLDER.")
    x = _read(data.path, data)
    decimal = x.attrs.get("decimal")
    if data.outcome_path is not None:
        files = redact(data.path), redact(data.outcome_path)
        x, sheet = join(x, _read(data.outcome_path, data), data.id, files)
        decimal = sheet.attrs.get("decimal") if data.target in sheet else decimal
        x = _with_sheet(x, sheet, data)
    elif data.id is not None:
        set_aside(x, find_columns([data.id], x, "the id"), "an identifier")
    if data.target is None:
        return x, None
    names = find_columns([data.target], x, "the target")
    names += find_columns([data.event] if data.event else [], x, "the event")
    if clash := set(names) & {*data.covariates, *data.ignore} or (
        data.event == data.target and names
    ):
        raise InputError(f"{next(iter(clash))!r} is the outcome, so it cannot have a second role.")
    y = x[names]
    y.attrs = {"decimal": decimal}
    return x.drop(columns=names), y


def _read(path: str, data: Data) -> pd.DataFrame:
    frame = read_table(path, data)
    ignored_again = frame.columns.duplicated() & frame.columns.isin(data.ignore)
    return as_frame(frame.loc[:, ~ignored_again] if ignored_again.any() else frame)


def _with_sheet(x: pd.DataFrame, sheet: pd.DataFrame, data: Data) -> pd.DataFrame:
    """Of a column in both, the outcome is the sheet's. So is one that the table leaves empty."""
    both = x.columns.intersection(sheet.columns)
    replaced = [name for name in both if name in (data.target, data.event) or not x[name].count()]
    added = sheet.drop(columns=both.difference(replaced))
    joined = pd.concat([x.drop(columns=replaced), added], axis=1)
    joined.attrs = x.attrs
    return set_aside(joined, added.columns, "in the sample sheet")
