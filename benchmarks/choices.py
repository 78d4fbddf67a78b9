"""What each default earns: `python benchmarks/choices.py REPLICATES`.

Each variant changes one thing in `select`, on the designs where it could matter. Variants that have
no option are made by patching the code.
"""

import sys
from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import records

import raystab
from raystab.learners import catalogue
from raystab.simulate.designs import power_and_fdp, simulate

grid = catalogue.grid
LINEAR = ("weak", "logistic", "few")
VARIANTS = {
    "default": ({}, None, (*LINEAR, "mixed", "triples", "ridge")),
    "1 copy": ({"knockoffs": {"copies": 1}}, None, LINEAR),
    "10 copies": ({"knockoffs": {"copies": 10}}, None, LINEAR[:1]),
    "3 draws": ({"knockoffs": {"draws": 3}}, None, LINEAR[:1]),
    "no nets": ({}, ("raystab.learners.catalogue.grid", lambda s: grid(s)[:2]), ("ridge",)),
    "no sparse models": (
        {},
        ("raystab.learners.catalogue.grid", lambda s: grid(s)[2:]),
        ("weak", "mixed"),
    ),
    "no products": (
        {},
        ("raystab.learners.sparse.chain.promising_pairs", lambda *_: []),
        ("mixed",),
    ),
    "no spread model": (
        {},
        ("raystab.learners.sparse.chain.Chain._spread_chances", lambda *_: 0),
        ("triples",),
    ),
    "no floor": ({}, ("raystab.inference.filter.FLOOR", 0), ("weak", "mixed")),
}


def run(variant: str, design: str, replicate: int) -> dict:
    config, change, _ = VARIANTS[variant]
    sample = simulate(design, replicate)
    with patch(*change) if change else nullcontext():
        result = raystab.select(sample.x, sample.y, config=config, seed=replicate)
        power, fdp = power_and_fdp(result.filtered().selected[result.groups], sample.signals)
        best = power_and_fdp(result.filtered("best").selected[result.groups], sample.signals)[0]
    return {"power": power, "fdp": fdp, "power of the best row": best}


if __name__ == "__main__":
    for replicate in range(int(sys.argv[1])):
        for variant, (_, _, designs) in VARIANTS.items():
            for design in designs:
                key = {"variant": variant, "design": design, "replicate": replicate}
                records.measure("choices", key, partial(run, variant, design, replicate))
