"""Gyawali et al., figures 3 and 4: stability, power and FDR of the four ensembles."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from raystab.api import select
from raystab.base.streams import stream
from raystab.config import Count
from raystab.experiments import common
from raystab.inference.filter import knockoff_filter
from raystab.reporting.canvas import panels
from raystab.search.ensembles import RULES
from raystab.search.pool import Pool
from raystab.simulate.designs import factor_design, mean_jaccard, power_and_fdp
from raystab.study import Study, search_here

HINDSIGHT_ROWS = 300


class Settings(common.Settings):
    n: Count
    p: Count
    signals: Count
    amplitudes: dict[str, list[float]]  # for "unit-norm" and for "raw" columns
    replicates: Count
    seeds: Count
    changes: dict[str, Any] = {}  # noqa: RUF012  to the recipe gyawali_simulation


def units(settings: Settings) -> list[dict]:
    return [
        {"columns": columns, "amplitude": amplitude, "replicate": replicate}
        for replicate in range(settings.replicates)
        for columns, amplitudes in settings.amplitudes.items()
        for amplitude in amplitudes
    ]


def run(settings: Settings, unit: dict, data: Path) -> list[dict]:
    unit_norm, seed = unit["columns"] == "unit-norm", unit["replicate"]
    design = replace(
        factor_design(unit["amplitude"], unit_norm),
        n=settings.n,
        p=settings.p,
        signals=settings.signals,
    )
    sample = design.sample(stream(seed, "simulation"))
    copy = common.exact_copy(sample.x, sample.covariance, seed)
    config = common.recipe("gyawali_simulation", settings.changes | {"seed": seed})
    study = Study(sample.x, sample.y, config, knockoffs=copy)
    pool = search_here(study)
    runs = [study.finish(pool)] + [
        select(
            sample.x,
            sample.y,
            knockoffs=copy,
            config=config.updated({"search.seed": 10**6 + other}),
        )
        for other in range(settings.seeds - 1 if unit_norm else 0)
    ]

    def scored(method: str, selected: list[np.ndarray]) -> dict:
        power, fdp = power_and_fdp(selected[0], sample.signals)
        jaccard = (
            mean_jaccard([set(np.flatnonzero(s)) for s in selected]) if selected[1:] else np.nan
        )
        return {"method": method, "power": power, "fdp": fdp, "jaccard": jaccard}

    rows = [scored(rule, [result.filtered(rule).selected for result in runs]) for rule in RULES]
    for learner in ("lasso", "auto"):
        other = common.recipe(None, {"search.learner": learner, "fdr": config.fdr, "seed": seed})
        rows.append(
            scored(
                learner,
                [select(sample.x, sample.y, knockoffs=copy, config=other).filtered().selected],
            )
        )
    return rows + _single_models(study, pool, sample.signals)


def _single_models(study: Study, pool: Pool, signals: np.ndarray) -> list[dict]:
    """The power of evenly spaced rows of the pool, each alone."""
    losses, config = pool.rows(0).loss, study.config
    wanted = np.zeros(len(losses), dtype=bool)
    wanted[np.linspace(0, len(losses) - 1, HINDSIGHT_ROWS).astype(int)] = True
    keys, signals = study.source.keys, signals[study.modelled.order.features]
    return [
        {
            "method": "single",
            "row": int(number),
            "loss": losses[number],
            "power": power_and_fdp(
                knockoff_filter(keys.unblind(scores, 0), config.fdr).selected, signals
            )[0],
        }
        for numbers, importances in pool.scan(0, wanted & np.isfinite(losses))
        for number, scores in zip(numbers, importances, strict=True)
    ]


def _singles(rows: pd.DataFrame) -> pd.DataFrame:
    single = rows[rows["method"] == "single"]
    return single.groupby(["columns", "amplitude", "row"], sort=False)[["loss", "power"]].mean()


def tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    methods = rows[rows["method"] != "single"]
    paired = methods.set_index(["method", "columns", "amplitude", "replicate"])[
        ["power", "jaccard"]
    ]
    # Amplitudes share a replicate's X, so the replicate is the unit of the standard error.
    gains = pd.concat(
        {
            rule: (paired.loc[rule] - paired.loc["best"]).groupby(["columns", "replicate"]).mean()
            for rule in RULES[1:]
        },
        names=["method"],
    )
    return {
        "Power, FDR and Jaccard index": common.averaged(
            methods, ["columns", "amplitude", "method"], ["power", "fdp", "jaccard"]
        ),
        "Paired gain over the best model": common.averaged(
            gains.reset_index(), ["columns", "method"], ["power", "jaccard"]
        ),
        "The best single model in hindsight": _singles(rows)
        .groupby(["columns", "amplitude"])[["power"]]
        .max()
        .round(3),
    }


def figure(rows: pd.DataFrame) -> Figure:
    picture, axes = panels(4, 2, (4.4, 3.0))
    columns = rows["columns"].iloc[0]
    methods = rows[(rows["method"] != "single") & (rows["columns"] == columns)]
    for ax, value in zip(axes, ("jaccard", "power", "fdp"), strict=False):
        common.curves(ax, methods, "amplitude", value)
    axes[1].legend(ncols=2)
    amplitude = methods["amplitude"].unique()[methods["amplitude"].nunique() // 2]
    singles = _singles(rows[(rows["columns"] == columns) & (rows["amplitude"] == amplitude)])
    axes[3].plot(singles["loss"], singles["power"], ".", ms=3)
    axes[3].set(xlabel=f"CV loss of single models, A = {amplitude:g}", ylabel="power")
    axes[3].invert_xaxis()
    picture.suptitle(f"{columns} columns")
    return picture
