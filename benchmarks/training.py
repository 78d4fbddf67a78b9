"""The stacked `deeplink` search against a plain PyTorch loop, on one core, in one run."""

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


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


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


def multiply_rate() -> float:
    """GFLOP/s of a large float32 product."""
    a = np.ones((2000, 2000), np.float32)
    return 16 / min(seconds(lambda: a @ a) for _ in range(2))


def flops(task: Task, params: dict) -> float:
    """The matrix products of one setting and epoch: training, validation and importances."""
    _, d, n = task.x.shape
    forward = 2 * params["width"] * (d + (params["depth"] - 1) * params["width"] + 1)
    return n * forward * (3 * 5 + 1 + 2)


def compare(shape: str) -> dict:
    """One pack of each depth against one plain setting of each depth; the best of five turns."""
    study = study_of(shape)
    task, search = study.task(), study.config.search
    packs = list({t.settings[0].params["depth"]: t for t in study.packs()}.values())
    settings = [setting for pack in packs for setting in pack.settings]
    drain(study, packs[:1], search.model_copy(update={"epochs": 1}))
    turns = [
        (
            np.mean([seconds(partial(plain.train, task, t.settings[0], search)) for t in packs]),
            seconds(partial(drain, study, packs, search)) / len(settings),
            1 / multiply_rate(),
        )
        for _ in range(5)
    ]
    loop, stack, slowness = np.min(turns, axis=0) / (search.epochs, search.epochs, 1)
    rate = np.mean([flops(task, setting.params) for setting in settings]) / stack / 1e9
    return {
        "shape": shape,
        "pack": len(packs[0].settings),
        "plain, ms per setting and epoch": 1000 * loop,
        "stacked, ms": 1000 * stack,
        "ratio": loop / stack,
        "GFLOP/s": rate,
        "share of the multiply rate": rate * slowness,
    }


if __name__ == "__main__":
    torch.optim.Adam([torch.zeros(1, requires_grad=True)])  # its imports are not the loop's cost
    with threads(1):
        records.write("training", pd.DataFrame(map(compare, SHAPES)))
