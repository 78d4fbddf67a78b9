"""Coverage of the effects' intervals, beside a plain refit's: `intervals.py REPLICATES`.

400 rows, 50 columns with neighbours correlated 0.5, and 12 draws. Every selected effect counts,
false discoveries too. The truth is the generating coefficient; `refit truth` is what the same
regression gives on 40,000 new rows.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
import records

import raystab
from raystab.base.streams import stream
from raystab.estimates.families import families
from raystab.estimates.fitting import Z95, Regression
from raystab.inference.intervals import threshold
from raystab.simulate.designs import autoregressive
from raystab.simulate.outcomes import as_given, information, outcome_from

N, P = 400, 50
LEVELS = {"continuous": 1, "binary": 0.4, "survival": 0.6, "count": 2}
# Each signal's size, in standard errors. The threshold is near 3.
SIZES = {"ten at 3": [3] * 10, "three at 3": [3] * 3, "twelve from 1 to 6": np.linspace(1, 6, 12)}


def effects(kind: str, sizes: str, replicate: int) -> pd.DataFrame:
    rng, z, level = stream(replicate, "intervals", kind, sizes), SIZES[sizes], LEVELS[kind]
    beta = np.zeros(P)
    beta[rng.choice(P, len(z), replace=False)] = z * rng.choice([-1, 1], len(z))
    beta /= np.sqrt(N * information(kind, level))
    x, fresh = (autoregressive(n, P, rng)[0] for n in (N, 40_000))
    y, fresh_y = (outcome_from(kind, rows @ beta, level, rng) for rows in (x, fresh))
    config = {"knockoffs": {"draws": 12}, "data": {"outcome": kind, "subject": "none"}}
    found = raystab.select(x, as_given(y), config=config, seed=replicate).effects
    at = [int(name[1:]) for name in found["feature"]]
    design = np.column_stack([np.ones(len(fresh)), fresh[:, at]])
    refit = Regression(families(fresh_y)[0], np.arange(len(fresh))).fit(design).beta[1:]
    cut = threshold(0.1, max(1, len(at)), P)
    return found.assign(truth=beta[at], refit_truth=refit, cut=cut)


def run(kind: str, sizes: str, replicate: int) -> dict:
    e = effects(kind, sizes, replicate)
    ours = e["effect_low"], e["effect"], e["effect_high"]
    plain = (e["refit"] + k * Z95 * e["error"] for k in (-1, 0, 1))
    edge = e["refit"].abs() < (e["cut"] + 1) * e["error"]
    row = {"effects": len(e), "edge": edge.sum()}
    for name, (low, middle, high) in (("ours", ours), ("plain", plain)):
        covered, off = e["truth"].between(low, high), (middle - e["truth"]) / e["error"]
        row |= {
            f"{name} covers": covered.sum(),
            f"{name} covers edge": covered[edge].sum(),
            f"{name} covers refit truth": e["refit_truth"].between(low, high).sum(),
            f"{name} width": ((high - low) / e["error"]).sum(),
            f"{name} bias": (off * np.sign(e["refit"])).sum(),
            f"{name} squares": (off**2).sum(),
        }
    return row


if __name__ == "__main__":
    for replicate in range(int(sys.argv[1])):
        for kind in LEVELS:
            for sizes in SIZES:
                key = {"outcome": kind, "signals": sizes, "replicate": replicate}
                records.measure("intervals", key, partial(run, kind, sizes, replicate))
