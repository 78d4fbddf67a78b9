"""Each learner's grid of settings, how they are packed, and the trainer of each family."""

from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from itertools import groupby
from typing import Any

import numpy as np

from raystab.config import Search
from raystab.learners.settings import Setting, Trial
from raystab.learners.task import Epoch, Task, Trainer

NETS = ("deeplink", "mlp")
LAMBDA_RANGE = (1e-4, 0.05)
_HOMES = dict.fromkeys(NETS, "nets.deeplink") | {
    "ard": "nets.ard",
    "net": "nets.net",
    "sparse": "sparse.chain",
}
_CACHE_BYTES = 20 * 2**20


def defaults(family: str, search: Search) -> dict[str, Any]:
    """Every parameter of a family."""
    if family in NETS:
        shared = search.model_dump(include={"width", "activation", "dropout", "learning_rate"})
        return {"lambda": 0.003, "depth": search.depths[0], **shared}
    params: dict[str, dict[str, Any]] = {
        "sparse": {"sweeps": 240},
        "net": {"lambda": 0.7},
        "lasso": {"lambda": 0.1},
        "ard": {"width": search.width},
        "forest": {"features": 0.33, "leaf": 5},
    }
    return params[family]


def lambdas(search: Search) -> list[float]:
    if isinstance(search.lambdas, list):
        return search.lambdas
    low, high = (0.02, 0.9) if search.learner == "lasso" else LAMBDA_RANGE
    points = (
        np.geomspace(low, high, search.lambdas) if search.lambdas > 1 else [(low * high) ** 0.5]
    )
    return [float(f"{point:.4g}") for point in points]


def grid(search: Search) -> list[Setting]:
    learner = search.learner
    points: list[tuple[str, dict[str, Any]]]
    if learner == "auto":
        points = [
            ("sparse", {}),
            ("sparse", {}),
            ("net", {"lambda": 0.5}),
            ("net", {"lambda": 0.9}),
        ]
    elif learner == "ard":
        points = [("ard", {})] * 2  # two random starts
    elif learner == "forest":
        points = [("forest", {"features": share}) for share in (0.1, 0.33)]
    elif learner == "lasso":
        points = [("lasso", {"lambda": value}) for value in lambdas(search)]
    else:
        points = [
            (learner, {"lambda": v, "depth": d}) for d in search.depths for v in lambdas(search)
        ]
    return [Setting(i, f, defaults(f, search) | params) for i, (f, params) in enumerate(points)]


def pack_size(
    search: Search, shape: tuple[int, int, int], device_bytes: float | None = None
) -> int:
    """Settings per trial for data of shape (K, d, n): what fits a CPU's cache or a GPU's memory."""
    if search.pack != "auto":
        return search.pack
    slots, d, n = shape
    if search.learner not in NETS:
        return {"auto": 2, "lasso": 5}.get(search.learner, 1)
    inputs = d if search.learner == "deeplink" else slots * d
    weights, rows = (search.width + slots) * inputs, max(128, min(search.batch_size, n))
    if device_bytes is not None:
        each = 4 * (search.folds + 1) * (6 * weights + 4 * rows * (inputs + 3 * search.width))
        return int(np.clip((0.7 * device_bytes - 8 * slots * d * n) // each, 1, 100))
    each = 4 * search.folds * (3 * weights + 12 * search.width * min(search.batch_size, n))
    return int(np.clip(_CACHE_BYTES // each, 10, 20))


def pack(draw: int, settings: Iterable[Setting], size: int) -> list[Trial]:
    """Even packs of neighbours in the list that differ in lambda alone."""
    trials = []
    for _, alike in groupby(settings, lambda s: (s.family, s.params | {"lambda": None})):
        run = list(alike)
        for part in np.array_split(np.arange(len(run)), -(-len(run) // size)):
            trials.append(Trial(draw, tuple(run[i] for i in part)))
    return trials


def epochs(family: str, search: Search) -> int:
    return {"lasso": 1, "ard": 20, "sparse": 10, "net": 10, "forest": 10}.get(family, search.epochs)


def train(task: Task, settings: Sequence[Setting], search: Search, device: str) -> Iterator[Epoch]:
    family = settings[0].family
    module = import_module(f"raystab.learners.{_HOMES.get(family, family)}")
    trainer: Trainer = module.train
    return trainer(task, settings, search, device)
