"""Running a study on Ray Tune."""

from contextlib import suppress
from copy import copy, deepcopy
from os import PathLike
from typing import Any, NamedTuple

from ray import tune

from raystab.base.errors import InputError, RunError
from raystab.cluster.schedulers import PerDraw, configured
from raystab.cluster.searchers import WaveSearcher, pack_size, planned_rows, waves
from raystab.cluster.session import Session, cause
from raystab.cluster.trainable import Model, check_space
from raystab.cluster.tuner import Progress, Tuning, Watcher, fit
from raystab.results.folder import RESULT_FILES
from raystab.search.pool import Record
from raystab.search.sizing import draws_per_trial
from raystab.selection import Selection, load
from raystab.study import Study


class Run(NamedTuple):
    selection: Selection
    results: tune.ResultGrid | None  # None if nothing was left to train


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
        grids, draws = [], session.study.draws
        for draw in range(draws):
            searcher = deepcopy(search_alg) if draws > 1 else search_alg
            tuning = Tuning(num_samples, searcher, scheduler or configured(study.config.search))
            named = copy(run_config)
            if named and named.name and draws > 1:
                named.name += f"-draw{draw}"
            grids.append(fit(session, Watcher(session), tuning, named, param_space, draw))
        return Run(session.finish(*grids), grids[-1])


def own_search(
    session: Session,
    scheduler: Any = None,
    run_config: tune.RunConfig | None = None,
    progress: Progress | None = None,
) -> Run:
    """Train what the journal lacks, then select. A finished run is only read, and logged if due."""
    study, folder, results = session.study, session.folder, None
    lookup, plan = folder.journal.record, folder.run
    if plan.pack is None:
        plan.pack = pack_size(study, session.device_bytes(), session.resources.most_trials)
        plan.rows = planned_rows(study, plan.pack)
        folder.write_run(plan)
    size = plan.pack

    def found() -> list[Record | None]:
        return [lookup(pack) for wave in waves(study, size, lookup) for pack in wave]

    if None in (records := found()):
        scheduler = scheduler or configured(study.config.search)
        each = draws_per_trial(study.config, study.cells, session.resources.most_trials)
        # Whatever may stop a trial must find one pack in it.
        each = 0 if scheduler or (run_config and run_config.stop) else each
        searcher = WaveSearcher(waves(study, size, lookup), lookup, each)
        tuning = Tuning(-1, searcher, scheduler and PerDraw(scheduler))
        results = fit(session, Watcher(session, progress, plan.rows or 0), tuning, run_config)
        if None in (records := found()):
            why = cause(results.errors[0]) if results.errors else "the search was stopped"
            raise RunError(f"The pool is incomplete, so nothing is selected. Cause: {why}")
    if all((folder.path / name).exists() for name in RESULT_FILES):
        with suppress(InputError):  # a damaged result is computed again
            return Run(session.logged(load(folder.path)), results)
    return Run(session.conclude(filter(None, records), leave_ray=True), results)
