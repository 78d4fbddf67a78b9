"""One Tuner, set up for the pool."""

import atexit
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from copy import copy, deepcopy
from tempfile import mkdtemp
from typing import Any, NamedTuple
from unittest.mock import patch

from ray import tune
from ray.air._internal import usage
from ray.tune.execution import class_cache
from ray.tune.logger import CSVLoggerCallback, JsonLoggerCallback

from raystab.base.environment import environment
from raystab.cluster.searchers import pack_rows
from raystab.cluster.session import Session
from raystab.cluster.trainable import FOLD, STUDY

Progress = Callable[[int, int], None]  # pool rows so far, and in all
RETRIES = 3


class Tuning(NamedTuple):
    num_samples: int
    searcher: Any
    scheduler: Any


class Watcher(tune.Callback):
    """Counts rows, seals each trial that ends, and stops the search when one fails for good."""

    def __init__(self, session: Session, progress: Progress | None = None) -> None:
        self.session, self.progress = session, progress
        self.before = self.total = self.fold_rows = 0
        for one in session.team:
            self.before += sum(record.losses.size for record in one.folder.journal.pool().records)
            self.total += (planned := one.folder.run.rows or 0)
            if found := one.assessment:
                self.fold_rows = planned * int(found.config.knockoffs.draws) // one.study.draws
                self.total += found.folds.count * self.fold_rows
        self.rows: dict[str, int] = {}
        self.failed = False
        packs = session.study.packs(session.folder.run.pack) if session.assessment else []
        self.awaited = {pack.name for pack in packs if not session.folder.journal.record(pack)}

    def _count(self, trial: Any, rows: int) -> None:
        self.rows[trial.trial_id] = rows
        if self.progress:
            self.progress(self.before + sum(self.rows.values()), self.total)

    def on_trial_start(self, iteration: int, trials: list, trial: Any, **info: Any) -> None:
        self.session.prepare()

    def on_trial_result(
        self, iteration: int, trials: list, trial: Any, result: dict, **info: Any
    ) -> None:
        self._count(trial, result["rows"])

    def on_trial_complete(self, iteration: int, trials: list, trial: Any, **info: Any) -> None:
        if FOLD in trial.config:
            self._count(trial, self.fold_rows)
        elif "attempt" in trial.last_result:
            records = self.session.commit(trial.config, trial.last_result)
            search = self.session.study.config.search
            self._count(trial, sum(pack_rows(record.pack, search) for record in records))
            if self.awaited and STUDY not in trial.config:  # plots cannot be drawn side by side
                self.awaited -= {record.pack.name for record in records}
                if not self.awaited:
                    self.session.draft()

    def on_trial_error(self, iteration: int, trials: list, trial: Any, **info: Any) -> None:
        self.failed = self.failed or FOLD not in trial.config

    def __getstate__(self) -> dict[str, Any]:
        return {"failed": self.failed}  # Tune pickles its callbacks, and we never restore them


class _UntilFailure(tune.Stopper):
    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher

    def __call__(self, trial_id: str, result: dict) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.watcher.failed


def fit(
    session: Session,
    watcher: Watcher,
    tuning: Tuning,
    run_config: tune.RunConfig | None,
    param_space: dict[str, Any] | None = None,
    draw: int = 0,
) -> tune.ResultGrid:
    """`draw` is that of the points in `param_space`."""
    config, scheduler = session.study.config, tuning.scheduler
    trainable = session.trainable(draw, scheduled=scheduler is not None)
    variables = {"TUNE_DISABLE_SIGINT_HANDLER": "1"}  # its handler would hide Ctrl-C from us
    if run_config is None:
        if not config.cluster.storage_path:
            # Nobody would see TensorBoard's files in a scratch folder, and it is slow to import.
            variables["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
        run_config = tune.RunConfig(
            callbacks=[CSVLoggerCallback(), JsonLoggerCallback()],
            storage_path=config.cluster.storage_path or _scratch(),
            failure_config=tune.FailureConfig(max_failures=RETRIES),
            stop=_UntilFailure(watcher),
            verbose=0,
        )
    run_config = copy(run_config)
    run_config.callbacks = [*(run_config.callbacks or []), watcher]
    # Tune refuses a goal that a scheduler or a searcher has been given already.
    told = any(getattr(part, "metric", None) for part in (scheduler, tuning.searcher))
    goal: dict[str, Any] = {} if told else {"metric": "loss", "mode": "min"}
    scheduler = deepcopy(scheduler)
    if told and scheduler and not scheduler.metric:
        scheduler.set_search_properties("loss", "min")
    tune_config = tune.TuneConfig(
        num_samples=tuning.num_samples,
        search_alg=tuning.searcher,
        scheduler=scheduler,
        max_concurrent_trials=session.resources.most_trials,
        reuse_actors=True,
        trial_dirname_creator=lambda trial: trial.trial_id,
        **goal,
    )
    with (
        environment(**variables),
        _quiet() if run_config.verbose == 0 else nullcontext(),
        # Tune sets a variable for Lightning, for which each worker has to start Python twice.
        patch.dict(class_cache.DEFAULT_ENV_VARS, clear=not session.model),
        # It would import MLflow and three other trackers, to count the callbacks of each.
        patch.object(usage, "tag_callbacks"),
    ):
        return tune.Tuner(
            trainable, param_space=param_space, tune_config=tune_config, run_config=run_config
        ).fit()


def _scratch() -> str:
    """For Tune's own files, which a ResultGrid reads for as long as the program runs."""
    path = mkdtemp(prefix="raystab-tune-")
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return path


@contextmanager
def _quiet() -> Iterator[None]:
    logger = logging.getLogger("ray")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with environment(RAY_AIR_NEW_OUTPUT="0"):
            yield
    finally:
        logger.setLevel(level)
