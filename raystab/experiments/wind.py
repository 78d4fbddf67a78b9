"""Mbuvha et al., table 1: the test error of an MLP on the wind features that each method selects.

The rows are a time series, which is outside the guarantee. The experiment measures prediction.
"""

import warnings
from functools import cache
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.neural_network import MLPRegressor

from raystab.api import select
from raystab.config import Count, Data
from raystab.experiments import common
from raystab.experiments.cubic import RECIPES
from raystab.reporting.canvas import panels
from raystab.table.formats.read import read_table

LEVELS = (0.2, 0.25, 0.3, 0.4, 0.5)


class Settings(common.Settings):
    needs_data: ClassVar[bool] = True
    hours: Count  # the last 30% are the test set
    replicates: Count


def units(settings: Settings) -> list[dict]:
    return [{"replicate": replicate} for replicate in range(settings.replicates)]


def derived(raw: pd.DataFrame) -> pd.DataFrame:
    """Eleven features, as in the paper, and `power`."""
    power, speed = raw["TARGETVAR"], np.hypot(raw["U100"], raw["V100"])
    hour = 2 * np.pi * np.arange(1, len(raw) + 1) / 24
    return pd.DataFrame({
        **{f"power_lag{k}": power.shift(k) for k in (1, 2, 3)},
        "speed100": speed,
        **{f"speed100_lag{k}": speed.shift(k) for k in (1, 2)},
        "speed10": np.hypot(raw["U10"], raw["V10"]),
        "direction_east": raw["U100"] / speed,
        "direction_north": raw["V100"] / speed,
        "hour_sin": np.sin(hour),
        "hour_cos": np.cos(hour),
        "power": power,
    }).dropna()  # fmt: skip


def run(settings: Settings, unit: dict, data: Path) -> list[dict]:
    x = derived(read_table(str(data / "wind" / "Task15_W_Zone1.csv"), Data())).iloc[
        -settings.hours :
    ]
    y, split, seed = x.pop("power"), int(0.7 * len(x)), unit["replicate"]
    x = (x - x[:split].mean()) / x[:split].std()

    @cache
    def error(features: frozenset) -> float:
        """With no feature, the prediction is the training mean."""
        predicted, columns = y[:split].mean(), sorted(features)
        if columns:
            net = MLPRegressor(
                hidden_layer_sizes=(25,),
                learning_rate_init=0.01,
                max_iter=100,
                tol=1e-5,
                random_state=seed,
            )
            with warnings.catch_warnings(action="ignore"):
                predicted = net.fit(x[columns][:split], y[:split]).predict(x[columns][split:])
        return float(np.sqrt(np.mean((y[split:] - predicted) ** 2)))

    rows, knockoffs = [], {"model": "gaussian", "copies": 1, "draws": 1, "groups": "none"}
    for method, recipe in RECIPES.items():
        result = select(
            x[:split],
            y[:split],
            config=common.recipe(recipe, {"seed": seed, "knockoffs": knockoffs}),
            subject="none",  # the paper takes the hours to be independent
        )
        for q in LEVELS:
            selected = frozenset(result.explore(fdr=q).selected)
            rows.append(
                {"method": method, "q": q, "rmse": error(selected), "features": len(selected)}
            )
    return rows


def tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    error = rows.pivot_table("rmse", ["q", "replicate"], "method")
    gain = (error["ard"] - error["mlp"]).rename("ard - mlp").reset_index()
    return {
        "Test RMSE, as a share of capacity": common.averaged(
            rows, ["method", "q"], ["rmse", "features"]
        ),
        "Paired difference": common.averaged(gain, ["q"], ["ard - mlp"]),
    }


def figure(rows: pd.DataFrame) -> Figure:
    picture, (error, count) = panels(2, 2)
    common.curves(error, rows, "q", "rmse")
    common.curves(count, rows, "q", "features")
    count.legend()
    return picture
