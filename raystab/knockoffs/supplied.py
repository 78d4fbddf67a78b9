"""Knockoffs as tables like the user's X: reading theirs, and writing ours."""

from typing import Any

import numpy as np
import pandas as pd

from raystab.base.errors import InputError
from raystab.table.columns import Columns


def adopt(given: Any, x: pd.DataFrame, rows: np.ndarray, features: Columns) -> np.ndarray:
    """(copies, n, p), from one table or several, with the columns of X or of its features."""
    several = isinstance(given, list | tuple) and len(given) > 0 and np.ndim(given[0]) == 2
    tables = list(given) if several or np.ndim(given) == 3 else [given]
    if not tables:
        raise InputError("knockoffs holds no copy.")
    return np.stack([_values(table, x, rows, features) for table in tables])


def _values(table: Any, x: pd.DataFrame, rows: np.ndarray, features: Columns) -> np.ndarray:
    shape = np.shape(table)
    if len(shape) != 2 or shape[0] != len(x) or shape[1] not in (x.shape[1], len(features.names)):
        raise InputError(f"Each knockoff copy must have the shape of X, {x.shape}, not {shape}.")
    if not isinstance(table, pd.DataFrame) or not set(features.names) <= set(table.columns):
        names = x.columns if shape[1] == x.shape[1] else features.names
        table = pd.DataFrame(np.asarray(table), columns=names)
    elif x.index.is_unique and x.index.isin(table.index).all():
        table = table.loc[x.index]
    frame = table.loc[rows, features.names]
    for j, (name, levels) in enumerate(zip(features.names, features.levels, strict=True)):
        if levels or frame[name].dtype.kind == "O":
            read = dict(zip(x.loc[rows, name], features.values[:, j], strict=True))
            known = frame[name].astype(object).map(read)
            frame[name] = (
                known if levels else frame[name].astype(object).mask(frame[name].isin(read), known)
            )
    try:
        values = frame.to_numpy(float, na_value=np.nan, copy=True)
    except ValueError as error:
        raise InputError(f"The knockoffs must hold numbers where X does: {error}") from None
    gaps = np.isnan(features.values)
    if (bad := ~np.isfinite(values) & ~gaps).any():
        name = features.names[bad.any(axis=0).argmax()]
        raise InputError(
            f"The knockoffs of {name!r} have a gap, an infinity or a label that X lacks."
        )
    values[gaps] = np.nan
    return values


def as_table(copy: np.ndarray, x: pd.DataFrame, features: Columns) -> pd.DataFrame:
    """Like `x`. Columns that are not features are the same as in `x`."""
    if len(features.names) == x.shape[1] and (x.dtypes == np.dtype(float)).all():
        return pd.DataFrame(copy, x.index, x.columns)
    columns = dict(x.items())
    for j, name in enumerate(features.names):
        real, column = features.values[:, j], x[name]
        if column.dtype.kind == "f":
            columns[name] = pd.Series(copy[:, j], x.index).astype(column.dtype)
            continue
        # Where the copy holds the column's own values, taking its cells keeps the type as well.
        order = np.argsort(real)
        source = order[np.searchsorted(real[order], copy[:, j]).clip(max=len(real) - 1)]
        own = np.array_equal(real[source], copy[:, j], equal_nan=True)
        columns[name] = (
            column.iloc[source].set_axis(x.index) if own else pd.Series(copy[:, j], x.index)
        )
    return pd.DataFrame(columns, index=x.index).set_axis(x.columns, axis=1)
