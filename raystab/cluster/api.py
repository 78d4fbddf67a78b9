"""Running a study on Ray Tune."""

import logging
import pickle
from collections.abc import Iterator
from copy import copy, deepcopy
from itertools import zip_longest
from os import PathLike
from typing import Any, NamedTuple

import ray
from ray import tune

from raystab.assessment import assessable
from raystab.base.errors import InputError, RunError
from raystab.cluster.schedulers import PerDraw, configured
from raystab.cluster.searchers import WaveSearcher, pack_size, planned_rows, waves
from raystab.cluster.session import Session, cause
from raystab.cluster.trainable import FOLD, STUDY, Model, as_config, check_space
from raystab.cluster.tuner import Progress, Tuning, Watcher, fit
from raystab.estimates.folds import Held
from raystab.estimates.records import Performance
from raystab.learners.settings import Pack
from raystab.search.pool import Record
from raystab.search.sizing import draws_per_trial
from raystab.search.trials import bundled
from raystab.selection import Selection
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
    (selection,), results = search_together(session, scheduler, run_config, progress)
    repeatable = not (scheduler or session.study.config.search.needs_tune)
    return Run(assessable(selection, session.study) if repeatable else selection, results)


def search_together(
    host: Session,
    scheduler: Any = None,
    run_config: tune.RunConfig | None = None,
    progress: Progress | None = None,
) -> tuple[list[Selection], tune.ResultGrid | None]:
    """The same for the host's whole team. One Tuner runs their searches, and then their folds."""
    team, results = host.team, None
    held: dict[Any, Held] = {}
    scheduler = scheduler or configured(host.study.config.search)
    if scheduler and host.assessment:
        raise InputError("performance=true repeats the search, which a scheduler rules out.")
    folds = [
        {STUDY: session.number, FOLD: fold}
        for session in team
        for fold in range(session.assessment.folds.count if session.assessment else 0)
    ]
    for session in team:
        _plan(session, host)
    if folds or any(None in _records(session) for session in team):
        # Whatever may stop a trial must find one pack in it.
        single = bool(scheduler or (run_config and run_config.stop))
        each = zip_longest(*(_trials(session, host, single) for session in team), [folds])
        searcher = WaveSearcher([c for part in parts for c in part or []] for parts in each)
        tuning = Tuning(-1, searcher, scheduler and PerDraw(scheduler))
        results = fit(host, Watcher(host, progress), tuning, run_config)
        held = {k: pickle.loads(v) for k, v in ray.get(host.actor.all_folds.remote()).items()}
    why = cause(results.errors[0]) if results and results.errors else "the search was stopped"
    records = [_records(session) for session in team]
    if any(None in found for found in records):
        raise RunError(f"The pool is incomplete, so nothing is selected. Cause: {why}")
    return [
        session.conclude(filter(None, found), True, _performance(session, held, why))
        for session, found in zip(team, records, strict=True)
    ], results


def _plan(session: Session, host: Session) -> None:
    if (plan := session.folder.run).pack is None:
        plan.pack = pack_size(session.study, host.device_bytes(), host.resources.most_trials)
        plan.rows = planned_rows(session.study, plan.pack)
        session.folder.write_run(plan)


def _waves(session: Session) -> Iterator[list[Pack]]:
    return waves(session.study, session.folder.run.pack or 1, session.folder.journal.record)


def _records(session: Session) -> list[Record | None]:
    return [session.folder.journal.record(pack) for wave in _waves(session) for pack in wave]


def _trials(session: Session, host: Session, single: bool) -> Iterator[list[dict[str, Any]]]:
    """Wave after wave, the configurations of the unfinished ones."""
    study, own = session.study, {STUDY: session.number} if session.number else {}
    draws = 0 if single else draws_per_trial(study.config, study.cells, host.resources.most_trials)
    for wave in _waves(session):
        packs = [pack for pack in wave if session.folder.journal.record(pack) is None]
        yield [as_config(trial) | own for trial in bundled(packs, draws)]


def _performance(session: Session, held: dict[Any, Held], why: str) -> Performance | None:
    """A fold that fails does not cost the selection."""
    if not session.assessment:
        return None
    keys = [(session.number, fold) for fold in range(session.assessment.folds.count)]
    if all(key in held for key in keys):
        return session.assessment.folds.performance([held[key] for key in keys])
    logging.getLogger(__name__).warning(
        f"The predictor was not judged, since a fold did not end ({why}). The same command tries "
        "the folds again."
    )
    return None
