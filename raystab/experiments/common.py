"""What the papers' experiments share."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from raystab.base.streams import stream
from raystab.config import Cluster, Config, Section, Tracking, load_config
from raystab.knockoffs.gaussian import GaussianSampler


class Settings(Section):
    needs_data: ClassVar[bool] = False
    cluster: Cluster = Cluster()
    tracking: Tracking = Tracking()


def recipe(name: str | None, changes: Mapping[str, Any]) -> Config:
    """A ready configuration, for a unit that has one core to itself."""
    return load_config(name).updated({**changes, "cluster.workers": 1})


def exact_copy(x: np.ndarray, covariance: np.ndarray, replicate: int) -> np.ndarray:
    """Single knockoffs from the true covariance, for methods to share."""
    sampler = GaussianSampler.solve(covariance, np.arange(x.shape[1]), 1)
    return sampler.sample(x, stream(replicate, "shared"))[0]


def averaged(rows: pd.DataFrame, by: list[str], values: list[str]) -> pd.DataFrame:
    """Means, each with its standard error."""
    table = rows.groupby(by, sort=False)[values].agg(["mean", "sem"])
    return table.set_axis([name + " se" * (kind == "sem") for name, kind in table], axis=1).round(3)


def curves(ax: Axes, rows: pd.DataFrame, x: str, y: str) -> None:
    """The mean of y against x for each method, with standard errors."""
    for method, mine in rows.dropna(subset=y).groupby("method", sort=False):
        points = mine.groupby(x)[y].agg(["mean", "sem"])
        colour = f"C{list(rows['method'].unique()).index(method)}"
        ax.errorbar(
            points.index,
            points["mean"],
            points["sem"].fillna(0),
            fmt="o-",
            ms=3,
            lw=1.2,
            capsize=2,
            color=colour,
            label=method,
        )
    ax.set(xlabel=x, ylabel=y)
