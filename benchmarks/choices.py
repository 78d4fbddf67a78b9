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
from raystab.simulate.designs import simulate

AUTO, SPARSE = "raystab.learners.catalogue.AUTO", "raystab.learners.sparse."
POOLING = "raystab.inference.pooling."
VARIANTS = {
    "default": ({}, None, ("weak", "mixed", "triples", "two_sums", "thresholds")),
    "12 draws": ({"knockoffs": {"draws": 12}}, None, ("weak",)),
    "12 draws by e-values": ({"knockoffs": {"draws": 12, "combine": "evalues"}}, None, ("weak",)),
    "every win of a copy counts": ({}, (POOLING + "CLEAR_LEAD", float("inf")), ("weak",)),
    "no floor": ({}, (POOLING + "FLOOR", 0), ("weak", "mixed")),
    "no nets": ({}, (AUTO, ("sparse",)), ("two_sums",)),
    "no sparse models": ({}, (AUTO, ("net",)), ("weak", "mixed")),
    "no products": ({}, (SPARSE + "training.PROPOSALS", 0), ("mixed",)),
    "no steps": ({}, (SPARSE + "chain.Chain.propose_steps", lambda _: None), ("thresholds",)),
    "no spread model": ({}, (SPARSE + "training._spread_chances", lambda *_: 0), ("triples",)),
}


def run(variant: str, design: str, replicate: int) -> dict:
    config, change, _ = VARIANTS[variant]
    sample = simulate(design, replicate)
    with patch(*change) if change else nullcontext():
        result = raystab.select(sample.x, sample.y, config=config, seed=replicate)
        power, fdp = result.filtered().score(sample.signals)
    return {"power": power, "fdp": fdp}


if __name__ == "__main__":
    for replicate in range(int(sys.argv[1])):
        for variant, (_, _, designs) in VARIANTS.items():
            for design in designs:
                key = {"variant": variant, "design": design, "replicate": replicate}
                records.measure("choices", key, partial(run, variant, design, replicate))
