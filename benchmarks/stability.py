"""Agreement between runs at q = 0.2: `python benchmarks/stability.py REPLICATES [FIRST]`.

`training` keeps the knockoffs and changes the training seed. `whole` changes everything.
"""

import sys
from functools import partial

import numpy as np
import peers
import records

import raystab
from raystab.search.ensembles import RULES
from raystab.simulate.designs import mean_jaccard, simulate

DESIGNS, RUNS, FDR = ("weak", "additive", "mixed"), 4, 0.2


def run(design: str, replicate: int) -> dict:
    sample = simulate(design, replicate)
    select = partial(raystab.select, sample.x, sample.y, fdr=FDR)
    whole = [select(seed=seed) for seed in range(RUNS)]
    training = [whole[0], *(select(config={"search": {"seed": s}}) for s in range(1, RUNS))]
    row = {}
    for scope, results in (("training", training), ("whole", whole)):
        for rule in RULES:
            chosen = [set(result.explore(ensemble=rule).selected) for result in results]
            row[f"{scope} {rule}"] = mean_jaccard(chosen)
    lasso = []
    for seed in range(RUNS):
        np.random.seed(seed)
        scores = peers.as_scores(peers.knockpy_statistic(sample.x, sample.y))
        lasso.append(set(np.flatnonzero(raystab.knockoff_filter(scores, FDR).selected)))
    return row | {"whole knockpy": mean_jaccard(lasso)}


if __name__ == "__main__":
    for replicate in range(int(sys.argv[2]) if sys.argv[2:] else 0, int(sys.argv[1])):
        for design in DESIGNS:
            key = {"design": design, "replicate": replicate}
            records.measure("stability", key, partial(run, design, replicate))
