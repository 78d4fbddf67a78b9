"""Our searches as waves of packs, and the Tune searcher that hands them out.

A wave depends only on the seed and the losses of earlier waves. So replaying a search against the
journal finds the same packs again, whatever the worker count, and that is how it resumes.
"""

from collections.abc import Callable, Iterator
from itertools import zip_longest
from math import ceil
from typing import Any

import numpy as np
from ray.tune.search import Searcher

from raystab.base.streams import substream_seed
from raystab.config import Search
from raystab.learners import catalogue
from raystab.learners.settings import Pack, Setting
from raystab.search.pool import Record
from raystab.search.sizing import TRIAL_CELLS
from raystab.study import Study

Lookup = Callable[[Pack], Record | None]
OPTUNA_PACK = 5
_FIXED_SETTINGS = 5  # what a GPU is taken to spend on a pack, however small


def waves(study: Study, size: int, lookup: Lookup) -> Iterator[list[Pack]]:
    """Of all draws together. The caller finishes each wave before it asks for the next."""
    if study.config.search.method == "grid":
        yield study.packs(size)
        return
    each = (_optuna_waves(study, d, min(size, OPTUNA_PACK), lookup) for d in range(study.draws))
    for parts in zip_longest(*each):
        yield [pack for part in parts for pack in part or []]


def busy_workers(study: Study) -> int:
    """The most that have something to do, and enough to be worth their start."""
    search = study.config.search
    if search.method == "optuna":
        return study.draws * min(search.wave, search.trials)
    packs = len(study.packs())
    if search.learner == "auto" and study.draws > 1:
        return min(packs, ceil(study.draws * study.cells / TRIAL_CELLS))
    return packs


def pack_size(study: Study, device_bytes: float | None, workers: int) -> int:
    """A GPU may hold most of a grid, which is then cut so that all the workers end soonest."""
    search, most = study.config.search, study.pack_size(device_bytes)
    stacked = all(family.stacked for family in catalogue.families(search).values())
    if not (device_bytes and stacked and (search.pack, search.method) == ("auto", "grid")):
        return most

    def duration(size: int) -> int:
        packs = study.packs(size)
        return ceil(len(packs) / workers) * (len(packs[0].settings) + _FIXED_SETTINGS)

    return min(range(most, 0, -1), key=duration)


def planned_rows(study: Study, size: int) -> int:
    """Of the whole pool, if no trial is stopped early."""
    search = study.config.search
    if search.method == "optuna":
        return study.draws * search.trials * min(size, OPTUNA_PACK) * search.epochs
    return sum(pack_rows(pack, search) for pack in study.packs(size))


def pack_rows(pack: Pack, search: Search) -> int:
    return len(pack.settings) * catalogue.epochs(pack.family, search)


def _optuna_waves(study: Study, draw: int, pack: int, lookup: Lookup) -> Iterator[list[Pack]]:
    """An Optuna trial is an architecture and a lambda. Its pack adds lambdas nearby."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    search = study.config.search
    seed = substream_seed(study.config.seed if search.seed is None else search.seed, "optuna", draw)
    sampler = optuna.samplers.TPESampler(
        seed=seed % 2**32, n_startup_trials=search.wave, constant_liar=True
    )
    optimiser, path = optuna.create_study(sampler=sampler), catalogue.lambdas(search)
    for start in range(0, search.trials, search.wave):
        asked = [optimiser.ask() for _ in range(min(search.wave, search.trials - start))]
        wave = []
        for point in asked:
            params = {
                "lambda": point.suggest_float("lambda", min(path), max(path), log=True),
                "depth": point.suggest_categorical("depth", search.depths),
                "width": point.suggest_int(
                    "width", max(1, search.width // 3), 2 * search.width, log=True
                ),
                "activation": point.suggest_categorical("activation", ["elu", "relu", "tanh"]),
                "dropout": point.suggest_float("dropout", 0, 0.6),
                "learning_rate": point.suggest_float(
                    "learning_rate", search.learning_rate / 2, 10 * search.learning_rate, log=True
                ),
            }
            spread = 1.6 ** (np.arange(pack) - (pack - 1) / 2)
            settings = (
                Setting(
                    point.number * pack + i,
                    search.learner,
                    params | {"lambda": float(f"{params['lambda'] * factor:.4g}")},
                )
                for i, factor in enumerate(spread)
            )
            wave.append(Pack(draw, tuple(settings)))
        yield wave
        for point, trained in zip(asked, wave, strict=True):
            record = lookup(trained)
            if record is None:
                return
            if np.isfinite(record.losses).any():
                optimiser.tell(point, float(np.nanmin(record.losses)))
            else:
                optimiser.tell(point, state=optuna.trial.TrialState.FAIL)


class WaveSearcher(Searcher):
    """Hands out the trials of a wave, and opens the next wave when they are done."""

    def __init__(self, source: Iterator[list[dict[str, Any]]]) -> None:
        super().__init__()
        self.source = source
        self.waiting: list[dict[str, Any]] = []
        self.running: set[str] = set()

    def suggest(self, trial_id: str) -> Any:
        while not self.waiting:
            if self.running:
                return None
            wave = next(self.source, None)
            if wave is None:
                return Searcher.FINISHED
            self.waiting = wave
        self.running.add(trial_id)
        return self.waiting.pop(0)

    def on_trial_complete(
        self, trial_id: str, result: dict | None = None, error: bool = False
    ) -> None:
        self.running.remove(trial_id)

    def save(self, checkpoint_path: str) -> None:
        """The journal is the searcher's only state."""

    def __getstate__(self) -> dict[str, Any]:
        return {"_metric": self.metric, "_mode": self.mode}
