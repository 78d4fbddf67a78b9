"""Do Optuna and ASHA save compute at equal power? `python benchmarks/searchers.py REPLICATES`."""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
import records

import raystab
from raystab.cluster.runtime import connected
from raystab.config import Cluster
from raystab.experiments.common import exact_copy
from raystab.simulate.designs import factor_design, power_and_fdp

NET = {"learner": "deeplink", "epochs": 40, "learning_rate": 0.003, "depths": [1, 2], "pack": 5}
SEARCHES = {
    "grid": {"lambdas": 20},
    "half the grid": {"lambdas": 10},
    "grid with ASHA": {"lambdas": 20, "scheduler": "asha"},
    "Optuna": {"method": "optuna", "trials": 4, "wave": 2},
}


def run(name: str, replicate: int) -> dict:
    sample = replace(factor_design(15), n=400, p=200, signals=20).sample(
        np.random.default_rng(replicate)
    )
    copy = exact_copy(sample.x, sample.covariance, replicate)
    config = {
        "fdr": 0.2,
        "seed": replicate,
        "search": NET | SEARCHES[name],
        "ensemble": {"size": 20},
    }
    result = raystab.cluster.run(
        raystab.Study(sample.x, sample.y, config, knockoffs=copy)
    ).selection
    power, fdp = power_and_fdp(result.filtered().selected, sample.signals)
    return {"power": power, "fdp": fdp, "epochs": sum(len(s["losses"]) for s in result.settings)}


if __name__ == "__main__":
    with connected(Cluster()):
        for replicate in range(int(sys.argv[1])):
            for name in SEARCHES:
                records.measure(
                    "searchers",
                    {"search": name, "replicate": replicate},
                    partial(run, name, replicate),
                )
