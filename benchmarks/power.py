"""Power and FDR on the simulated designs: `python benchmarks/power.py METHOD=REPLICATES ...`.

A method is `shared:NAME`, run on the same single knockoffs from the true covariance, or
`own:NAME`, run end to end with its own defaults. Design names may follow.
"""

import sys
from functools import partial

import numpy as np
import peers
import records

import raystab
from raystab.experiments.common import exact_copy
from raystab.inference.filter import knockoff_filter
from raystab.simulate.designs import DESIGNS, Sample, power_and_fdp, simulate

LEVELS = (0.05, 0.1, 0.2)


def selections(method: str, sample: Sample, replicate: int) -> list[np.ndarray]:
    source, name = method.split(":")
    copy = exact_copy(sample.x, sample.covariance, replicate) if source == "shared" else None
    if name == "raystab":
        result = raystab.select(sample.x, sample.y, knockoffs=copy, seed=replicate)
        return [result.explore(fdr=q).table["selected"].to_numpy() for q in LEVELS]
    np.random.seed(replicate)  # knockpy draws from the global state
    if name == "hidimstat":
        w = peers.hidimstat_statistic(sample.x, sample.y, replicate)
    else:
        w = peers.knockpy_statistic(sample.x, sample.y, name, copy)
    return [knockoff_filter(peers.as_scores(w), q).selected for q in LEVELS]


def run(method: str, design: str, replicate: int) -> dict:
    sample = simulate(design, replicate)
    row = {}
    for q, selected in zip(LEVELS, selections(method, sample, replicate), strict=True):
        row[f"power_{q}"], row[f"fdp_{q}"] = power_and_fdp(selected, sample.signals)
    return row


if __name__ == "__main__":
    counts = {m: int(count) for m, count in (a.split("=") for a in sys.argv[1:] if "=" in a)}
    designs = [a for a in sys.argv[1:] if "=" not in a] or list(DESIGNS)
    for replicate in range(max(counts.values())):
        for method in (m for m in counts if replicate < counts[m]):
            for design in designs:
                key = {"method": method, "design": design, "replicate": replicate}
                records.measure("power", key, partial(run, method, design, replicate))
