"""Features, covariates and the outcome on the same rows."""

import hashlib
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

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
from raystab.table.notes import ASIDE, GENOME, NOTES, by_change
from raystab.table.outcome_kinds import read_exposure, read_outcome, type_outcome
from raystab.table.outcomes import Count, Outcome
from raystab.table.rows import beside


@dataclass(frozen=True)
class Dataset:
    features: Columns
    covariates: Columns
    outcome: Outcome
    left_out: dict[Hashable, str]
    kept_rows: np.ndarray  # bool, one per row given
    notes: list[str] = field(default_factory=list)  # what was skipped, changed or merged
    depth: list[Hashable] = field(default_factory=list)  # the columns that its covariates are from
    sites: list[Hashable] = field(default_factory=list)  # covariates found, and coded anew

    def on(self, rows: np.ndarray) -> "Dataset":
        """`rows` is a mask."""
        if rows.all():
            return self
        kept, at = self.kept_rows.copy(), np.flatnonzero(rows)
        kept[kept] = rows
        features, given = self.features.on(at), self.covariates.on(at)
        return replace(
            self, features=features, covariates=given, outcome=self.outcome.take(at), kept_rows=kept
        )

    def digest(self) -> str:
        """A hash of everything that the result depends on."""
        digest = hashlib.sha256()
        for columns in (self.features, self.covariates):
            digest.update(repr((columns.names, columns.kinds)).encode())
            for part in columns.parts():
                digest.update(np.ascontiguousarray(part.values.T).ravel().data)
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


class Split(NamedTuple):
    features: Columns
    covariates: Columns
    left_out: dict[Hashable, str]  # with the reason
    depth: list[Hashable]


def split_columns(
    x: pd.DataFrame, data: Data, covariates: Any = None, notes: list[str] | None = None
) -> Split:
    """`notes` gains the changes."""
    decimal = x.attrs.get("decimal") or (None if data.decimal == "auto" else data.decimal)
    aside, genome, x = x.attrs.get(ASIDE, {}), x.attrs.get(GENOME), x.copy(deep=False)
    x.attrs = {}  # or pandas copies them for every column that is looked at
    if isinstance(covariates, pd.DataFrame):
        named = list(covariates)
        x = pd.concat([x.drop(columns=named, errors="ignore"), covariates], axis=1)
    else:
        named = list(covariates or [])
    named = find_columns([*data.covariates, *named], x, "a covariate")
    ignored = find_columns(data.ignore, x, "to ignore")
    categorical = find_columns(data.categorical, x, "categorical")
    keep = find_columns(set(data.keep) - {data.target, data.event, data.exposure}, x, "to keep")
    declared: dict[Hashable, list[str]] = {}
    x = blank_declared(x, data, declared)
    aside = {name: why for name, why in aside.items() if name in x and name not in named + keep}
    tested = x.drop(columns=[*named, *ignored, *aside])
    features, left_out, changed = type_columns(tested, categorical, keep, decimal)
    features = replace(features, genome=genome)
    conditions, counted = x[named], []
    if data.depth == "auto" and features.names and (depth := depth_of(features)):
        added = depth.covariates.drop(columns=named, errors="ignore").set_axis(x.index)
        conditions, keep = pd.concat([conditions, added], axis=1), [*keep, *added]
        changed.append(depth.note)
        counted = depth.columns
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
    left_out = aside | dict.fromkeys(ignored, "ignored on request") | left_out | unusable
    return Split(features, given, left_out, counted)


def outcome_decimal(x: pd.DataFrame, y: pd.DataFrame) -> str | None:
    """The decimal mark of the outcome's own file, or else the table's."""
    return y.attrs.get("decimal") or x.attrs.get("decimal")


def outcome_columns(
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
        raise InputError(
            f"y has {y.shape[1]} columns. Give one, or two for survival: time, event. For several "
            "outcomes, use select_many."
        )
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


@dataclass(frozen=True)
class Measured:
    """An outcome, and the rows of the table that have it."""

    outcome: Outcome
    rows: np.ndarray  # bool
    roles: dict[Hashable, str]  # of the table's own columns
    notes: list[str]

    @classmethod
    def of(
        cls, y: Any, x: pd.DataFrame, by_label: bool, config: Config, name: Any = None
    ) -> "Measured":
        """y is a vector or a column's name; for survival, two. A vector takes the `name`."""
        renamed = name is not None and not isinstance(y, str)
        y, named = outcome_columns(y, x, by_label, config.data)
        roles = {c: "the outcome" for c in y if named and c in x and x[c].equals(y[c])}
        if renamed and y.shape[1] == 1:
            y = y.set_axis([name], axis=1)
            roles |= {c: "the outcome" for c in y if c in x and x[c].equals(y[c])}
        y, notes = read_outcome(y, outcome_decimal(x, y), config.data)
        rows, exposure = y.notna().all(axis=1).to_numpy(), None
        if config.data.exposure:
            (per,) = find_columns([config.data.exposure], x, "the exposure")
            exposure = read_exposure(x[per], x.attrs.get("decimal"), config.data)
            if lost := int(np.sum(rows & exposure.isna())):
                notes.append(f"In {per}: {lost:,} rows have no exposure, and so no outcome.")
            rows = rows & exposure.notna().to_numpy()
            roles[per], exposure = "the exposure", exposure[rows]
        if not rows.any():
            raise InputError(f"The outcome {y.columns[0]!r} is empty.")
        return cls(type_outcome(y[rows], config, notes, exposure), rows, roles, notes)

    def filled(self, rows: np.ndarray) -> Outcome:
        """On more rows, with a middling value in each that lacks one."""
        middle = np.lexsort((*self.outcome.response().T, self.outcome.values))[self.rows.sum() // 2]
        return self.outcome.take(np.where(self.rows, self.rows.cumsum() - 1, middle)[rows])

    def within(self, data: Dataset) -> Dataset:
        """The part of a table of several outcomes that has this one."""
        data = data.on(self.rows[data.kept_rows])
        if len(self.outcome.values) < limits.MIN_ROWS:
            raise InputError(
                f"The outcome {self.outcome.name!r} has {len(self.outcome.values)} rows, and at "
                f"least {limits.MIN_ROWS} are needed."
            )
        notes = data.notes + self.notes + leak_notes(data.features, self.outcome)
        return replace(data, outcome=self.outcome, notes=notes)


def assemble(table: Any, y: Any, config: Config, covariates: Any = None) -> Dataset:
    x, by_label = as_frame(table), has_labels(table)
    measured = Measured.of(y, x, by_label, config)
    return measured.within(gather(x, by_label, [measured], config, covariates))


def with_exposure(table: Any, config: Config, exposure: Any) -> tuple[Any, Config]:
    """An exposure is a column's name, or a vector that becomes a column."""
    if exposure is None:
        return table, config
    if np.ndim(exposure):
        x, name = as_frame(table), str(getattr(exposure, "name", None) or "exposure")
        column = _aligned(exposure, x, has_labels(table), "exposure").iloc[:, 0]
        if name in x and not x[name].equals(column):
            raise InputError(f"X has a column {name!r} that is not the exposure. Rename either.")
        table, exposure = x.assign(**{name: column}), name
    return table, config.updated({"data.exposure": str(exposure)})


def has_labels(table: Any) -> bool:
    return isinstance(table, pd.DataFrame) or comes_from(table, "anndata")


def gather(
    x: pd.DataFrame, by_label: bool, measured: list[Measured], config: Config, covariates: Any
) -> Dataset:
    """The rows that have any of the outcomes. `Measured.within` gives each its own."""
    outcomes = {name for one in measured for name in one.outcome.columns}
    roles = {name: role for one in measured for name, role in one.roles.items()}
    if isinstance(config.data.missing, dict):
        own = {*outcomes, *map(str, getattr(covariates, "columns", []))}
        find_columns(set(config.data.missing) - own, x, "in data.missing")
    kept, notes = np.any([one.rows for one in measured], axis=0), [*x.attrs.get(NOTES, [])]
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
    named = [*config.data.covariates, *(covariates if isinstance(covariates, list) else [])]
    for name in set(roles) & set(named):
        raise InputError(f"{name!r} is {roles[name]}, so it cannot have a second role.")
    data = config.data.updated({"keep": [n for n in config.data.keep if n not in outcomes]})
    tested = x.drop(columns=list(roles))
    split = split_columns(tested if kept.all() else tested[kept], data, covariates, notes)
    outcome, given = measured[0].filled(kept), split.covariates
    if isinstance(outcome, Count) and outcome.per:  # or a column that goes with it would stand in
        column = x[find_columns([outcome.per], x, "the exposure")[0]]
        sizes = read_exposure(column, x.attrs.get("decimal"), data).to_numpy()[kept]
        if np.ptp(sizes):
            given = beside(given, outcome.per, np.log(sizes), "continuous", [])
    return Dataset(split.features, given, outcome, roles | split.left_out, kept, notes, split.depth)
