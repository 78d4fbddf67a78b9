"""Time and peak memory as tables and pools grow. Each case has a process of its own.

It adds the rows that `results/scaling.csv` lacks.
"""

import resource
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
import records
from training import seconds

import raystab
from raystab.config import Rule
from raystab.learners.settings import Pack, Setting
from raystab.search.ensembles import RULES, ensemble
from raystab.search.journal import Journal
from raystab.search.pool import Block, Fingerprint


def peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def select(n: int, p: int) -> tuple[float, float, float]:
    """With the peak in bytes a cell, beyond the libraries and the caller's own table."""
    rng = np.random.default_rng(13)
    x = rng.standard_normal((n, p))
    for j in range(1, p):
        x[:, j] = 0.5 * x[:, j - 1] + 0.75**0.5 * x[:, j]
    y = x[:, :100:10].sum(axis=1) + 3 * rng.standard_normal(n)
    raystab.select(x[:100, :10], y[:100])
    before = peak()
    return seconds(partial(raystab.select, x, y)), peak(), (peak() - before) * 1e9 / x.size


def genotype_knockoffs() -> tuple[float, float]:
    x = pd.read_csv(
        records.DATA / "mice_genotypes/genotypes.csv.gz", usecols=range(1, 7597), nrows=675
    )
    study = raystab.Study(x, np.arange(675.0), {"knockoffs": {"copies": 5, "draws": 1}})
    return seconds(lambda: study.source), peak()


def ard(n: int, p: int) -> tuple[float, float]:
    x = np.random.default_rng(14).standard_normal((2, n, p))
    config = {"search": {"learner": "ard"}, "cluster": {"workers": 1}}
    return seconds(
        partial(raystab.select, x[0], x[0, :, :5].sum(axis=1), knockoffs=x[1], config=config)
    ), peak()


def large_pool(rules: tuple[Rule, ...]) -> tuple[float, float]:
    """300 settings x 300 epochs x 45,000 importances, 16 GB on disk. Gives the peak heap."""
    rng = np.random.default_rng(15)
    base = rng.random((10, 20, 6, 7500), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        journal = Journal(Path(folder))
        for first in range(0, 300, 10):
            pack = Pack(0, tuple(Setting(first + i, "deeplink") for i in range(10)))
            for epoch in range(0, 300, 20):
                # Losses are least around one setting and epoch, as in a search.
                away = np.hypot(*np.mgrid[first : first + 10, epoch : epoch + 20] - 150)
                losses = away / 100 + rng.random(away.shape)
                journal.write(
                    pack,
                    "a",
                    Block(epoch, losses, np.roll(base, first + epoch, 3), Fingerprint("", ())),
                )
            journal.commit(pack, "a")
        tracemalloc.start()
        time = seconds(lambda: ensemble(journal.pool(), 0, np.arange(7500), 100, 0.25, rules))
        return time, tracemalloc.get_traced_memory()[1] / 1e9


CASES = {
    "5 copies of 675 x 7,596 genotypes": genotype_knockoffs,
    "ard on one core, 1,000 x 100": partial(ard, 1000, 100),
    "ard on one core, 200 x 5,000": partial(ard, 200, 5000),
    "four ensembles of a 16 GB pool (heap)": partial(large_pool, RULES),
    "top_m alone, as for show --size (heap)": partial(large_pool, ("top_m",)),
    "select, 10,000 x 200": partial(select, 10_000, 200),
    "select, 100,000 x 200": partial(select, 100_000, 200),
    "select, 1,000 x 5,000": partial(select, 1000, 5000),
    "select, 1,000 x 50,000": partial(select, 1000, 50_000),
}


def apart(case: str) -> dict:
    figures = subprocess.check_output([sys.executable, __file__, case]).split()
    header = ["seconds", "peak memory, GB", "bytes a cell"]
    return dict(zip_longest(header, (round(float(figure), 2) for figure in figures)))


if __name__ == "__main__" and sys.argv[1:]:
    print(*CASES[sys.argv[1]]())
elif __name__ == "__main__":
    for case in CASES:
        records.measure("scaling", {"work": case}, partial(apart, case))
