"""How a table's rows depend on each other: as the user says, or else as the table shows."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from raystab.base.errors import InputError
from raystab.config import Config, Data
from raystab.table import keys, limits
from raystab.table.dataset import (
    Dataset,
    Measured,
    Split,
    _aligned,
    gather,
    has_labels,
    split_columns,
)
from raystab.table.finding import AUTO, NONE, Arranged, belongs_to_subjects
from raystab.table.frames import as_frame, find_columns
from raystab.table.outcomes import Multiclass, Outcome
from raystab.table.rows import Rows


def arrange(
    table: Any,
    y: Any,
    config: Config,
    covariates: Any = None,
    subject: Any = None,
    time: Any = None,
) -> tuple[Dataset, Rows]:
    """`assemble`, with the rows. `subject` and `time` are names or vectors."""
    data, rows, (measured,) = arrange_several(table, {None: y}, config, covariates, subject, time)
    return measured.within(data), rows


def arrange_several(
    table: Any, ys: Mapping[Any, Any], config: Config, covariates: Any, subject: Any, time: Any
) -> tuple[Dataset, Rows, list[Measured]]:
    """Of the rows that have any outcome. Dependence that one of them shows holds for all."""
    x, by_label = as_frame(table), has_labels(table)
    named = _Named.of(x, isinstance(table, pd.DataFrame), config.data, subject, time)
    config = config.model_copy(update={"data": named.data})
    measured = [Measured.of(y, x, by_label, config, name) for name, y in ys.items()]
    data = gather(x, by_label, measured, config, covariates)
    kept = data.kept_rows
    found = named.arranged(Split(data.features, data.covariates, data.left_out, data.depth), kept)
    for one in measured:
        found.find(x if kept.all() else x[kept], one.filled(kept), named.data)
    for one in measured:
        rows = found.rows.take(np.flatnonzero(one.rows[kept]))
        if belongs_to_subjects(rows, one.outcome):
            _check_subjects(rows, one.outcome, config.search.folds)
    changes: dict[str, Any] = {n: getattr(found, n) for n in ("features", "covariates", "left_out")}
    sites = found.covariates.names[len(data.covariates.names) :]
    return (
        replace(data, notes=data.notes + found.notes, sites=sites, **changes),
        found.rows,
        measured,
    )


def arrange_columns(
    table: Any, data: Data, covariates: Any = None, subject: Any = None, time: Any = None
) -> Arranged:
    """The same without an outcome."""
    x = as_frame(table)
    named = _Named.of(x, isinstance(table, pd.DataFrame), data, subject, time)
    found = named.arranged(split_columns(x, named.data, covariates), np.ones(len(x), dtype=bool))
    found.find(x, None, named.data)
    return found


def arrange_either(
    x: pd.DataFrame, y: Any, config: Config
) -> tuple[Dataset | Arranged, Rows, Outcome | None]:
    """With an outcome, or with y None."""
    if y is None:
        found = arrange_columns(x, config.data)
        return found, found.rows, None
    data, rows = arrange(x, y, config)
    return data, rows, data.outcome


@dataclass(frozen=True)
class _Named:
    """The subject and the time that the user gave."""

    data: Data  # with their columns ignored
    columns: dict[str, pd.Series]  # by role
    roles: dict[Hashable, str]

    @classmethod
    def of(cls, x: pd.DataFrame, by_label: bool, data: Data, subject: Any, time: Any) -> "_Named":
        columns: dict[str, pd.Series] = {}
        roles: dict[Hashable, str] = {}
        for role, given in (("subject", subject), ("time", time)):
            given = getattr(data, role) if given is None else given
            if np.ndim(given):
                frame = _aligned(given, x, by_label, role)
                if frame.shape[1] > 1:
                    raise InputError(f"{role} must be one column, not {frame.shape[1]}.")
                columns[role] = frame.iloc[:, 0].rename(getattr(given, "name", None) or role)
                same = [n for n in [columns[role].name] if n in x and x[n].equals(columns[role])]
                roles |= dict.fromkeys(same, f"the {role}")
            elif given in (AUTO, NONE):
                data = data.updated({role: given})
            elif str(given) in (data.target, data.event):
                raise InputError(
                    f"{given!r} is the outcome, so it cannot be the {role}. --time says when a row "
                    "was measured; a survival time is the --target."
                )
            elif given in x.index.names and given not in x:
                columns[role] = pd.Series(x.index.get_level_values(given), x.index)
            else:
                (name,) = find_columns([given], x, f"the {role}")
                columns[role], roles[name] = x[name], f"the {role}"
        changes = {"ignore": [*data.ignore, *map(str, roles)]} | dict.fromkeys(columns, AUTO)
        return cls(data.updated(changes), columns, roles)

    def arranged(self, split: Split, kept: np.ndarray) -> Arranged:
        rows = Rows(len(split.features.values))
        if (subject := self.columns.get("subject")) is not None:
            codes = keys.codes_of(subject[kept])
            if codes.max() == 0 and "time" not in self.columns:
                raise InputError(
                    f"All rows have one subject in {subject.name!r}. Name their --time."
                )
            if codes.max() + 1 < rows.count:
                rows = replace(rows, subjects=codes, subject_source=str(subject.name))
        if (column := self.columns.get("time")) is not None:
            if (time := keys.as_time(column[kept])) is None or np.isnan(time).all():
                raise InputError(f"The time {column.name!r} must hold dates or numbers.")
            rows = replace(rows, time=time, time_source=str(column.name))
        return Arranged(split.features, split.covariates, split.left_out | self.roles, rows)


def _check_subjects(rows: Rows, outcome: Outcome, folds: int) -> None:
    lead = outcome.take(np.unique(rows.series, return_index=True)[1])
    least, count = max(limits.MIN_ROWS, folds), len(lead.values)
    lacking = f"only {count} observations of it, and at least {least} are needed" * (count < least)
    if not lacking and isinstance(lead, Multiclass):
        sizes = np.bincount(lead.values.astype(int), minlength=len(lead.classes))
        rarest = lead.classes[sizes.argmin()]
        lacking = f"only {sizes.min()} subjects in class {rarest!r}" * bool(sizes.min() < 2)
    if lacking:
        raise InputError(
            f"The outcome {outcome.name!r} is the same in all rows of a subject "
            f"({rows.subject_source}), so there are {lacking}. If the rows are truly "
            "independent, use --subject none."
        )
