"""The power that `plan` predicts for 400 rows from 100, and the true one: `plan.py PILOTS RUNS`.

Ten signals are planted. The truth is the default's power on 400 rows of the table itself.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
import records
from real_tables import TABLES

import raystab
from raystab.base.streams import stream
from raystab.planning import Pilot, plan
from raystab.simulate.designs import autoregressive
from raystab.simulate.outcomes import as_given, outcome_from

SIGNALS = 10


def simulated() -> pd.DataFrame:
    return pd.DataFrame(autoregressive(2000, 100, stream(0, "plan"))[0])


# The table, the kind of outcome, and effects.
CASES = {
    "correlated 0.5": (simulated, "continuous", (0.15, 0.22)),
    "correlated 0.5, binary": (simulated, "binary", (1.5,)),
    "ames": (TABLES["ames"], "continuous", (0.22,)),
    "hiv_pi": (
        lambda: TABLES["hiv_pi"]().loc[:, lambda x: x.sum() >= 25],
        "continuous",
        (0.15, 0.22),
    ),
}


def pilot_of(case: str, rows: int, seed: int) -> tuple[Pilot, raystab.Study]:
    read, kind, _ = CASES[case]
    rng = stream(seed, "pilot", rows)
    x = read().sample(rows, random_state=rng).reset_index(drop=True)
    y = as_given(outcome_from(kind, np.zeros(rows), 0.4, rng))
    study = raystab.Study(x, y, {"seed": seed}, subject="none")
    data, config = study.data, raystab.Config(seed=seed)
    return Pilot.of(
        data.features, data.covariates, study.modelled.rows, data.outcome, config
    ), study


def predicted(case: str, effect: float, seed: int) -> dict:
    table = plan(pilot_of(case, 100, seed)[0], [400], [effect], [SIGNALS], 20)
    return {"power": table["power"].item()}


def true(case: str, effect: float, seed: int) -> dict:
    pilot, study = pilot_of(case, 400, seed)
    return {"power": pilot.power(study.modelled, study.config, SIGNALS, effect, seed)}


if __name__ == "__main__":
    for work, count in zip((predicted, true), map(int, sys.argv[1:]), strict=True):
        for seed in range(count):
            for case, (*_, effects) in CASES.items():
                for effect in effects:
                    key = {"table": case, "effect": effect, "of": work.__name__, "seed": seed}
                    records.measure("plan", key, partial(work, case, effect, seed))
