"""Features, covariates and the outcome on the same rows."""

import hashlib
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from raystab.base.errors import InputError, suggest
from raystab.config import Config, Data
from raystab.table import limits
from raystab.table.codes import blank_declared
from raystab.table.columns import Columns, type_columns
from raystab.table.notes import by_change
from raystab.table.outcome_kinds import read_outcome, type_outcome
from raystab.table.outcomes import Outcome


@dataclass(frozen=True)
class Dataset:
    features: Columns
    covariates: Columns
    outcome: Outcome
    left_out: dict[Hashable, str]
    kept_rows: np.ndarray  # bool, one per row given
    notes: list[str] = field(default_factory=list)  # what was skipped, changed or merged

    def digest(self) -> str:
        """A hash of everything that the result depends on."""
        digest = hashlib.sha256()
        for columns in (self.features, self.covariates):
            digest.update(repr((columns.names, columns.kinds)).encode())
            digest.update(np.ascontiguousarray(columns.values.T).ravel().data)
        digest.update(self.outcome.content())
        return digest.hexdigest()


def as_frame(table: Any, what: str = "X") -> pd.DataFrame:
    """Columns without names become x0, x1, ..."""
    if isinstance(table, pd.Series):
        table = table.to_frame(what if table.name is None else table.name)
    if not isinstance(table, pd.DataFrame):
        array = table.toarray() if sparse.issparse(table) else np.asarray(table)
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
        raise InputError(f"Two columns are named {name!r}. Rename or remove one.")
    return table


def find_columns(wanted: Iterable[Hashable], frame: pd.DataFrame, role: str) -> list[Hashable]:
    known = {str(name): name for name in frame.columns}
    for name in map(str, wanted):
        if name not in known:
            raise InputError(f"There is no column {name!r} ({role}). {suggest(name, known)}")
    return list(dict.fromkeys(known[str(name)] for name in wanted))


def _aligned(given: Any, x: pd.DataFrame, by_label: bool, what: str) -> pd.DataFrame:
    table = as_frame(given, what)
    if len(table) != len(x):
        raise InputError(f"X has {len(x)} rows and {what} has {len(table)}. They must match.")
    if by_label and isinstance(given, pd.Series | pd.DataFrame) and not table.index.equals(x.index):
        if x.index.has_duplicates or not x.index.isin(table.index).all():
            raise InputError(
                f"X and {what} are indexed differently. Give them the same row labels, or pass "
                f"{what}.to_numpy() to match rows by position."
            )
        return table.loc[x.index]
    return table.set_axis(x.index)


def split_columns(
    x: pd.DataFrame, data: Data, covariates: Any = None, notes: list[str] | None = None
) -> tuple[Columns, Columns, dict[Hashable, str]]:
    """Features, covariates, and the reason for each column left out. `notes` gains the changes."""
    decimal = x.attrs.get("decimal") or (None if data.decimal == "auto" else data.decimal)
    if isinstance(covariates, pd.DataFrame):
        named = list(covariates)
        x = pd.concat([x.drop(columns=named, errors="ignore"), covariates], axis=1)
    else:
        named = list(covariates or [])
    named = find_columns([*data.covariates, *named], x, "a covariate")
    ignored = find_columns(data.ignore, x, "to ignore")
    categorical = find_columns(data.categorical, x, "categorical")
    keep = find_columns(set(data.keep) - {data.target, data.event}, x, "to keep")
    declared: dict[Hashable, list[str]] = {}
    x = blank_declared(x, data, declared)
    tested = x.drop(columns=named + ignored)
    features, left_out, changed = type_columns(tested, categorical, keep, decimal)
    given, unusable, also = type_columns(x[named], categorical, keep, decimal, covariates=True)
    if notes is not None:
        notes += by_change(declared) + changed + also
    for name, reason in unusable.items():
        if reason not in ("constant", "empty"):
            raise InputError(f"The covariate {name!r} cannot be used: it looks like {reason}.")
    if len(x) < limits.MIN_ROWS:
        raise InputError(
            f"There are {len(x)} usable rows, and at least {limits.MIN_ROWS} are needed."
        )
    if not features.names:
        reasons = "; ".join(f"{name}: {why}" for name, why in list(left_out.items())[:5])
        raise InputError(f"No column is left to test. {reasons}")
    return features, given, dict.fromkeys(ignored, "ignored on request") | left_out | unusable


def outcome_decimal(x: pd.DataFrame, y: pd.DataFrame) -> str | None:
    """The decimal mark of the outcome's own file, or else the table's."""
    return y.attrs.get("decimal") or x.attrs.get("decimal")


def assemble(table: Any, y: Any, config: Config, covariates: Any = None) -> Dataset:
    x, by_label = as_frame(table), isinstance(table, pd.DataFrame)
    if isinstance(y, tuple) and len(y) == 2:
        y = pd.concat(
            [_aligned(v, x, by_label, w) for v, w in zip(y, ("time", "event"), strict=True)], axis=1
        )
    named_y = isinstance(y, pd.DataFrame) or getattr(y, "name", None) is not None
    y = _aligned(y, x, by_label, "y")
    if y.shape[1] > 2:
        raise InputError(f"y has {y.shape[1]} columns. Give one, or two for survival: time, event.")
    if y.shape[1] == 2 and y.dtypes.iloc[0] == np.dtype(bool):
        y = y.iloc[:, ::-1]  # scikit-survival's order
    same = [c for c in y if named_y and c in x and x[c].equals(y[c])]
    y, notes = read_outcome(y, outcome_decimal(x, y), config.data)
    notes = [*x.attrs.get("notes", []), *notes]
    kept = y.notna().all(axis=1).to_numpy()
    if not kept.any():
        raise InputError(f"The outcome {y.columns[0]!r} is empty.")
    outcome = type_outcome(y[kept], config.data.outcome, config.search.folds)
    if isinstance(covariates, str):
        covariates = [covariates]
    elif (
        isinstance(covariates, pd.Series | pd.DataFrame)
        or np.ndim(covariates) == 2
        or (isinstance(covariates, np.ndarray) and covariates.dtype.kind in "fiub")
    ):
        covariates = _aligned(covariates, x, by_label, "covariates")[kept]
    elif covariates is not None:
        covariates = list(covariates)
    keep = [name for name in config.data.keep if name not in map(str, y.columns)]
    data = config.data.updated({"keep": keep})
    features, given, left_out = split_columns(x.drop(columns=same)[kept], data, covariates, notes)
    left_out = dict.fromkeys(same, "the outcome") | left_out
    return Dataset(features, given, outcome, left_out, kept, notes)
