"""Signals planted in whole wide tables: `python benchmarks/wide.py REPLICATES`.

They are modelled in blocks. The mice and the simulated table are screened as well.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
import records
from planted import INDEPENDENT
from records import DATA

from raystab.commands.check import Check
from raystab.simulate.designs import autoregressive

TABLES = {
    "khan, 63 x 2,308": lambda: pd.read_csv(DATA / "khan/Khan_xtrain.csv.gz"),
    "mice_genotypes, 800 x 3,000": lambda: pd.read_csv(
        DATA / "mice_genotypes/genotypes.csv.gz", usecols=range(1, 3001), nrows=800
    ),
    "simulated, 600 x 5,000": lambda: pd.DataFrame(
        autoregressive(600, 5000, np.random.default_rng(16))[0]
    ),
}


def run(check: Check, replicate: int) -> dict:
    variant, y, signals = check.planted(replicate)
    return {"signals": variant} | records.scored(check.search(y, replicate), signals)


if __name__ == "__main__":
    checks = {name: Check.of(read(), INDEPENDENT) for name, read in TABLES.items()}
    for replicate in range(int(sys.argv[1])):
        for table, check in checks.items():
            key = {"table": table, "replicate": replicate}
            records.measure("wide", key, partial(run, check, replicate))
