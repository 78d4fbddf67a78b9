"""Features, covariates and the outcome on the same rows."""

import hashlib
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from raystab.base.errors import InputError
from raystab.config import Config, Data
from raystab.table import limits
from raystab.table.codes import blank_declared
from raystab.table.columns import Columns, type_columns
from raystab.table.depth import depth_of
from raystab.table.events import check_meant
from raystab.table.frames import as_frame, comes_from, find_columns
from raystab.table.leaks import leak_notes
from raystab.table.notes import ASIDE, NOTES, by_change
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
    aside, x = x.attrs.get(ASIDE, {}), x.copy(deep=False)
    x.attrs = {}  # or pandas copies them for every column that is looked at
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
    aside = {name: why for name, why in aside.items() if name in x and name not in named + keep}
    tested = x.drop(columns=[*named, *ignored, *aside])
    features, left_out, changed = type_columns(tested, categorical, keep, decimal)
    conditions = x[named]
    if data.depth == "auto" and features.names and (depth := depth_of(features)):
        added = depth[0].drop(columns=named, errors="ignore").set_axis(x.index)
        conditions, keep = pd.concat([conditions, added], axis=1), [*keep, *added]
        changed.append(depth[1])
    given, unusable, also = type_columns(conditions, categorical, keep, decimal, covariates=True)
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
    return (
        features,
        given,
        aside | dict.fromkeys(ignored, "ignored on request") | left_out | unusable,
    )


def outcome_decimal(x: pd.DataFrame, y: pd.DataFrame) -> str | None:
    """The decimal mark of the outcome's own file, or else the table's."""
    return y.attrs.get("decimal") or x.attrs.get("decimal")


def _outcome_columns(
    y: Any, x: pd.DataFrame, by_label: bool, data: Data
) -> tuple[pd.DataFrame, bool]:
    """One column, or a time and an event, on the rows of x; and whether they came with names."""
    if paired := isinstance(y, tuple) and len(y) == 2:
        parts = zip(y, ("time", "event"), strict=True)
        y = pd.concat([_column(part, x, by_label, what) for part, what in parts], axis=1)
        y = y.set_axis(["time", "event"], axis=1) if y.columns.has_duplicates else y
    named = (
        isinstance(y, str)
        or hasattr(y, "columns")
        or getattr(y, "name", None) not in (None, "")
        or bool(getattr(getattr(y, "dtype", None), "names", None))
    )
    y = _column(y, x, by_label, "y")
    if y.shape[1] > 2:
        raise InputError(f"y has {y.shape[1]} columns. Give one, or two for survival: time, event.")
    if y.shape[1] == 2 and y.dtypes.iloc[0] == np.dtype(bool):
        y = y.iloc[:, ::-1]  # scikit-survival's order
    if (
        y.shape[1] == 2
        and data.outcome == "auto"
        and not (paired or data.event or data.event_value)
    ):
        check_meant(y, named and all(isinstance(name, str) for name in y))
    return y, named


def _column(given: Any, x: pd.DataFrame, by_label: bool, what: str) -> pd.DataFrame:
    if isinstance(given, str):
        return x[find_columns([given], x, what)]
    return _aligned(given, x, by_label, what)


def assemble(table: Any, y: Any, config: Config, covariates: Any = None) -> Dataset:
    """y is a vector or a column's name; for survival, two of them."""
    x = as_frame(table)
    by_label = isinstance(table, pd.DataFrame) or comes_from(table, "anndata")
    y, named_y = _outcome_columns(y, x, by_label, config.data)
    same = [c for c in y if named_y and c in x and x[c].equals(y[c])]
    if isinstance(config.data.missing, dict):
        own = {*map(str, y.columns), *map(str, getattr(covariates, "columns", []))}
        find_columns(set(config.data.missing) - own, x, "in data.missing")
    y, notes = read_outcome(y, outcome_decimal(x, y), config.data)
    notes = [*x.attrs.get(NOTES, []), *notes]
    kept = y.notna().all(axis=1).to_numpy()
    if not kept.any():
        raise InputError(f"The outcome {y.columns[0]!r} is empty.")
    outcome = type_outcome(y[kept], config, notes)
    if isinstance(covariates, str):
        covariates = [covariates]
    elif (
        isinstance(covariates, pd.Series | pd.DataFrame)
        or comes_from(covariates, "polars")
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
    return Dataset(features, given, outcome, left_out, kept, notes + leak_notes(features, outcome))
