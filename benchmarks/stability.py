"""Agreement between whole runs: `python benchmarks/stability.py REPLICATES`.

A replicate is four seeds: on a new data set of a design, or on `alzheimer_csf` as it is.
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import peers
import records

import raystab
from raystab.simulate.designs import mean_jaccard, simulate

CASES, RUNS, LEVELS = ("weak", "mixed", "alzheimer_csf"), 4, (0.1, 0.2)


def lists(method: str, x: pd.DataFrame, y: np.ndarray, seed: int) -> Callable[[float], set]:
    if method != "knockpy":
        result = raystab.select(x, y, config=method, seed=seed)
        return lambda q: set(result.explore(fdr=q).selected)
    np.random.seed(seed)
    scores = peers.as_scores(
        peers.knockpy_statistic(pd.get_dummies(x, drop_first=True).to_numpy(float), y)
    )
    return lambda q: set(np.flatnonzero(raystab.knockoff_filter(scores, q).selected))


def run(case: str, method: str, replicate: int) -> dict:
    if case == "alzheimer_csf":
        x = pd.read_csv(records.DATA / "alzheimer_csf/alzheimer_csf.csv")
        y = (x.pop("diagnosis") == "Impaired").to_numpy(float)
    else:
        sample = simulate(case, replicate)
        x, y = pd.DataFrame(sample.x), sample.y
    runs = [lists(method, x, y, RUNS * replicate + k) for k in range(RUNS)]
    row = {f"Jaccard, q = {q}": mean_jaccard([found(q) for found in runs]) for q in LEVELS}
    return row | {"empty, q = 0.1": np.mean([not found(0.1) for found in runs])}


if __name__ == "__main__":
    for replicate in range(int(sys.argv[1])):
        for case in CASES:
            for method in ("default", "exact", "knockpy"):
                key = {"case": case, "method": method, "replicate": replicate}
                records.measure("stability", key, partial(run, case, method, replicate))
