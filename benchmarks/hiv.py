"""HIV protease mutations against the list of treatment-selected positions, at q = 0.2."""

from functools import partial

import numpy as np
import pandas as pd
import records
from real_tables import hiv_mutations

import raystab
from raystab.simulate.designs import mean_jaccard

SEEDS = 5
FOLDER = records.DATA / "hiv_pi"


def run(resistance: pd.Series) -> dict:
    listed = set(pd.read_csv(FOLDER / "PI_tsm.tsv", sep="\t", header=None)[0])
    y = np.log(resistance.dropna())
    x = hiv_mutations().loc[y.index].loc[:, lambda x: x.sum() >= 3]
    runs = [raystab.select(x, y, fdr=0.2, seed=seed).selected for seed in range(SEEDS)]
    positions = [{int(name[1:].split(".")[0]) for name in names} for names in runs]
    return {
        "listed": np.mean([len(found & listed) for found in positions]),
        "outside": np.mean([len(found - listed) for found in positions]),
        "fewest": min(map(len, positions)),
        "jaccard of positions": mean_jaccard(positions),
        "jaccard of mutations": mean_jaccard([set(names) for names in runs]),
    }


if __name__ == "__main__":
    for drug, column in pd.read_csv(FOLDER / "PI_resistances.csv", index_col=0).items():
        records.measure("hiv", {"drug": drug}, partial(run, column))
