"""Power and FDR on the simulated designs: `python benchmarks/power.py METHOD=REPLICATES ...`.

A method is `shared:NAME`, run on the same single knockoffs from the true covariance, or
`own:NAME`, run end to end with its own defaults. Design names may follow.
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import peers
import records

import raystab
from raystab.experiments.common import exact_copy
from raystab.inference.filter import knockoff_filter
from raystab.simulate.designs import DESIGNS, Sample, simulate


def selector(method: str, sample: Sample, replicate: int) -> raystab.Selection | Callable:
    source, name = method.split(":")
    copy = exact_copy(sample.x, sample.covariance, replicate) if source == "shared" else None
    if name in ("raystab", "exact"):
        config = "exact" if name == "exact" else None
        return raystab.select(sample.x, sample.y, knockoffs=copy, config=config, seed=replicate)
    np.random.seed(replicate)  # knockpy and ipss draw from the global state
    if name.startswith("ipss"):
        q_values = peers.ipss_q_values(sample.x, sample.y, name.removeprefix("ipss_"))
        return lambda q: q_values <= q
    if name == "hidimstat":
        w = peers.hidimstat_statistic(sample.x, sample.y, replicate)
    else:
        w = peers.knockpy_statistic(sample.x, sample.y, name, copy)
    return lambda q: knockoff_filter(peers.as_scores(w), q).selected


def run(method: str, design: str, replicate: int) -> dict:
    sample = simulate(design, replicate)
    return records.scored(selector(method, sample, replicate), sample.signals)


if __name__ == "__main__":
    counts = {m: int(count) for m, count in (a.split("=") for a in sys.argv[1:] if "=" in a)}
    designs = [a for a in sys.argv[1:] if "=" not in a] or list(DESIGNS)
    for replicate in range(max(counts.values())):
        for method in (m for m in counts if replicate < counts[m]):
            for design in designs:
                key = {"method": method, "design": design, "replicate": replicate}
                records.measure("power", key, partial(run, method, design, replicate))
