"""The stacked `deeplink` search against a plain PyTorch loop, on one core, in one run.

`python benchmarks/training.py SEED` draws other random shapes.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import plain
import records
import torch

import raystab
from raystab.base.threads import threads
from raystab.learners.task import Task
from raystab.search.trials import Trial, run_trial

# rows, columns, copies, width, batch size, depths, epochs timed
SHAPES = {
    "simulation": (1000, 500, 1, 25, 32, [1, 2, 3], 4),
    "breast cancer": (569, 30, 5, 50, 128, [3], 25),
    "proteomics": (675, 7596, 5, 50, 128, [3], 2),
}
RANDOM_SIZES = (200, 3000), (20, 1000), (8, 128)  # rows, columns and width, uniform in their logs
SHORT, PLAIN_EPOCHS, RANDOM_SHAPES = {"lambdas": 20, "epochs": 20}, 4, 12


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def study_of(shape: str, **search: object) -> raystab.Study:
    """Speed does not depend on the values, so independent columns are their own model."""
    n, p, copies, width, batch_size, depths, epochs = SHAPES[shape]
    x = np.random.default_rng(1).standard_normal((1 + copies, n, p))
    y = x[0, :, :10].sum(axis=1)
    settings = {
        "learner": "deeplink",
        "width": width,
        "batch_size": batch_size,
        "depths": depths,
        "epochs": epochs,
    }
    return raystab.Study(
        x[0], y if shape == "simulation" else y > 0, {"search": settings | search}, knockoffs=x[1:]
    )


def drain(study: raystab.Study, packs: list, search: object, device: str = "cpu") -> list:
    found = run_trial(study.source, Trial(tuple(packs)), search, device)
    return [list(blocks) for _, blocks in found]


def flops(task: Task, params: dict) -> float:
    """The matrix products of one setting and epoch: training, validation and importances."""
    _, d, n = task.x.shape
    forward = 2 * params["width"] * (d + (params["depth"] - 1) * params["width"] + 1)
    return n * forward * (3 * 5 + 1 + 2)


def compare(shape: str) -> dict:
    """One pack of each depth against one plain setting of each depth; the best of five runs."""
    study = study_of(shape)
    task, search = study.task(), study.config.search
    packs = list({t.settings[0].params["depth"]: t for t in study.packs()}.values())
    settings = [setting for pack in packs for setting in pack.settings]
    drain(study, packs[:1], search.model_copy(update={"epochs": 1}))
    runs = [
        (
            np.mean(
                [cpu_seconds(partial(plain.train, task, t.settings[0], search)) for t in packs]
            ),
            cpu_seconds(partial(drain, study, packs, search)) / len(settings),
        )
        for _ in range(5)
    ]
    loop, stack = np.min(runs, axis=0) / search.epochs
    rate = np.mean([flops(task, setting.params) for setting in settings]) / stack / 1e9
    return {
        "shape": shape,
        "pack": len(packs[0].settings),
        "plain, ms per setting and epoch": 1000 * loop,
        "stacked, ms": 1000 * stack,
        "ratio": loop / stack,
        "GFLOP/s": rate,
    }


def through_select(rng: np.random.Generator) -> dict:
    """The whole call, on a shape drawn at random, against the plain loop's training alone."""
    n, p, width = (int(np.exp(rng.uniform(*np.log(span)))) for span in RANDOM_SIZES)
    x = rng.standard_normal((n, p))
    y, depth = x[:, :10].sum(axis=1) + rng.standard_normal(n), int(rng.integers(1, 4))
    config = {
        "search": {"learner": "deeplink", "width": width, "depths": [depth]} | SHORT,
        "cluster": {"workers": 1, "gpus_per_trial": 0},
    }
    study = raystab.Study(x, y, config)
    task, packs, search = study.task(), study.packs(), study.config.search
    brief = search.model_copy(update={"epochs": PLAIN_EPOCHS})
    loop = partial(plain.train, task, packs[0].settings[0], brief)
    works = loop, partial(raystab.select, x, y, config=config), partial(drain, study, packs, search)
    one, whole, training = (min(cpu_seconds(work) for _ in range(2)) for work in works)
    plainly = one * search.lambdas * search.epochs / PLAIN_EPOCHS
    return {
        "rows x columns": f"{n:,} x {p:,}",
        "width": width,
        "depth": depth,
        "plain, s": plainly,
        "select, s": whole,
        "ratio": plainly / whole,
        "ratio of the training alone": plainly / training,
    }


if __name__ == "__main__":
    torch.optim.Adam([torch.zeros(1, requires_grad=True)])  # its imports are not the loop's cost
    with threads(1):
        records.write("training", pd.DataFrame(map(compare, SHAPES)))
        rng = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 0)
        table = pd.DataFrame(through_select(rng) for _ in range(RANDOM_SHAPES))
        records.write("shapes", table.sort_values("ratio"))
