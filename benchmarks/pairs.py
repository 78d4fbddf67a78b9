"""FDR and power over pairs, at q = 0.1 with 12 draws: `pairs.py REPLICATES`."""

import sys
from functools import partial

import numpy as np
import pandas as pd
import records

import raystab
from raystab.base.streams import stream
from raystab.simulate.designs import SHAPES, autoregressive, unit_variance
from raystab.simulate.outcomes import as_given, outcome_from

LEVELS = {"binary": 0.4, "survival": 0.6, "count": 2}
CURVES = (*SHAPES[1:], lambda z: z**3, np.exp)


def linked(n: int, p: int, rho: float, rng: np.random.Generator) -> np.ndarray:
    covariance = rho ** np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    return rng.standard_normal((n, p)) @ np.linalg.cholesky(covariance).T


def products(rng: np.random.Generator) -> tuple:
    """The design `pairs`: ten products, and no main effect."""
    x, pairs = autoregressive(1000, 100, rng)[0], rng.choice(100, (10, 2), replace=False)
    mean = 0.6 * x[:, pairs].prod(axis=2) @ rng.choice([-1, 1], 10)
    return x, mean + rng.standard_normal(1000), pairs.tolist(), {}


def additive(rng: np.random.Generator, kind: str = "continuous", weak: float = 0) -> tuple:
    """Strong curves and lines in ten neighbours correlated 0.7, and perhaps three weak products."""
    x = linked(600, 30, 0.7, rng)
    curves = [CURVES[j](x[:, k]) for j, k in enumerate(rng.permutation(10)[:6])]
    mean = unit_variance(np.column_stack(curves)).sum(axis=1) + x[:, :10] @ rng.choice([-1, 1], 10)
    pairs = rng.choice(10, (3 * bool(weak), 2), replace=False)
    mean = mean * (1 if kind == "continuous" else 0.4) + weak * x[:, pairs].prod(axis=2).sum(axis=1)
    return x, as_given(outcome_from(kind, mean, LEVELS.get(kind, 1), rng)), pairs.tolist(), {}


def lines(rng: np.random.Generator, kind: str = "continuous") -> tuple:
    """Eight correlated main effects, on skewed columns, with noise that grows with one of them."""
    x = np.exp(0.5 * linked(400, 30, 0.7, rng))
    mean = unit_variance(x[:, :8]) @ rng.choice([-0.7, 0.7], 8)
    if kind == "continuous":
        return x, mean + x[:, 0] * rng.standard_normal(400), [], {}
    return x, as_given(outcome_from(kind, mean, LEVELS[kind], rng)), [], {}


def visits(rng: np.random.Generator) -> tuple:
    """100 subjects with 5 rows, each subject with its own level and its own slope."""
    who = np.arange(500) // 5
    x = linked(500, 20, 0.5, rng) + linked(100, 20, 0.5, rng)[who]
    own = rng.standard_normal((2, 100))[:, who]
    y = x[:, :6].sum(axis=1) + own[0] + 0.5 * own[1] * x[:, 0] + rng.standard_normal(500)
    return x, y, [], {"subject": who}


def trial(rng: np.random.Generator) -> tuple:
    """ACTG 175's CD4 count at 20 weeks, shuffled about its fit, and an effect of age in one arm."""
    table = pd.read_csv(records.DATA / "actg175/ACTG175.txt.gz", sep=" ")
    x = table[[*table.loc[:, "age":"symptom"], "cd40", "cd80", "arms"]]
    design = np.column_stack([x["cd40"], pd.get_dummies(x["arms"])]).astype(float)
    fitted = design @ np.linalg.lstsq(design, table["cd420"])[0]
    planted = 35 * unit_variance(x["age"].to_numpy()) * (x["arms"] == 1)  # 0.3 of the noise
    y = fitted + planted + rng.permutation(table["cd420"] - fitted)
    return x, y, [["age", "arms"]], {"covariates": ["arms"]}


CASES = {
    "pairs": products,
    "curves": additive,
    "curves, and three weak products": partial(additive, weak=0.25),
    "curves, binary": partial(additive, kind="binary"),
    "curves, survival": partial(additive, kind="survival"),
    "lines, uneven noise": lines,
    "lines, binary": partial(lines, kind="binary"),
    "lines, survival": partial(lines, kind="survival"),
    "subjects": visits,
    "actg175, arm by age": trial,
}


def run(case: str, replicate: int) -> dict:
    x, y, pairs, named = CASES[case](stream(replicate, "pairs", case))
    config = {"knockoffs": {"draws": 12}}
    named = {"subject": "none"} | named
    found = raystab.select(pd.DataFrame(x), y, config=config, seed=replicate, **named).pairs
    listed = {frozenset(pair) for pair in found[found["selected"]].to_numpy()[:, :2].tolist()}
    true = len(listed & set(map(frozenset, pairs)))
    return {
        "power": true / len(pairs) if pairs else np.nan,
        "fdp": 1 - true / len(listed) if listed else 0,
    }


if __name__ == "__main__":
    for replicate in range(int(sys.argv[1])):
        for case in CASES:
            key = {"case": case, "replicate": replicate}
            records.measure("pairs", key, partial(run, case, replicate))
