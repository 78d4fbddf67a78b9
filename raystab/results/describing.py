"""The records that describe a run's features, data and knockoffs."""

import platform
from collections import Counter
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from raystab.base.version import VERSION
from raystab.estimates.associations import associations
from raystab.estimates.effects import describe_effects
from raystab.estimates.estimates import Estimates
from raystab.hypotheses.groups import with_leaders
from raystab.hypotheses.named import labels
from raystab.inference.listing import Listing
from raystab.inference.sets import Located
from raystab.knockoffs.choice import Knockoffs
from raystab.knockoffs.modelled import Modelled
from raystab.results.records import About, AboutKnockoffs, AboutOutcome, AboutRows, Feature
from raystab.table.dataset import Dataset
from raystab.table.rows import Rows


def estimate(data: Dataset, modelled: Modelled, found: Listing, fdr: float) -> Estimates:
    rows = modelled.order.rows(data.outcome.values)
    return Estimates.of(data, modelled.rows, rows, found.groups, _chosen(found), fdr)


def _chosen(found: Listing) -> np.ndarray:
    return found.ranking[found.selected[found.groups][found.ranking]]


def describe(
    data: Dataset, modelled: Modelled, found: Listing, located: Located, fdr: float
) -> tuple[list[Feature], About, Estimates]:
    features, unresolved = data.features, modelled.unresolved
    groups, selected, ranking = found.groups, found.selected[found.groups], found.ranking
    named = labels(modelled.settings.groups, features.names, groups, ranking)
    rows, chosen = modelled.order.rows(data.outcome.values), _chosen(found)
    estimates = estimate(data, modelled, found, fdr)
    effects = describe_effects(data, modelled.rows, groups, ranking, selected, estimates.ways(fdr))
    alone = associations(data, modelled.rows, rows, chosen, fdr)
    correlations = with_leaders(features, groups, chosen)
    described = [
        Feature(
            feature=name,
            kind=features.kinds[j],
            resolved=not unresolved[j],
            direction=effects.directions[j],
            meaning=effects.meanings[j],
            marginal_q=float(f"{alone.marginal_q[j]:.4g}"),
            explained_by=named[by] if (by := alone.explained_by[j]) >= 0 else "",
            chance=float(located.chances[j]),
            correlation=correlations.get(j),
            acts=effects.actions.get(j, ""),
            shape=effects.shapes.get(j),
        )
        for j, name in enumerate(features.names)
    ]
    places = features.genome.places if features.genome else {}
    for feature in (each for each in described if each["feature"] in places):
        feature["place"] = places[feature["feature"]]
    about = _about(data, modelled, alone.signal_p)
    about["signals"] = located.signals
    return described, about, estimates


def _about(data: Dataset, modelled: Modelled, signal_p: float) -> About:
    outcome = data.outcome
    about = About(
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
        knockoffs=describe_knockoffs(modelled.knockoffs),
        versions=dict(_versions()),
        signal_p=signal_p,
        notes=data.notes,
    )
    if not modelled.rows.independent:
        about["dependence"] = describe_rows(modelled.rows)
    return about


def describe_rows(rows: Rows) -> AboutRows:
    subjects = int(rows.series.max()) + 1
    return AboutRows(subjects=subjects, subject=rows.subject_source, time=rows.time_source)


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
