"""A search in progress: its folder, Ray, the pool actor and MLflow."""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import cached_property
from importlib import import_module
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from types import TracebackType
from typing import Any

import ray
from ray import tune

from raystab.assessment import Assessment
from raystab.base.background import background
from raystab.base.errors import InputError, RunError
from raystab.base.threads import threads
from raystab.cluster.actor import pooled, serving
from raystab.cluster.resources import Resources
from raystab.cluster.runtime import connected
from raystab.cluster.searchers import busy_workers
from raystab.cluster.trainable import STUDY, Loan, Model, Worker
from raystab.estimates.records import Performance
from raystab.learners.catalogue import families
from raystab.reporting.report import render
from raystab.reporting.tracking import Tracker
from raystab.results.folder import RESULT_FILES, Report, RunFolder
from raystab.results.unblinding import OTHER_KNOCKOFFS, check_fingerprints
from raystab.search.journal import Status
from raystab.search.pool import Pool, Record
from raystab.search.sizing import TRIAL_CELLS, trial_bytes
from raystab.search.source import Source
from raystab.selection import Selection, load
from raystab.study import Study

_STARTING_SECONDS = 3  # for which importing MLflow yields to the start of Ray and its workers
UNUSABLE_GPU = (
    "A trial has a GPU that torch cannot use, so the CPU trains in its place. Install a build of "
    "torch for that GPU and its driver, or set cluster.gpus_per_trial=0."
)


class Session:
    """A context in which `trainable` feeds the pool and `finish` selects from it.

    With `out`, the pool and the result go to that folder and the run is logged to MLflow.
    `custom` marks a search whose settings the configuration does not determine.
    The trials of a session with a `host` run in the host's Tuner, on the same workers.
    """

    def __init__(
        self,
        study: Study,
        out: str | PathLike[str] | None = None,
        model: Model | None = None,
        custom: bool = True,
        *,
        host: "Session | None" = None,
        amend: Callable[[Selection], bool] | None = None,
    ) -> None:
        """`amend` may add to the result before it is stored, and says if it did."""
        self.study = study.for_own_search() if custom else study
        self.out, self.model, self.custom = out, model, custom
        if study.config.performance is True and (custom or study.config.search.needs_tune):
            raise InputError(
                "performance=true repeats the search in each fold, which takes the configured "
                "grid, without a scheduler. Judge this search on another cohort instead."
            )
        self.team: list[Session] = host.team if host else []
        self.number, self.amend = len(self.team), amend
        self.team.append(self)
        self.tracker: Tracker | None = None
        self._workers: dict[int, Worker] = {}
        self._draft: Future[tuple[Selection, Report | None]] | None = None
        self._told = False  # of an unusable GPU
        self._exits, self._ray = ExitStack(), ExitStack()

    def __enter__(self) -> "Session":
        with ExitStack() as exits:
            path = self.out or exits.enter_context(TemporaryDirectory(prefix="raystab-"))
            self.folder = RunFolder(Path(path))
            search = getattr(self.model, "__name__", "a model") if self.model else self.custom
            exits.enter_context(self.folder.claim(self.study.identity() | {"the search": search}))
            if self.folder.finished and self.custom:
                raise InputError(f"{path} holds a finished search. Name a new folder.")
            self.folder.journal.mend()
            if not self.folder.finished:
                self.folder.write_config(self.study.config)
            if self.out and not self.number:  # the others log in turn, when they end
                self.tracker = Tracker(self.folder, self.study.config, _STARTING_SECONDS)
            self._exits = exits.pop_all()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        with self._exits, self._ray:
            if self.tracker:
                self.tracker.abandon(interrupted=isinstance(error, KeyboardInterrupt))
            if isinstance(error, InputError):
                self.folder.release_if_unused()

    @cached_property
    def resources(self) -> Resources:
        """The first use fits the sampler, and then starts Ray.

        Never both at once: Ray forks, and a fork deadlocks while OpenBLAS's threads are at work.
        """
        loans = [session._loan() for session in self.team]
        lean = not (self.custom or self.model)
        self._ray.enter_context(connected(self.study.config.cluster, lean))
        resources = self._request(self._can_use_gpu)
        self.actor = self._ray.enter_context(serving(self.folder.journal.folder, loans))
        return resources

    def prepare(self) -> None:
        """Import what the end needs, now that the trials run and the driver is idle."""
        if self.tracker:
            self.tracker.wake()
            background(lambda: import_module("raystab.reporting.plots"))

    def _loan(self) -> Loan:
        self._check_resumed(self.study.source)
        folder = self.folder.journal.folder.resolve() if self.number else None
        return Loan(self.study.source, folder, self.assessment)

    @cached_property
    def stored(self) -> Selection | None:
        """The folder's result, if it is whole. A damaged one is computed again."""
        if all((self.folder.path / name).exists() for name in RESULT_FILES):
            with suppress(InputError):
                return load(self.folder.path)
        return None

    @cached_property
    def assessment(self) -> Assessment | None:
        """The predictor's folds, if they are wanted and have not been run."""
        done = self.stored and self.stored.fitted().performance
        wanted = self.study.config.performance is True and not done
        return Assessment.of(self.study).on_one_core() if wanted else None

    @property
    def _can_use_gpu(self) -> bool:
        return bool(self.model) or any(f.gpu for f in families(self.study.config.search).values())

    def _request(self, gpu: bool) -> Resources:
        study, cells = self.study, 0
        for session in self.team:
            if found := session.assessment:
                cells += found.folds.count * int(found.config.knockoffs.draws) * session.study.cells
        busy = sum(busy_workers(session.study) for session in self.team) + cells // TRIAL_CELLS
        wanted = None if self.custom else busy
        return Resources.check(
            study.config.cluster,
            gpu,
            wanted,
            trial_bytes(study.config, study.cells, study.modelled.rows),
        )

    def _check_resumed(self, source: Source) -> None:
        """Before more is trained, see that this machine repeats the knockoffs in the pool."""
        pool = self.folder.journal.pool()
        check_fingerprints(pool, source.keys)
        for record in pool.records[-1:]:
            draw = record.pack.draw
            with threads(1):
                here = source.fingerprint(draw, source.task(draw))
            if not (record.fingerprint and record.fingerprint.matches(here)):
                raise InputError(OTHER_KNOCKOFFS)

    def device_bytes(self) -> float | None:
        """A trial's share of a GPU's memory, or None if it will use none."""
        memory = self.resources.device_bytes()
        if self.resources.gpus and not memory:
            self._tell_unusable()
            if self.study.config.cluster.gpus_per_trial == "auto":  # all cores, not one per GPU
                self.resources = self._request(gpu=False)
        return memory

    def _tell_unusable(self) -> None:
        if not self._told:
            logging.getLogger(__name__).warning(UNUSABLE_GPU)
        self._told = True

    def trainable(self, draw: int = 0, scheduled: bool = True) -> Callable[[dict[str, Any]], None]:
        """For a `tune.Tuner`. It reports `loss`, the least CV loss so far, and `epoch`.

        Give each draw a Tuner, a searcher and a scheduler of its own.
        """
        if draw not in range(self.study.draws):
            raise InputError(f"There is no draw {draw}: knockoffs.draws is {self.study.draws}.")
        resources, search = self.resources, self.study.config.search
        worker = Worker(self.actor, search, draw, self.model, resources.cpus, scheduled)
        self._workers[draw] = worker

        def raystab(config: dict[str, Any]) -> None:
            worker.run(config)

        return tune.with_resources(raystab, {"CPU": resources.cpus, "GPU": resources.gpus})

    def status(self) -> Status:
        """Rows so far and the best loss. Any thread may ask, at any time."""
        return self.folder.journal.status()

    def commit(self, config: dict[str, Any], metrics: dict[str, Any]) -> list[Record]:
        """The records of a trial that has ended. One that a scheduler stopped is sealed here."""
        packs = self._workers[metrics["draw"] if self.custom else 0].trial(config).packs
        own = self.team[config.get(STUDY, 0)]
        journal = own.folder.journal
        records = [
            journal.record(pack)
            or ray.get(
                self.actor.commit.remote(pack, metrics["attempt"], folder=journal.folder.resolve())
            )
            for pack in packs
        ]
        if self.resources.gpus and any(record.device == "cpu" for record in records):
            self._tell_unusable()
        if own.tracker:
            own.tracker.add(records)
        return records

    def finish(self, *results: tune.ResultGrid) -> Selection:
        """Select from the trials in these results, one grid per draw."""
        trials = [grid[i] for grid in results for i in range(len(grid))]
        if errors := [result.error for result in trials if result.error]:
            raise RunError(
                f"{len(errors)} of {len(trials)} trials failed. The first: {cause(errors[0])}"
            )
        if not trials or not all(
            result.metrics and result.metrics.get("done") for result in trials
        ):
            raise RunError("The search stopped before all its trials had ended.")
        return self.conclude(
            record for r in trials for record in self.commit(r.config or {}, r.metrics or {})
        )

    def draft(self) -> None:
        """Begin to conclude while the folds run. It reads the disk, since it may outlast Ray."""

        def work() -> tuple[Selection, Report | None]:
            selection = self.study.finish(self.folder.journal.pool())
            return selection, render(selection) if self.out else None

        self._draft = background(work)

    def conclude(
        self,
        records: Iterable[Record],
        leave_ray: bool = False,
        performance: Performance | None = None,
    ) -> Selection:
        """Select from a complete set of records, store the result and log it."""
        if self.out and not self.tracker:
            self.tracker = Tracker(self.folder, self.study.config)
        selection, draft = self._draft.result() if self._draft else (self.stored, None)
        selection = selection or self.study.finish(self._pool(records))
        if performance:
            selection.fitted().performance = performance
        amended = self.amend and self.amend(selection)
        if self.out and (amended or performance or not self.stored):
            report = background(lambda: render(selection, draft))
            if leave_ray:  # Ray takes as long to stop as the report takes to draw
                self._ray.close()
            self.folder.write_result(selection, report.result())
        if self.tracker:
            self.tracker.finish(selection)
        return selection

    def _pool(self, records: Iterable[Record]) -> Pool:
        unique, journal = list({r.pack.name: r for r in records}.values()), self.folder.journal
        if self._workers:
            return pooled(self.actor, journal, unique)
        return Pool(unique, journal.importances)


def cause(error: BaseException) -> str:
    """The innermost error, without Ray's traceback around it."""
    while isinstance(error, ray.exceptions.RayTaskError):
        error = error.cause
    return f"{type(error).__name__}: {error}"
