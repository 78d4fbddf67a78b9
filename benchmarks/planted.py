"""Signals planted in real tables: `python benchmarks/planted.py METHOD=REPLICATES`.

A method is `raystab` or `knockpy`. Both are scored on raystab's groups, so knockpy is not charged
for picking the wrong one of two near-duplicates.
"""

import sys
from functools import partial

import numpy as np
import peers
import records
from real_tables import TABLES

import raystab
from raystab.commands.check import Check
from raystab.simulate.designs import power_and_fdp
from raystab.simulate.planting import by_group

LEVELS = (0.1, 0.2)


def knockpy(check: Check, replicate: int) -> dict:
    variant, y, signals = check.planted(replicate)
    x, owner = check.features.encoded()
    keep = (np.bincount(owner)[owner] == 1) | (np.diff(owner, prepend=-1) == 0)  # drop a level
    np.random.seed(replicate)
    scores, groups = peers.as_scores(peers.knockpy_statistic(x[:, keep], y)), check.knockoffs.groups
    row: dict = {"signals": variant}
    for q in LEVELS:
        found = by_group(raystab.knockoff_filter(scores, q).selected, groups[owner[keep]])
        row[f"power_{q}"], row[f"fdp_{q}"] = power_and_fdp(found, by_group(signals, groups))
    return row


if __name__ == "__main__":
    methods = {"raystab": partial(Check.replicate, levels=LEVELS), "knockpy": knockpy}
    counts = {method: int(count) for method, count in (a.split("=") for a in sys.argv[1:])}
    checks = {name: Check.of(read(), raystab.Config()) for name, read in TABLES.items()}
    for replicate in range(max(counts.values())):
        for method in (m for m in counts if replicate < counts[m]):
            for table, check in checks.items():
                key = {"method": method, "table": table, "replicate": replicate}
                records.measure("planted", key, partial(methods[method], check, replicate))
