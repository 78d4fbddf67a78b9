"""The families of learners. A new one is a module with `train`, and a record in `FAMILIES`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from itertools import groupby

import numpy as np

from raystab.base.errors import InputError, suggest
from raystab.config import Search
from raystab.learners.settings import Pack, Params, Setting
from raystab.learners.task import Trainer

_CACHE_BYTES = 20 * 2**20


@dataclass(frozen=True)
class Family:
    title: str  # for the methods paragraph
    module: str  # under raystab.learners; it loads on first use, since most import torch
    defaults: Callable[[Search], Params]  # every parameter
    points: Callable[[Search, int], list[Params]]  # the grid, given the number of draws
    epochs: int  # 0: `search.epochs`
    members: int  # the default size of the top_m ensemble
    pack: int | None = 1  # settings that train together; None: as many stacked nets as fit
    gpu: bool = True
    chances: bool = False  # its importances are on the scale of a probability

    @property
    def train(self) -> Trainer:
        return import_module(f"raystab.learners.{self.module}").train

    @property
    def stacked(self) -> bool:
        return self.pack is None


def lambdas(search: Search, low: float = 1e-4, high: float = 0.05) -> list[float]:
    if isinstance(search.lambdas, list):
        return search.lambdas
    count = search.lambdas
    points = np.geomspace(low, high, count) if count > 1 else [(low * high) ** 0.5]
    return [float(f"{point:.4g}") for point in points]


def _papers_net(title: str) -> Family:
    shared = {"width", "activation", "dropout", "learning_rate"}
    return Family(
        title,
        "nets.deeplink",
        lambda s: {"lambda": 0.003, "depth": s.depths[0], **s.model_dump(include=shared)},
        lambda s, _: [{"lambda": v, "depth": d} for d in s.depths for v in lambdas(s)],
        epochs=0,
        members=100,
        pack=None,
    )


FAMILIES = {
    # Many draws average out the chance in a short chain or a single net. A few need more of both.
    "sparse": Family(
        "Bayesian sparse models (lines, curves, steps and pairwise products)",
        "sparse.training",
        lambda _: {"sweeps": 80},
        lambda _, draws: [{"sweeps": 480} if draws < 4 else {}],
        epochs=4,
        members=20,
        gpu=False,
        chances=True,
    ),
    "net": Family(
        "sparse neural nets",
        "nets.net",
        lambda _: {"lambda": 1.3},
        lambda _, draws: [{}] * (4 if draws < 4 else 1),
        epochs=4,
        members=20,
        pack=4,
        gpu=False,
        chances=True,
    ),
    "deeplink": _papers_net("DeepLINK neural nets with a pairwise input layer"),
    "mlp": _papers_net("multilayer perceptrons"),
    "ard": Family(
        "Bayesian neural nets with automatic relevance determination",
        "nets.ard",
        lambda s: {"width": s.width},
        lambda *_: [{}] * 2,  # two random starts
        epochs=20,
        members=10,
    ),
    "forest": Family(
        "random forests",
        "forest",
        lambda _: {"features": 0.33, "leaf": 5},
        lambda *_: [{"features": share} for share in (0.1, 0.33)],
        epochs=10,
        members=5,
        gpu=False,
    ),
    "lasso": Family(
        "the lasso",
        "lasso",
        lambda _: {"lambda": 0.1},
        lambda s, _: [{"lambda": value} for value in lambdas(s, 0.02, 0.9)],
        epochs=1,
        members=3,
        pack=5,
    ),
}
AUTO = ("sparse", "net")


def families(search: Search) -> dict[str, Family]:
    """Those that `search.learner` trains."""
    known = ["auto", *(name for name in FAMILIES if name not in AUTO)]
    if search.learner not in known:
        raise InputError(
            f"search.learner cannot be {search.learner!r}. {suggest(search.learner, known)}"
        )
    return {n: FAMILIES[n] for n in (AUTO if search.learner == "auto" else [search.learner])}


def grid(search: Search, draws: int = 1) -> list[Setting]:
    points = [
        (name, family.defaults(search) | params)
        for name, family in families(search).items()
        for params in family.points(search, draws)
    ]
    return [Setting(index, *point) for index, point in enumerate(points)]


def epochs(family: str, search: Search) -> int:
    """A model of the user's is expected to run for `search.epochs`."""
    return (FAMILIES[family].epochs if family in FAMILIES else 0) or search.epochs


def pack_size(
    search: Search, shape: tuple[int, int, int], device_bytes: float | None = None
) -> int:
    """Settings per pack for data of shape (K, d, n): what fits a CPU's cache or a GPU's memory."""
    if search.pack != "auto":
        return search.pack
    if size := max(family.pack or 0 for family in families(search).values()):
        return size
    slots, d, n = shape
    inputs = d if search.learner == "deeplink" else slots * d
    weights, rows = (search.width + slots) * inputs, max(128, min(search.batch_size, n))
    if device_bytes is not None:
        each = 4 * (search.folds + 1) * (6 * weights + 4 * rows * (inputs + 3 * search.width))
        return int(np.clip((0.7 * device_bytes - 8 * slots * d * n) // each, 1, 100))
    each = 4 * search.folds * (3 * weights + 12 * search.width * min(search.batch_size, n))
    return int(np.clip(_CACHE_BYTES // each, 10, 20))


def packs(draw: int, settings: Iterable[Setting], size: int) -> list[Pack]:
    """Even packs of neighbours in the list that differ in lambda alone."""
    found = []
    for _, alike in groupby(settings, lambda s: (s.family, s.params | {"lambda": None})):
        run = list(alike)
        for part in np.array_split(np.arange(len(run)), -(-len(run) // size)):
            found.append(Pack(draw, tuple(run[i] for i in part)))
    return found
