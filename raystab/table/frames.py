"""A DataFrame from whatever holds a table: arrays, sparse matrices, polars and AnnData."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from raystab.base.errors import InputError, suggest
from raystab.table import limits
from raystab.table.notes import noted, set_aside, some
from raystab.table.storage import compact


def comes_from(table: Any, library: str) -> bool:
    """Known by name, since importing the library may fail or be slow."""
    return any(kind.__module__.partition(".")[0] == library for kind in type(table).__mro__)


def as_frame(table: Any, what: str = "X", narrow: bool = True) -> pd.DataFrame:
    """Columns without names become x0, x1, ... A sparse matrix's type is made `narrow`."""
    if len(shape := getattr(table, "shape", ())) == 2:
        limits.check_size(*shape)
    if comes_from(table, "anndata"):
        table = from_anndata(table, narrow)
    elif comes_from(table, "polars"):
        table = (table.collect() if hasattr(table, "collect") else table).to_pandas()
    if isinstance(table, pd.Series):
        table = table.to_frame(what if table.name in (None, "") else table.name)
    if not isinstance(table, pd.DataFrame):
        array = _dense(table, narrow)
        if array.dtype.names:
            return pd.DataFrame(array)
        if array.ndim != 2 and (what == "X" or array.ndim != 1):
            raise InputError(f"{what} must have rows and columns, but its shape is {array.shape}.")
        array = array[:, None] if array.ndim == 1 else array
        names = getattr(table, "columns", [f"{what.lower()}{j}" for j in range(array.shape[1])])
        table = pd.DataFrame(array, columns=list(names), copy=False).infer_objects()
    limits.check_size(*table.shape)
    if table.columns.has_duplicates:
        name = table.columns[table.columns.duplicated()][0]
        raise InputError(f"Two columns are named {name!r}. Rename one, or leave both out.")
    return table


def _dense(table: Any, narrow: bool) -> np.ndarray:
    if not sparse.issparse(table):
        return np.asarray(table)
    if narrow and table.dtype.kind in "fiu":
        table = table.tocsr(copy=True)
        table.sum_duplicates()
        table.data = compact(table.data, (np.int8, np.int16, np.float32))  # SciPy has no float16
    limits.check_room(
        table.shape[0], table.shape[-1] if table.ndim == 2 else 1, table.dtype.itemsize
    )
    return table.toarray("F")


def from_anndata(cells: Any, narrow: bool = True) -> pd.DataFrame:
    """`X`, and beside it the columns of `obs`, which are not tested."""
    matrix = cells.X
    if matrix is None:
        raise InputError("The AnnData has no X. Put the layer to test there.")
    matrix = _dense(matrix.to_memory() if hasattr(matrix, "to_memory") else matrix, narrow)
    names, notes = unique_names(cells.var_names)
    obs = cells.obs.rename(columns={name: f"obs.{name}" for name in set(cells.obs) & set(names)})
    frame = pd.concat([pd.DataFrame(matrix, obs.index, names, copy=False), obs], axis=1)
    return noted(set_aside(frame, obs.columns, "in obs"), notes)


def unique_names(given: Iterable[object]) -> tuple[list[str], list[str]]:
    """Names for the features of a matrix, where repeats are usual, and a note on those."""
    names = pd.Series(list(map(str, given)), dtype=object)
    turn = names.groupby(names).cumcount() + 1
    repeats = names[turn == 2].tolist()
    notes = [f"Features that share a name are numbered: {some(repeats)}."] if repeats else []
    return names.mask(turn > 1, names + " (" + turn.astype(str) + ")").tolist(), notes


def find_columns(wanted: Iterable[Hashable], frame: pd.DataFrame, role: str) -> list[Hashable]:
    known = {str(name): name for name in frame.columns}
    for name in map(str, wanted):
        if name not in known:
            raise InputError(f"There is no column {name!r} ({role}). {suggest(name, known)}")
    return list(dict.fromkeys(known[str(name)] for name in wanted))
