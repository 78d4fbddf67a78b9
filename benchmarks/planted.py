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
from raystab.hypotheses.groups import Hypotheses

INDEPENDENT = raystab.Config().updated({"data.subject": "none"})  # as the planted noise is


def ours(check: Check, replicate: int) -> dict:
    variant, y, signals = check.planted(replicate)
    result = check.search(y, replicate)
    return {"signals": variant} | records.scored(result, signals)


def knockpy(check: Check, replicate: int) -> dict:
    variant, y, signals = check.planted(replicate)
    x, owner = check.modelled.features.encoded()
    keep = (np.bincount(owner)[owner] == 1) | (np.diff(owner, prepend=-1) == 0)  # drop a level
    np.random.seed(replicate)
    scores = peers.as_scores(peers.knockpy_statistic(x[:, keep], y))
    columns = Hypotheses(check.modelled.hypotheses.groups[owner[keep]])
    row = records.scored(
        lambda q: columns.any(raystab.knockoff_filter(scores, q).selected),
        check.modelled.hypotheses.any(signals),
    )
    return {"signals": variant} | row


if __name__ == "__main__":
    methods = {"raystab": ours, "knockpy": knockpy}
    counts = {method: int(count) for method, count in (a.split("=") for a in sys.argv[1:])}
    checks = {name: Check.of(read(), INDEPENDENT) for name, read in TABLES.items()}
    for replicate in range(max(counts.values())):
        for method in (m for m in counts if replicate < counts[m]):
            for table, check in checks.items():
                key = {"method": method, "table": table, "replicate": replicate}
                records.measure("planted", key, partial(methods[method], check, replicate))
