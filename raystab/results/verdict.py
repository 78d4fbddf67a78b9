"""From a complete pool to a Selection. This is the one place that unblinds."""

import platform
from collections import Counter
from collections.abc import Collection
from dataclasses import asdict, replace
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

import raystab
from raystab.base.errors import InputError, RunError
from raystab.base.streams import stream
from raystab.config import Config, Rule
from raystab.estimates.effects import describe_effects
from raystab.knockoffs.blinding import draw_key, unblind
from raystab.knockoffs.choice import Knockoffs
from raystab.knockoffs.separation import members
from raystab.learners.target import martingale_residuals, tamed
from raystab.search.ensembles import RULES, ensemble
from raystab.search.pool import Pool
from raystab.selection import Selection
from raystab.table.columns import Columns
from raystab.table.dataset import Dataset
from raystab.table.outcome import Outcome


def key(seed: int, draw: int, groups: np.ndarray, slots: int) -> np.ndarray:
    return draw_key(groups, slots, stream(seed, "key", draw))


def unblinded(
    pool: Pool, config: Config, groups: np.ndarray, rules: Collection[Rule] = RULES
) -> dict[str, Any]:
    """The fields of a Selection that come from the pool."""
    scores, agreement, settings = [], [], []
    for draw in range(int(config.knockoffs.draws)):
        if not any(record.trial.draw == draw for record in pool.records):
            raise RunError(f"The pool has no finished trial for draw {draw}.")
        size, quantile = int(config.ensemble.size), config.ensemble.quantile
        found = ensemble(pool, draw, groups, size, quantile, rules)
        slots = key(config.seed, draw, np.arange(groups.max() + 1), found.scores.shape[1])
        scores.append([unblind(rule, slots) for rule in found.scores])
        agreement.append([unblind(rule, slots)[0] for rule in found.wins])
        rows = pool.rows(draw)
        edges = np.flatnonzero(np.diff(rows.setting)) + 1
        parts = np.split(rows.loss, edges), np.split(found.weights, edges, axis=1)
        for setting, losses, weights in zip(rows.settings, *parts, strict=True):
            settings.append(
                {
                    "draw": draw,
                    **asdict(setting),
                    "losses": [float(f"{v:.7g}") if np.isfinite(v) else None for v in losses],
                    "weights": dict(zip(RULES, weights.sum(axis=1).tolist(), strict=True)),
                    "members": {
                        r: np.flatnonzero(w > 1e-6).tolist()
                        for r, w in zip(RULES, weights, strict=True)
                        if r != "average"
                    },
                }
            )
    return {
        "scores": np.array(scores).swapaxes(0, 1),
        "agreement": np.mean(agreement, axis=0),
        "settings": settings,
    }


def resized(selection: Selection, pool: Pool, size: int) -> Selection:
    """With the scores of another size of `top_m`, from the pool that the selection came from."""
    config = selection.config.updated({"ensemble.size": size})
    used = {(setting["draw"], setting["index"]) for setting in selection.settings}
    records = [r for r in pool.records if (r.trial.draw, r.trial.settings[0].index) in used]
    if sum(len(record.trial.settings) for record in records) != len(used):
        raise InputError("--size needs the whole pool, and this folder does not hold it.")
    fields = unblinded(Pool(records, pool.importances), config, selection.groups, ["top_m"])
    scores, agreement = selection.scores.copy(), selection.agreement.copy()
    at = RULES.index("top_m")
    scores[at], agreement[at] = fields["scores"][at], fields["agreement"][at]
    settings = [
        old | {part: old[part] | {"top_m": new[part]["top_m"]} for part in ("weights", "members")}
        for old, new in zip(selection.settings, fields["settings"], strict=True)
    ]
    return replace(
        selection,
        config=config,
        exploratory=True,
        scores=scores,
        agreement=agreement,
        settings=settings,
    )


def conclude(pool: Pool, config: Config, data: Dataset, knockoffs: Knockoffs) -> Selection:
    groups, features = knockoffs.groups, data.features
    labels = group_names(config, features, groups)
    unresolved = knockoffs.diagnostics.unresolved(groups)
    described: list[dict[str, Any]] = [
        {
            "feature": name,
            "group": labels[j],
            "kind": features.kinds[j],
            "resolved": not unresolved[j],
        }
        for j, name in enumerate(features.names)
    ]
    about = describe_data(data) | {
        "knockoffs": describe_knockoffs(knockoffs),
        "versions": _versions(),
    }
    selection = Selection(config, described, groups, about=about, **unblinded(pool, config, groups))
    result = selection.filtered()
    selected = result.selected[groups]
    ranking = np.lexsort((-result.statistic[groups], ~selected))
    effects = describe_effects(data, _response(data.outcome), groups, ranking, selected)
    for j, feature in enumerate(described):
        shape = asdict(effects.shapes[j]) if j in effects.shapes else None
        feature |= {
            "direction": effects.directions[j],
            "acts": effects.actions.get(j, ""),
            "shape": shape,
        }
    return replace(selection, features=described)


def group_names(config: Config, features: Columns, groups: np.ndarray) -> list[object]:
    """For each feature: its own name if it stands alone, and otherwise its group's."""
    given = config.knockoffs.groups
    named = {n: g for g, names in given.items() for n in names} if isinstance(given, dict) else {}
    labels: list[object] = list(features.names)
    for group in (g for g in members(groups) if len(g) > 1):
        first = str(features.names[group[0]])
        for j in group:
            labels[j] = named.get(first, f"{first} and {len(group) - 1} more")
    return labels


def _response(outcome: Outcome) -> np.ndarray:
    """(n, 1 or classes), rising with y, with the last class, or with the hazard."""
    if outcome.events is not None:
        return martingale_residuals(outcome.values, outcome.events)[:, None]
    if outcome.kind == "multiclass":
        return np.eye(len(outcome.classes))[outcome.values.astype(int)]
    return (tamed(outcome.values) if outcome.kind == "continuous" else outcome.values * 1.0)[
        :, None
    ]


def describe_data(data: Dataset) -> dict[str, Any]:
    outcome = data.outcome
    return {
        "rows": int(data.kept_rows.sum()),
        "rows_without_outcome": int((~data.kept_rows).sum()),
        "outcome": {
            "name": outcome.name,
            "kind": outcome.kind,
            "classes": outcome.classes,
            "summary": outcome.describe(),
        },
        "kinds": dict(Counter(data.features.kinds)),
        "missing_cells": int(np.isnan(data.features.values).sum()),
        "covariates": [str(name) for name in data.covariates.names],
        "left_out": {str(name): reason for name, reason in data.left_out.items()},
        "data_hash": data.digest(),
    }


def describe_knockoffs(knockoffs: Knockoffs) -> dict[str, Any]:
    found = knockoffs.diagnostics
    return {
        "model": knockoffs.model,
        "detail": knockoffs.detail,
        "rejected": knockoffs.rejected,
        "passed": found.passed,
        "flagged": found.flagged,
        "flagged_squares": found.flagged_squares,
        "off_support": found.off_support,
        "median_separation": round(float(np.median(found.separation)), 4),
    }


def _versions() -> dict[str, str]:
    found = {"raystab": raystab.__version__, "python": platform.python_version()}
    for package in ("torch", "numpy", "scipy", "numba", "pandas", "ray", "optuna", "mlflow"):
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            continue
    return found
