"""The GPU timings, and agreement with the CPU: `python benchmarks/gpu.py`. Needs no Ray or MLflow.

`python benchmarks/gpu.py cpu` runs the same code on a sliver of each search.
"""

import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import records
import torch
from training import drain, seconds, study_of

import raystab
from raystab.base.threads import threads
from raystab.config import load_config
from raystab.search.trials import device_bytes
from raystab.simulate.designs import simulate

DEVICE = sys.argv[1] if sys.argv[1:] else "cuda"
SLIVER = {} if DEVICE == "cuda" else {"lambdas": 2, "epochs": 1}
SEARCHES = {
    "simulation": {"lambdas": 100, "epochs": 300},
    "proteomics": {"lambdas": 20, "epochs": 200},
}


def training(shape: str) -> dict:
    """Agreement is the correlation of the importances after three epochs of two settings."""
    study = study_of(shape, **SEARCHES[shape] | SLIVER)
    search, packs = study.config.search, study.packs(study.pack_size(device_bytes()))
    short = search.model_copy(update={"epochs": 3})
    with threads(1):
        here, there = (
            drain(study, study.packs(2)[-1:], short, device)[0][-1].importances[:, -1].ravel()
            for device in ("cpu", DEVICE)
        )
        return {
            "work": f"training: {shape}, {len(study.packs(1))} settings of {search.epochs} epochs",
            "seconds": seconds(partial(drain, study, packs, search, DEVICE)),
            "correlation with the CPU": np.corrcoef(here, there)[0, 1],
        }


def selecting() -> dict:
    sample, changes = simulate("factor", 0), {f"search.{key}": SLIVER[key] for key in SLIVER}
    config, start = load_config("gyawali_simulation").updated(changes), time.perf_counter()
    result = raystab.select(sample.x, sample.y, config=config)
    taken = time.perf_counter() - start
    print("Power and FDP:", *result.filtered().score(sample.signals))
    return {"work": "select with gyawali_simulation", "seconds": taken}


if __name__ == "__main__":
    table = pd.DataFrame([*map(training, SEARCHES), selecting()])
    if DEVICE == "cuda":
        records.write("gpu", table.assign(device=torch.cuda.get_device_name()))
    else:
        print(table)
