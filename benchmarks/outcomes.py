"""Several outcomes: `outcomes.py REPLICATES` for the joint FDR, or `outcomes.py time`.

FDR: six outcomes on 300 rows and 30 columns, with 24 draws. Their noise is correlated 0.5, and each
lacks its own fifth of the rows. Time: the seven drugs of `hiv_pi`, together and one by one.
"""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import records
from real_tables import TABLES

import raystab
from raystab.base.streams import stream
from raystab.simulate.designs import autoregressive

# The number of signals of each outcome.
CASES = {"none has signals": [0] * 6, "one has three": [3, *[0] * 5], "all have five": [5] * 6}


def run(case: str, replicate: int) -> dict:
    rng = stream(replicate, "outcomes", case)
    x = autoregressive(300, 30, rng)[0]
    beta = np.array([rng.permutation(30) < count for count in CASES[case]])
    noise = (rng.standard_normal((300, 6)) + rng.standard_normal((300, 1))) / np.sqrt(2)
    y = x @ (0.25 * beta * rng.choice([-1, 1], beta.shape)).T + noise
    if case != "all have five":  # gaps at random; there, by a column that may be null
        y[rng.random(y.shape) < 0.2] = np.nan
    else:
        y[x[:, :6] > 0.84] = np.nan
    config = {"knockoffs": {"draws": 24}}
    table = raystab.select_many(x, y, config=config, seed=replicate, subject="none").table
    table["true"] = beta[table["outcome"].str[1:].astype(int), table["feature"].str[1:].astype(int)]
    groups = table.groupby(["outcome", "group"])[["selected", "selected_overall", "true"]].any()
    row = {}
    for name, column in (("union", "selected"), ("joint", "selected_overall")):
        row[f"{name} FDR"] = (groups[column] & ~groups["true"]).sum() / max(1, groups[column].sum())
        row[f"{name} power"] = table.loc[table["true"], column].mean()
    return row


def timings() -> pd.DataFrame:
    x = TABLES["hiv_pi"]()
    y = np.log(pd.read_csv(records.DATA / "hiv_pi/PI_resistances.csv", index_col=0))

    def seconds(work: partial) -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    def command(folder: str, drugs: list[str], judged: str) -> float:
        words = [sys.executable, "-m", "raystab", "run", "x.csv", "--fdr", "0.2", "--id", "id"]
        words += ["--outcome-file", "y.csv", "--set", f"performance={judged}"]
        words += ["--out", "-".join([*drugs, judged]), *(f"--target={drug}" for drug in drugs)]
        return seconds(partial(subprocess.run, words, cwd=folder, check=True, capture_output=True))

    rows = []
    with TemporaryDirectory() as folder:
        for name, table in (("x.csv", x), ("y.csv", y)):
            table.to_csv(Path(folder, name), index_label="id")
        command(folder, ["ATV"], "no")  # makes MLflow's database, and compiles
        apart = sum(command(folder, [drug], "false") for drug in y)
        rows.append(("raystab run, without folds", apart, command(folder, list(y), "false")))
    raystab.select(x, y["ATV"], 0.2)
    apart = sum(seconds(partial(raystab.select, x, y[drug], 0.2)) for drug in y)
    rows.append(("Python", apart, seconds(partial(raystab.select_many, x, y, 0.2))))
    table = pd.DataFrame(rows, columns=["interface", "seven runs, s", "one run, s"])
    return table.assign(ratio=table["one run, s"] / table["seven runs, s"])


if __name__ == "__main__":
    if sys.argv[1] == "time":
        records.write("drugs", timings())
    else:
        for replicate in range(int(sys.argv[1])):
            for case in CASES:
                key = {"case": case, "replicate": replicate}
                records.measure("outcomes", key, partial(run, case, replicate))
