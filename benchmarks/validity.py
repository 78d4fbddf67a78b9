"""FDR and power beyond the plain designs: `python benchmarks/validity.py REPLICATES [CASE ...]`."""

import sys
from functools import partial

import numpy as np
import pandas as pd
import records

import raystab
from raystab.base.streams import stream
from raystab.simulate.designs import Rng, autoregressive, linear

ROWS, COLUMNS, SIGNALS = 500, 100, 15


def multiclass(x: np.ndarray, z: np.ndarray, rng: Rng) -> dict:
    """Each of three classes has five signals of its own."""
    odds = np.column_stack([0.55 * linear(part, rng) for part in np.split(z, 3, axis=1)])
    return {"X": x, "y": (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)}


def grades(x: np.ndarray, z: np.ndarray, rng: Rng) -> dict:
    """Four ordered classes, given as labels."""
    level = 0.3 * linear(z, rng) + rng.standard_normal(len(x))
    return {"X": x, "y": pd.qcut(level, 4, labels=["mild", "moderate", "severe", "critical"])}


def survival(x: np.ndarray, z: np.ndarray, rng: Rng) -> dict:
    """Proportional hazards, with about two fifths censored."""
    event, end = rng.exponential(np.exp(-0.25 * linear(z, rng))), rng.exponential(1.5, len(x))
    return {"X": x, "y": (np.minimum(event, end), event < end)}


def confounded(x: np.ndarray, z: np.ndarray, rng: Rng) -> dict:
    """An age and a site shift every feature and the outcome, the age along a curve."""
    age, site = rng.uniform(-1.7, 1.7, len(x)), rng.integers(3, size=len(x))
    causes = np.column_stack([age, age**2, site == 1, site == 2])
    shifted = x + causes @ rng.normal(0, 0.5, (4, COLUMNS))
    y = 0.2 * linear(z, rng) + causes.sum(axis=1) + rng.standard_normal(len(x))
    given = pd.DataFrame({"age": age, "site": np.array(["a", "b", "c"])[site]})
    return {"X": shifted, "y": y, "covariates": given}


def gaps(x: np.ndarray, z: np.ndarray, rng: Rng) -> dict:
    """A tenth of the cells are missing, completely at random."""
    y = 0.25 * linear(z, rng) + rng.standard_normal(len(x))
    return {"X": np.where(rng.random(x.shape) < 0.1, np.nan, x), "y": y}


def learner(name: str, x: np.ndarray, z: np.ndarray, rng: Rng) -> dict:
    search = {"learner": name, "lambdas": 10, "depths": [2], "epochs": 60}
    y = 0.25 * linear(z, rng) + rng.standard_normal(len(x))
    return {"X": x, "y": y, "config": {"search": search}}


CASES = {case.__name__: case for case in (multiclass, grades, survival, confounded, gaps)} | {
    f"learner {name}": partial(learner, name) for name in ("deeplink", "mlp")
}


def run(case: str, replicate: int) -> dict:
    rng = stream(replicate, "validity", case)
    x, signals = autoregressive(ROWS, COLUMNS, rng)[0], rng.permutation(COLUMNS) < SIGNALS
    result = raystab.select(**CASES[case](x, x[:, signals], rng), groups=None, seed=replicate)
    return records.scored(result, signals)


if __name__ == "__main__":
    for replicate in range(int(sys.argv[1])):
        for case in sys.argv[2:] or CASES:
            key = {"case": case, "replicate": replicate}
            records.measure("validity", key, partial(run, case, replicate))
