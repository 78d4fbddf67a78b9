"""X and y from the configured files."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from raystab.base.addresses import redact
from raystab.base.errors import InputError
from raystab.config import Data
from raystab.table.cohort import respelt
from raystab.table.formats.read import read_table
from raystab.table.frames import as_frame, find_columns
from raystab.table.joining import join
from raystab.table.notes import set_aside


def read_inputs(data: Data) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """y is None if no target is named. X has the sample sheet's columns too, set aside."""
    x, ys = read_outcomes(data, [data.target] if data.target else [])
    return x, ys[0] if ys else None


def read_outcomes(data: Data, targets: list[str]) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
    """The same for any number of targets, none of which stays in X."""
    if data.path is None:
        raise InputError("Name the table: raystab run TABLE --target COLUMN --out FOLDER.")
    x, decimals = _joined(data.path, data, targets)
    if data.outcome_path is None and data.id is not None:
        set_aside(x, find_columns([data.id], x, "the id"), "an identifier")
    ys = []
    for target in targets:
        names = find_columns([target], x, "the target")
        names += find_columns([data.event] if data.event else [], x, "the event")
        roles = {*data.covariates, *data.ignore, data.exposure}
        if clash := set(names) & roles or (data.event == target and names):
            name = next(iter(clash))
            raise InputError(f"{name!r} is the outcome, so it cannot have a second role.")
        ys.append(x[names])
        ys[-1].attrs = {"decimal": decimals.get(target, x.attrs.get("decimal"))}
    return x.drop(columns=[name for y in ys for name in y]), ys


def read_another(
    path: str, first: Data, outcome: list[str], changes: Mapping[str, Any]
) -> tuple[pd.DataFrame, Data]:
    """A table with the columns of the `first`, and the settings that hold for it.

    How the first was saved says nothing of this one. `changes` has the keys of `data` that do.
    """
    own = {"path": path, "outcome_path": None, "sheet": None, "encoding": None, "decimal": "auto"}
    data = first.updated(own | {"target": outcome[0]}).updated(changes)
    return respelt(_joined(path, data, outcome)[0], outcome), data


def _joined(path: str, data: Data, targets: list[str]) -> tuple[pd.DataFrame, dict[str, Any]]:
    """With the decimal mark of each target that comes from the sample sheet."""
    x = _read(path, data)
    if data.outcome_path is None:
        return x, {}
    files = redact(path), redact(data.outcome_path)
    x, sheet = join(x, _read(data.outcome_path, data), data.id, files)
    decimals = {name: sheet.attrs.get("decimal") for name in targets if name in sheet}
    return _with_sheet(x, sheet, [*targets, data.event]), decimals


def _read(path: str, data: Data) -> pd.DataFrame:
    frame = read_table(path, data)
    ignored_again = frame.columns.duplicated() & frame.columns.isin(data.ignore)
    return as_frame(frame.loc[:, ~ignored_again] if ignored_again.any() else frame)


def _with_sheet(x: pd.DataFrame, sheet: pd.DataFrame, outcomes: list[Any]) -> pd.DataFrame:
    """Of a column in both, the outcome is the sheet's. So is one that the table leaves empty."""
    both = x.columns.intersection(sheet.columns)
    replaced = [name for name in both if name in outcomes or not x[name].count()]
    added = sheet.drop(columns=both.difference(replaced))
    joined = pd.concat([x.drop(columns=replaced), added], axis=1)
    joined.attrs = x.attrs
    return set_aside(joined, added.columns, "in the sample sheet")
