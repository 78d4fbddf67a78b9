"""Mbuvha et al., figure 1: power and FDR against q for ARD, an MLP and a forest."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from raystab.api import select
from raystab.base.streams import stream
from raystab.config import Count
from raystab.experiments import common
from raystab.reporting.canvas import panels
from raystab.simulate.designs import DESIGNS, power_and_fdp

RECIPES = {
    "ard": "mbuvha_ard",
    "mlp": "mbuvha_mlp",
    "forest": "mbuvha_forest",
    "lasso": "lasso",
    "auto": "default",
}
LEVELS = (0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)


class Settings(common.Settings):
    n: Count
    replicates: Count


def units(settings: Settings) -> list[dict]:
    return [{"replicate": replicate} for replicate in range(settings.replicates)]


def run(settings: Settings, unit: dict, data: Path) -> list[dict]:
    seed, rows = unit["replicate"], []
    sample = replace(DESIGNS["cubic"], n=settings.n).sample(stream(seed, "cubic"))
    copy = common.exact_copy(sample.x, sample.covariance, seed)
    for method, recipe in RECIPES.items():
        result = select(
            sample.x, sample.y, knockoffs=copy, config=common.recipe(recipe, {"seed": seed})
        )
        for q in LEVELS:
            power, fdp = power_and_fdp(result.filtered(fdr=q).selected, sample.signals)
            rows.append({"method": method, "q": q, "power": power, "fdp": fdp})
    return rows


def tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The tests take one number per replicate and method: its mean power over the levels of q."""
    power = rows.pivot_table("power", "replicate", "method")
    pairs = list(combinations(("ard", "mlp", "forest"), 2))
    tests = {
        "Kruskal-Wallis": {"p": stats.kruskal(power["ard"], power["mlp"], power["forest"]).pvalue}
    }
    for a, b in pairs:
        gain = power[a] - power[b]
        p = min(1, len(pairs) * stats.mannwhitneyu(power[a], power[b]).pvalue)
        tests[f"{a} - {b}, Bonferroni"] = {"p": p, "paired gain": gain.mean(), "se": gain.sem()}
    return {
        "Power and FDR": common.averaged(rows, ["method", "q"], ["power", "fdp"]),
        "Tests of power": pd.DataFrame(tests).T,
    }


def figure(rows: pd.DataFrame) -> Figure:
    picture, (power, fdr) = panels(2, 2)
    common.curves(power, rows, "q", "power")
    common.curves(fdr, rows, "q", "fdp")
    fdr.plot(LEVELS, LEVELS, "k--", lw=0.8)
    fdr.legend()
    return picture
