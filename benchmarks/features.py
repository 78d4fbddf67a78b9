"""A table for each of the product's features, in three shapes. Nothing was tuned on them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import raystab

SHAPES = {"small": (400, 25), "long": (20_000, 30), "wide": (300, 3_000)}
FEATURES = (
    "default",
    "binary",
    "multiclass",
    "survival",
    "count",
    "many levels",
    "gaps",
    "covariates",
    "groups",
    "subjects",
    "a series",
    "exact",
    "three outcomes",
)
SIGNALS, VISITS = 6, 5


@dataclass
class Case:
    table: pd.DataFrame
    targets: list[str] = field(default_factory=lambda: ["y"])
    options: dict[str, Any] = field(default_factory=dict)  # named alike in `select` and `run`

    def select(self) -> int:
        """The number of features selected, for the first outcome."""
        options = dict(self.options)
        if len(self.targets) > 1:
            return len(raystab.select_many(self.table, self.targets, **options)["y"].selected)
        y = ("y", options.pop("event")) if "event" in options else "y"
        return len(raystab.select(self.table, y, **options).selected)

    def arguments(self, folder: Path) -> list[object]:
        """Of `raystab run`, with the table written to the folder."""
        self.table.to_csv(folder / "table.csv", index=False)
        words = [folder / "table.csv", *(f"--target={name}" for name in self.targets)]
        for name, value in self.options.items():
            if name == "groups":
                words.append(f"--set=knockoffs.groups={value}")
            else:
                words.append(f"--{name}={','.join(np.atleast_1d(value))}")
        return words


def case(feature: str, shape: str) -> Case:
    (n, p), rng = SHAPES[shape], np.random.default_rng(17)
    x = lfilter([0.75**0.5], [1, -0.5], rng.normal(size=(n, p + 1)))
    if feature == "subjects":
        x = (x + np.repeat(rng.normal(size=(n // VISITS, p + 1)), VISITS, axis=0)) / 2**0.5
    elif feature == "a series":
        x = lfilter([0.6], [1, -0.8], x, axis=0)
    signal = x[:, 0 : 4 * SIGNALS : 4].sum(axis=1)
    y = signal + x[:, p]
    table = pd.DataFrame(x[:, :p].round(4)).add_prefix("x").assign(y=y.round(4))
    found = Case(table)
    match feature:
        case "binary":
            table["y"] = np.where(y > 0, "case", "control")
        case "multiclass":
            table["y"] = pd.qcut(y, 4, labels=list("abcd")).astype(str)
        case "survival":
            end, censored = rng.exponential(np.exp(-signal / 2)), rng.exponential(2, n)
            table["y"], table["event"] = np.minimum(end, censored), 1 * (end < censored)
            found.options["event"] = "event"
        case "count":
            table["years"] = rng.uniform(1, 5, n)
            table["y"] = rng.poisson(table["years"] * np.exp(signal / 3))
            found.options["exposure"] = "years"
        case "many levels":
            for name in ("x1", "x5", "x9", "x13", "x17"):
                table[name] = [f"level {k}" for k in rng.integers(min(200, n // 10), size=n)]
        case "gaps":
            found.table = table.mask(np.c_[rng.random((n, p)) < 0.1, np.zeros(n, bool)])
        case "covariates":
            table["site"] = rng.choice(["north", "south", "east", "west"], n)
            found.options["covariates"] = ["x0", "x1", "x2", "site"]
        case "groups":
            names = table.columns[:p].to_numpy().reshape(-1, 5)
            found.options["groups"] = {f"g{k}": list(row) for k, row in enumerate(names)}
        case "subjects":
            table["patient"] = np.arange(n) // VISITS
            found.options["subject"] = "patient"
        case "a series":
            table["day"] = np.arange(n)
            found.options["time"] = "day"
        case "exact":
            found.options["config"] = "exact"
        case "three outcomes":
            table["z"], table["w"] = x[:, 1] + x[:, 6] + rng.normal(size=n), 1 * (y + x[:, 2] > 0)
            found.targets += ["z", "w"]
    return found
