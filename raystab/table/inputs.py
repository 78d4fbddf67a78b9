"""X and y from the configured files."""

import pandas as pd

from raystab.base.addresses import redact
from raystab.base.errors import InputError
from raystab.config import Data
from raystab.table import cells
from raystab.table.dataset import as_frame, find_columns
from raystab.table.formats.read import read_table


def read_inputs(data: Data) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """y is None if no target is named."""
    if data.path is None:
        raise InputError("Name the table: raystab run TABLE --target COLUMN --out FOLDER.")
    x = as_frame(read_table(data.path, data))
    if data.target is None:
        return x, None
    source = x if data.outcome_path is None else _joined(x, data.outcome_path, data)
    names = find_columns([data.target], source, "the target")
    names += find_columns([data.event] if data.event else [], source, "the event")
    if clash := set(names) & {*data.covariates, *data.ignore} or (
        data.event == data.target and names
    ):
        raise InputError(f"{next(iter(clash))!r} is the outcome, so it cannot have a second role.")
    if data.id is not None:
        x = x.drop(columns=find_columns([data.id], x, "the id"))
    return x.drop(columns=names, errors="ignore"), source[names]


def _joined(x: pd.DataFrame, path: str, data: Data) -> pd.DataFrame:
    """The outcome file's rows in the order of `x`; a row with no match is empty."""
    if data.id is None:
        raise InputError("Name the column that the table and the outcome file share, with --id.")
    other = as_frame(read_table(path, data))
    keys, files = [], [redact(str(data.path)), redact(path)]
    for frame, file in zip((x, other), files, strict=True):
        column = frame[find_columns([data.id], frame, f"the id, in {file}")[0]]
        key = column.astype(str).str.strip().str.removesuffix(".0").mask(cells.is_gap(column))
        if (repeated := key.duplicated() & key.notna()).any():
            at = repeated.idxmax()
            raise InputError(f"{file}, row {at}: the id {key[at]!r} occurs twice.")
        keys.append(key)
    if not keys[0].dropna().isin(keys[1]).any():
        raise InputError(f"No value of {data.id!r} occurs in both {files[0]} and {files[1]}.")
    return other.set_axis(keys[1])[keys[1].notna().to_numpy()].reindex(keys[0]).set_axis(x.index)
