"""The records that describe a run's features, data and knockoffs."""

import platform
from collections import Counter
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from raystab.base.version import VERSION
from raystab.estimates.effects import describe_effects
from raystab.hypotheses.named import labels
from raystab.inference.filter import FilterResult
from raystab.knockoffs.choice import Knockoffs
from raystab.knockoffs.modelled import Modelled
from raystab.results.records import About, AboutKnockoffs, AboutOutcome, Feature
from raystab.table.dataset import Dataset


def describe_features(data: Dataset, modelled: Modelled, found: FilterResult) -> list[Feature]:
    features, hypotheses, unresolved = data.features, modelled.hypotheses, modelled.unresolved
    groups = hypotheses.groups
    selected, named = (
        found.selected[groups],
        labels(modelled.settings.groups, features.names, hypotheses),
    )
    ranking = np.lexsort((-found.statistic[groups], ~selected))
    effects = describe_effects(data, groups, ranking, selected)
    return [
        Feature(
            feature=name,
            group=named[j],
            kind=features.kinds[j],
            resolved=not unresolved[j],
            direction=effects.directions[j],
            acts=effects.actions.get(j, ""),
            shape=effects.shapes.get(j),
        )
        for j, name in enumerate(features.names)
    ]


def describe_run(data: Dataset, knockoffs: Knockoffs) -> About:
    outcome = data.outcome
    return About(
        rows=int(data.kept_rows.sum()),
        rows_without_outcome=int((~data.kept_rows).sum()),
        outcome=AboutOutcome(
            name=outcome.name,
            kind=outcome.kind,
            classes=outcome.classes,
            summary=outcome.describe(),
        ),
        kinds=dict(Counter(data.features.kinds)),
        missing_cells=int(np.isnan(data.features.values).sum()),
        covariates=[str(name) for name in data.covariates.names],
        left_out={str(name): reason for name, reason in data.left_out.items()},
        data_hash=data.digest(),
        knockoffs=describe_knockoffs(knockoffs),
        versions=dict(_versions()),
    )


def describe_knockoffs(knockoffs: Knockoffs) -> AboutKnockoffs:
    found = knockoffs.diagnostics
    return AboutKnockoffs(
        model=knockoffs.model,
        detail=knockoffs.detail,
        rejected=knockoffs.rejected,
        passed=found.passed,
        flagged=found.flagged,
        flagged_squares=found.flagged_squares,
        off_support=found.off_support,
        median_separation=round(float(np.median(found.separation)), 4),
    )


@cache
def _versions() -> dict[str, str]:
    found = {"raystab": VERSION, "python": platform.python_version()}
    for package in ("torch", "numpy", "scipy", "numba", "pandas", "ray", "optuna", "mlflow"):
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
