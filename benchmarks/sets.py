"""Signals among interchangeable columns: `python benchmarks/sets.py METHOD=REPLICATES ...`.

A method is `raystab`, `susie` or `pyblip`. Names of tables and of signals may follow.
"""

import sys
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd
import peers
import records
from records import DATA

import raystab
from raystab.base.streams import stream
from raystab.commands.check import Check
from raystab.simulate.designs import SHAPES, unit_variance

Q, COUNTS, PARTS = 0.1, (1, 2, 3, 5, 10), 3
INDEPENDENT = raystab.Config().updated({"data.subject": "none"})  # as the planted noise is
TABLES = {
    "n3finemapping": ("n3finemapping/n3.csv.gz", 1001),
    "mice_genotypes": ("mice_genotypes/genotypes.csv.gz", 300),
    "khan": ("khan/Khan_xtrain.csv.gz", 300),
    "riboflavin": ("riboflavin/riboflavin.csv.gz", 300),
}


@cache
def table(name: str, part: int) -> Check:
    """One of a few runs of neighbouring columns."""
    path, width = TABLES[name]
    first = 2 + 700 * part
    x = pd.read_csv(DATA / path, usecols=range(first, first + width), nrows=800)
    return Check.of(x, INDEPENDENT)


def planted(name: str, signals: str, replicate: int) -> tuple[Check, np.ndarray, np.ndarray]:
    """The table, y and the columns that it depends on. A term is 5 to 8 standard errors alone."""
    check = table(name, replicate % PARTS * (name != "n3finemapping"))
    x, rng = check.modelled.features.encoded()[0], stream(replicate, name, signals)
    count = COUNTS[replicate % len(COUNTS)]
    chosen = rng.choice(x.shape[1], count + count % 2 * (signals == "interacting"), replace=False)
    z = x[:, chosen]
    if signals == "curved":
        z = np.column_stack([SHAPES[1 + k % 3](c.clip(-3, 3)) for k, c in enumerate(z.T)])
    if signals == "interacting":
        z = z.clip(-3, 3).reshape(len(z), -1, 2).prod(axis=2)
    sizes = rng.choice([-1, 1], z.shape[1]) * rng.uniform(5, 8, z.shape[1]) / np.sqrt(len(z))
    return check, unit_variance(z) @ sizes + rng.standard_normal(len(z)), chosen


def ours(check: Check, y: np.ndarray, replicate: int) -> list[np.ndarray]:
    found = check.search(y, replicate).table
    return [part.index.to_numpy() for _, part in found[found["selected"]].groupby("group")]


def peer(method: Callable, check: Check, y: np.ndarray, replicate: int) -> list[np.ndarray]:
    np.random.seed(replicate)
    return method(check.modelled.features.encoded()[0], y, Q)


METHODS = {
    "raystab": ours,
    "susie": partial(peer, peers.susie_sets),
    "pyblip": partial(peer, peers.pyblip_sets),
}


def scored(sets: list[np.ndarray], signals: np.ndarray) -> dict:
    """A true set is worth 1 / its size."""
    true = [members for members in sets if np.isin(members, signals).any()]
    return {
        "inside": np.isin(signals, [j for members in true for j in members]).mean(),
        "worth": sum(1 / len(members) for members in true) / len(signals),
        "fdp": 1 - len(true) / len(sets) if sets else 0,
    }


def run(method: str, name: str, signals: str, replicate: int) -> dict:
    check, y, chosen = planted(name, signals, replicate)
    return scored(METHODS[method](check, y, replicate), chosen)


if __name__ == "__main__":
    counts = {m: int(count) for m, count in (a.split("=") for a in sys.argv[1:] if "=" in a)}
    kinds = ["linear", "curved", "interacting"]
    names, kinds = ([a for a in known if a in sys.argv] or known for known in (TABLES, kinds))
    for replicate in range(max(counts.values())):
        for method in (m for m in counts if replicate < counts[m]):
            for name, signals in ((n, k) for n in names for k in kinds):
                key = {"method": method, "table": name, "signals": signals, "replicate": replicate}
                records.measure("sets", key, partial(run, method, name, signals, replicate))
