"""Running a study on Ray Tune."""

import atexit
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from copy import copy, deepcopy
from os import PathLike
from tempfile import mkdtemp
from typing import Any, NamedTuple

from ray import tune
from ray.tune.logger import CSVLoggerCallback, JsonLoggerCallback
from ray.tune.schedulers import ASHAScheduler

from raystab.base.errors import InputError, RunError
from raystab.cluster.environment import environment
from raystab.cluster.searchers import WaveSearcher, planned_settings, waves
from raystab.cluster.session import Session, cause
from raystab.cluster.trainable import Model, check_space
from raystab.learners import catalogue
from raystab.results.folder import RESULT_FILES, load
from raystab.search.pool import Record
from raystab.selection import Selection
from raystab.study import Study

Progress = Callable[[int, int], None]  # pool rows so far, and in all
RETRIES = 3


class Run(NamedTuple):
    selection: Selection
    results: tune.ResultGrid | None  # of the last draw trained; None if nothing was left to train


def run(
    study: Study,
    param_space: dict[str, Any] | None = None,
    *,
    num_samples: int = 1,
    search_alg: Any = None,
    scheduler: Any = None,
    run_config: tune.RunConfig | None = None,
    model: Model | None = None,
    out: str | PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Run:
    """Run the study's own search or, given `param_space`, `search_alg` or `model`, yours.

    Searchers and schedulers minimise `loss` over `epoch`; each draw gets a fresh copy of them.
    With `out`, the result is stored and logged to MLflow, and the same call resumes.
    """
    custom = not (param_space is None and search_alg is None and model is None)
    if custom and model is None:
        check_space(param_space or {}, study.config.search)
    with Session(study, out, model, custom) as session:
        if not custom:
            return own_search(session, scheduler, run_config, progress)
        grids = []
        for draw in range(study.draws):
            tuning = {
                "num_samples": num_samples,
                "search_alg": deepcopy(search_alg) if study.draws > 1 else search_alg,
            }
            grids.append(
                _fit(session, draw, Watcher(session), param_space, tuning, scheduler, run_config)
            )
        return Run(session.finish(*grids), grids[-1])


def own_search(
    session: Session,
    scheduler: Any = None,
    run_config: tune.RunConfig | None = None,
    progress: Progress | None = None,
) -> Run:
    """Train what the journal lacks, then select. A finished run is only read, and logged if due."""
    study, folder, results = session.study, session.folder, None
    lookup = folder.journal.record
    pack = folder.read_json("run.json").get("pack")
    pack = pack or folder.remember("pack", study.pack_size(session.resources.device_bytes()))
    families = planned_settings(study, pack)
    total = study.draws * sum(
        count * catalogue.epochs(f, study.config.search) for f, count in families
    )
    watcher = Watcher(session, progress, folder.remember("rows", total))
    records = []
    for draw in range(study.draws):

        def found(draw: int = draw) -> list[Record | None]:
            return [lookup(trial) for wave in waves(study, draw, pack, lookup) for trial in wave]

        if None in (drawn := found()):
            tuning = {
                "num_samples": -1,
                "search_alg": WaveSearcher(waves(study, draw, pack, lookup), lookup),
            }
            results = _fit(session, draw, watcher, None, tuning, scheduler, run_config)
            if None in (drawn := found()):
                why = cause(results.errors[0]) if results.errors else "the search was stopped"
                raise RunError(f"The pool is incomplete, so nothing is selected. Cause: {why}")
        records += [record for record in drawn if record]
    if all((folder.path / name).exists() for name in RESULT_FILES):
        with suppress(InputError):  # a damaged result is computed again
            return Run(session.logged(load(folder.path)), results)
    return Run(session.conclude(records, leave_ray=True), results)


class Watcher(tune.Callback):
    """Counts rows, seals each trial that ends, and stops the search when one fails for good."""

    def __init__(self, session: Session, progress: Progress | None = None, total: int = 0) -> None:
        self.session, self.progress, self.total = session, progress, total
        self.rows = {r.trial.name: r.losses.size for r in session.folder.journal.pool().records}
        self.failed = False

    def _count(self, name: str, rows: int) -> None:
        self.rows[name] = rows
        if self.progress:
            self.progress(sum(self.rows.values()), self.total)

    def on_trial_result(
        self, iteration: int, trials: list, trial: Any, result: dict, **info: Any
    ) -> None:
        ours = self.session.trial(trial.config, result["draw"])
        self._count(ours.name, result["epoch"] * len(ours.settings))

    def on_trial_complete(self, iteration: int, trials: list, trial: Any, **info: Any) -> None:
        if "attempt" in trial.last_result:
            ours = self.session.commit(trial.config, trial.last_result).trial
            length = catalogue.epochs(ours.settings[0].family, self.session.study.config.search)
            self._count(ours.name, length * len(ours.settings))

    def on_trial_error(self, iteration: int, trials: list, trial: Any, **info: Any) -> None:
        self.failed = True

    def __getstate__(self) -> dict[str, Any]:
        return {"failed": self.failed}  # Tune pickles its callbacks, and we never restore them


class _UntilFailure(tune.Stopper):
    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher

    def __call__(self, trial_id: str, result: dict) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.watcher.failed


def _fit(
    session: Session,
    draw: int,
    watcher: Watcher,
    param_space: dict[str, Any] | None,
    tuning: dict[str, Any],
    scheduler: Any,
    run_config: tune.RunConfig | None,
) -> tune.ResultGrid:
    config = session.study.config
    if scheduler is None and config.search.scheduler == "asha":
        epochs = catalogue.epochs(catalogue.grid(config.search)[0].family, config.search)
        scheduler = ASHAScheduler(
            "epoch", max_t=epochs + 1, grace_period=max(1, epochs // 5), reduction_factor=2
        )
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
    if run_config.name and session.study.draws > 1:
        run_config.name += f"-draw{draw}"
    # Tune refuses a goal that a scheduler or a searcher has been given already.
    told = any(getattr(part, "metric", None) for part in (scheduler, tuning["search_alg"]))
    goal: dict[str, Any] = {} if told else {"metric": "loss", "mode": "min"}
    scheduler = deepcopy(scheduler)
    if told and scheduler and not scheduler.metric:
        scheduler.set_search_properties("loss", "min")
    tune_config = tune.TuneConfig(
        scheduler=scheduler,
        max_concurrent_trials=session.resources.most_trials,
        reuse_actors=True,
        trial_dirname_creator=lambda trial: trial.trial_id,
        **goal,
        **tuning,
    )
    with environment(**variables), _quiet() if run_config.verbose == 0 else nullcontext():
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
