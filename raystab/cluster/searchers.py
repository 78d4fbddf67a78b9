"""Our searches as waves of trials, and the Tune searcher that hands them out.

A wave depends only on the seed and the losses of earlier waves. So replaying a search against the
journal finds the same trials again, whatever the worker count, and that is how it resumes.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
from ray.tune.search import Searcher

from raystab.base.streams import substream_seed
from raystab.learners import catalogue
from raystab.learners.settings import Setting, Trial
from raystab.search.pool import Record
from raystab.study import Study

Lookup = Callable[[Trial], Record | None]
OPTUNA_PACK = 5


def waves(study: Study, draw: int, pack: int, lookup: Lookup) -> Iterator[list[Trial]]:
    """The caller finishes each wave before it asks for the next."""
    if study.config.search.method == "grid":
        yield study.trials(draw, pack)
    else:
        yield from _optuna_waves(study, draw, min(pack, OPTUNA_PACK), lookup)


def planned_settings(study: Study, pack: int) -> list[tuple[str, int]]:
    """The families in one draw's search, each with its number of settings."""
    search = study.config.search
    if search.method == "optuna":
        return [(search.learner, search.trials * min(pack, OPTUNA_PACK))]
    return [(setting.family, 1) for setting in catalogue.grid(search)]


def _optuna_waves(study: Study, draw: int, pack: int, lookup: Lookup) -> Iterator[list[Trial]]:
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
            wave.append(Trial(draw, tuple(settings)))
        yield wave
        for point, trial in zip(asked, wave, strict=True):
            record = lookup(trial)
            if record is None:
                return
            if np.isfinite(record.losses).any():
                optimiser.tell(point, float(np.nanmin(record.losses)))
            else:
                optimiser.tell(point, state=optuna.trial.TrialState.FAIL)


class WaveSearcher(Searcher):
    """Hands out the unfinished trials of a wave, and opens the next wave when they are done."""

    def __init__(self, source: Iterator[list[Trial]], lookup: Lookup) -> None:
        super().__init__()
        self.source, self.lookup = source, lookup
        self.waiting: list[Trial] = []
        self.running: dict[str, Trial] = {}

    def suggest(self, trial_id: str) -> Any:
        while not self.waiting:
            if self.running:
                return None
            wave = next(self.source, None)
            if wave is None:
                return Searcher.FINISHED
            self.waiting = [trial for trial in wave if self.lookup(trial) is None]
        self.running[trial_id] = trial = self.waiting.pop(0)
        return {"pack": json.dumps(asdict(trial))}

    def on_trial_complete(
        self, trial_id: str, result: dict | None = None, error: bool = False
    ) -> None:
        self.running.pop(trial_id)

    def save(self, checkpoint_path: str) -> None:
        """The journal is the searcher's only state."""

    def __getstate__(self) -> dict[str, Any]:
        return {"_metric": self.metric, "_mode": self.mode}
