"""The GPU timings, and agreement with the CPU: `python benchmarks/gpu.py`. Needs no Ray or MLflow.

`python benchmarks/gpu.py cpu` runs the same code on a sliver of each search.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
import records
from training import drain, seconds, study_of

import raystab
from raystab.base.threads import threads
from raystab.search.trials import device_bytes

DEVICE = sys.argv[1] if sys.argv[1:] else "cuda"


def measure(name: str, study: raystab.Study) -> dict:
    """Agreement is the correlation of the importances after a pack's first epoch."""
    search = study.config.search
    packs = study.packs(study.pack_size(device_bytes() if DEVICE == "cuda" else None))
    short = search.model_copy(update={"epochs": 1})
    here, there = (
        drain(study, packs[-1:], short, device)[0][0].importances[:, 0]
        for device in ("cpu", DEVICE)
    )
    return {
        "search": name,
        "seconds": seconds(partial(drain, study, packs, search, DEVICE)),
        "correlation with the CPU": np.corrcoef(here.ravel(), there.ravel())[0, 1],
    }


if __name__ == "__main__":
    sliver = {} if DEVICE == "cuda" else {"lambdas": 2, "epochs": 1}
    studies = {
        "the paper's simulation": study_of(
            "simulation", **{"lambdas": 100, "epochs": 300} | sliver
        ),
        "the same, with CUDA graphs": study_of(
            "simulation", **{"lambdas": 100, "epochs": 300, "cuda_graphs": True} | sliver
        ),
        "the proteomics shape": study_of("proteomics", **{"lambdas": 20, "epochs": 200} | sliver),
    }
    with threads(1):
        table = pd.DataFrame(measure(name, study) for name, study in studies.items())
    records.write("gpu", table) if DEVICE == "cuda" else print(table)
