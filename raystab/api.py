"""The one-call interfaces, which need neither Ray nor MLflow."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from raystab.assessment import select_here
from raystab.base.errors import InputError
from raystab.base.streams import stream
from raystab.config import Config, ConfigSource, load_config
from raystab.hypotheses.groups import Hypotheses
from raystab.knockoffs.modelled import Modelled
from raystab.knockoffs.supplied import as_table
from raystab.selection import Selection, Selections
from raystab.several import Several
from raystab.study import Study
from raystab.table.arrangement import arrange_columns
from raystab.table.dataset import as_frame


def select(
    X: Any,
    y: Any,
    fdr: float | None = None,
    covariates: Any = None,
    groups: Any = "auto",
    knockoffs: Any = None,
    config: ConfigSource = None,
    seed: int | None = None,
    *,
    subject: Any = None,
    time: Any = None,
    exposure: Any = None,
) -> Selection:
    """The columns of X that matter for y, with the false discovery rate held at `fdr`.

    y is a vector, or two columns (time, event) for survival. `covariates`, names in X or a table,
    are always in the model and never tested. `groups` is "auto", None, or your own. `knockoffs`
    are your own copies of X. `fdr` and `seed` default to the configuration's: 0.1 and 0.

    `subject` and `time`, each a column's name or a vector, say whose a row is and when it was
    measured. By default they are looked for in X. `subject="none"` declares the rows independent.
    `exposure`, a name or a vector too, makes y a count, and is what its rate is per.
    """
    study = Study(
        X,
        y,
        _configured(config, fdr, seed),
        covariates=covariates,
        groups=groups,
        knockoffs=knockoffs,
        subject=subject,
        time=time,
        exposure=exposure,
    )
    return select_here(study)


def select_many(
    X: Any,
    Y: Any,
    fdr: float | None = None,
    covariates: Any = None,
    groups: Any = "auto",
    config: ConfigSource = None,
    seed: int | None = None,
    *,
    subject: Any = None,
    time: Any = None,
    exposure: Any = None,
) -> Selections:
    """`select` for each outcome in Y, on one model of X and the same draws of the knockoffs.

    Y is a table, names in X, or a mapping from names to outcomes as `select` takes them. Each
    outcome uses the rows that have it.
    """
    ys, named = _outcomes(Y), {"subject": subject, "time": time, "exposure": exposure}
    config = _configured(config, fdr, seed)
    several = Several(X, ys, config, covariates=covariates, groups=groups, **named)
    return Selections(dict(zip(ys, map(select_here, several.studies), strict=True)))


def _outcomes(Y: Any) -> dict[Any, Any]:
    if isinstance(Y, Mapping):
        ys = dict(Y)
    elif isinstance(Y, str) or (isinstance(Y, list | tuple) and all(isinstance(n, str) for n in Y)):
        ys = {name: name for name in ([Y] if isinstance(Y, str) else Y)}
    else:
        labelled = isinstance(Y, pd.DataFrame | pd.Series)
        ys = {name: y if labelled else y.array for name, y in as_frame(Y, "Y").items()}
    if not ys:
        raise InputError("Y has no outcome.")
    return ys


def _configured(config: ConfigSource, fdr: float | None, seed: int | None) -> Config:
    changes = {name: value for name, value in (("fdr", fdr), ("seed", seed)) if value is not None}
    config = load_config(config).updated(changes)
    if config.search.needs_tune:
        raise InputError("Optuna and ASHA run on Ray Tune. Use raystab run or raystab.cluster.run.")
    return config


def make_knockoffs(
    X: Any,
    copies: int = 1,
    seed: int = 0,
    *,
    covariates: Sequence[str] | None = None,
    subject: Any = None,
    time: Any = None,
    config: ConfigSource = None,
) -> list[Any]:
    """Tables shaped and typed like X, each feature a knockoff of its own.

    Covariates, constant columns and identifiers are left as they are.
    """
    config = load_config(config).updated({"knockoffs.copies": copies, "seed": seed})
    frame = as_frame(X, narrow=False)
    found = arrange_columns(X, config.data, covariates, subject, time)
    features = found.features
    modelled = Modelled.of(features, found.covariates, found.rows, found.left_out, config.knockoffs)
    # The caller cannot learn of groups found here, and would test their members one by one.
    modelled = replace(modelled, fixed=modelled.fixed or Hypotheses.alone(len(features.names)))
    drawn = modelled.copies(stream(seed, "knockoffs", 0))
    tables = [as_table(copy, frame, features) for copy in drawn]
    return tables if isinstance(X, pd.DataFrame) else [table.to_numpy() for table in tables]
