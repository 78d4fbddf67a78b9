"""Logging to MLflow. The run folder is the record, so a failure here loses nothing.

Runs are found again by tags, and metrics carry fixed timestamps, so logging twice adds nothing.
"""

import hashlib
import logging
import math
import os
import re
import shlex
import shutil
import sqlite3
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import wait
from contextlib import ExitStack, closing, nullcontext, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

import numpy as np
from filelock import FileLock

from raystab.base.addresses import redact, redact_text
from raystab.base.background import background
from raystab.base.environment import environment
from raystab.base.errors import InputError
from raystab.base.files import atomic
from raystab.config import Config, Search, Tracking
from raystab.learners.catalogue import AUTO, FAMILIES
from raystab.results.folder import RESULT_FILES, TABLE_FILES, RunFolder
from raystab.results.records import Curve, least_loss
from raystab.results.result import Result
from raystab.results.unblinding import curves
from raystab.search.pool import Record

Metrics = Mapping[str, float | list[float]]  # a list has a value for each draw
CURVE_POINTS = 100
_SQLITE = "sqlite:///"
_TRAINING_VIEW = {"mlflow.experimentKind": "custom_model_development"}
_LOCAL_UI = "http://127.0.0.1:5000"  # where `mlflow server` listens
_PAUSE, _LAST_PAUSE, _LAST_TRIES = 5.0, 0.5, 3  # after a failure: during the search, and at its end
_SLOWEST_UPLOAD = 50_000  # bytes a second
_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "8",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
}


def tracking_uri(tracking: Tracking, base: Path | None = None) -> str:
    """A relative SQLite path is taken from `base`, or else the working folder."""
    uri = tracking.uri or os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}mlflow.db"
    uri = _SQLITE + uri if "://" not in uri and uri.endswith(".db") else uri
    if uri.startswith(_SQLITE):
        return _SQLITE + str(((base or Path()) / uri.removeprefix(_SQLITE)).resolve())
    return uri


def _create(database: Path, artifacts: str) -> None:
    """Whole or not at all: MLflow cannot open a database whose making was cut short.

    It makes one by replaying all its migrations, so an empty one is kept beside our bytecode.
    """
    import mlflow
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    kept = Path(__file__).with_name("__pycache__") / f"mlflow-{mlflow.__version__}.db"
    with TemporaryDirectory(prefix=".", dir=database.parent) as folder:
        new = Path(folder) / database.name
        if os.access(kept, os.R_OK):
            shutil.copyfile(kept, new)
        else:
            SqlAlchemyStore(f"{_SQLITE}{new}", "mlflow-artifacts:/").engine.dispose()
            with suppress(OSError):  # the package may be read-only
                kept.parent.mkdir(exist_ok=True)
                with atomic(kept) as file:
                    file.write(new.read_bytes())
        with closing(sqlite3.connect(new)) as link, link:  # it holds MLflow's `Default` alone
            link.execute("UPDATE experiments SET artifact_location = ?", [f"{artifacts}/0"])
        new.replace(database)


class Log:
    """A parent run and its children. Every call blocks, and raises if MLflow fails."""

    def __init__(self, tracking: Tracking, identifier: str, name: str) -> None:
        from mlflow import MlflowClient

        logging.getLogger("alembic").setLevel(logging.ERROR)
        uri, artifacts, lock = tracking_uri(tracking), None, nullcontext()
        if uri.startswith(_SQLITE):
            database = Path(uri.removeprefix(_SQLITE))
            database.parent.mkdir(parents=True, exist_ok=True)
            # Two processes that create the database at once would both crash.
            artifacts, lock = (database.parent / "mlruns").as_uri(), FileLock(f"{database}.lock")  # type: ignore[assignment]
        with lock:
            if artifacts and not database.exists():
                _create(database, artifacts)
            self.client = MlflowClient(uri)
            self.experiment = self._experiment(tracking.experiment, artifacts)
        found = self._search("raystab.id", identifier)
        run = (
            found[0]
            if found
            else self.client.create_run(
                self.experiment, tags={"raystab.id": identifier}, run_name=name
            )
        )
        self.id, self.started, self.whole = (
            run.info.run_id,
            run.info.start_time,
            run.info.status == "FINISHED",
        )
        children = self._search("mlflow.parentRunId", self.id) if found and not self.whole else []
        self.children = {
            child.info.run_name: (child.info.run_id, child.info.status) for child in children
        }
        if found and not self.whole:
            self.client.update_run(self.id, status="RUNNING")

    def _experiment(self, name: str, artifacts: str | None) -> str:
        from mlflow.exceptions import MlflowException

        if found := self.client.get_experiment_by_name(name):
            return found.experiment_id
        try:
            return self.client.create_experiment(name, artifacts, _TRAINING_VIEW)
        except MlflowException:
            if found := self.client.get_experiment_by_name(name):  # another run was quicker
                return found.experiment_id
            raise

    def _search(self, tag: str, value: str) -> list[Any]:
        return self.client.search_runs(
            [self.experiment], f"tags.`{tag}` = '{value}'", max_results=50_000
        )

    def batch(
        self, run: str, params: Mapping[str, Any], metrics: Iterable[tuple[str, float, int]] = ()
    ) -> None:
        from mlflow.entities import Metric, Param

        self.client.log_batch(
            run,
            [Metric(_name(key), float(value), self.started, step) for key, value, step in metrics],
            [Param(_name(key), str(value)[:6000]) for key, value in params.items()],
        )

    def child(self, setting: Curve, seconds: float) -> None:
        """It starts with its parent, and lasts as long as its pack trained."""
        name = f"{setting['family']}-{setting['draw']}-{setting['index']}"
        run, status = self.children.get(name, (None, None))
        if self.whole or status == "FINISHED":
            return
        # The compare page would make up a number for a parameter that only the other family has.
        beside = AUTO if setting["family"] in AUTO else ()
        params: dict[str, Any] = {k: None for n in beside for k in FAMILIES[n].defaults(Search())}
        params |= {"family": setting["family"], **setting["params"]}
        curve = {
            e: v for e, v in enumerate(setting["losses"], 1) if v is not None and math.isfinite(v)
        }
        tags = {
            "mlflow.parentRunId": self.id,
            "diverged": str(len(curve) < len(setting["losses"])),
            "device": setting.get("device", "cpu"),
        }
        run = run or self.client.create_run(self.experiment, self.started, tags, name).info.run_id
        metrics: list[tuple[str, float, int]] = []  # the compare page plots the first
        if curve:
            best, stride = min(curve, key=curve.__getitem__), -(-len(curve) // CURVE_POINTS)
            metrics += [("best_cv_loss", curve[best], 0), ("best_epoch", best, 0)]
            metrics += [("cv_loss", v, e) for e, v in curve.items() if e % stride == 0 or e == best]
        # Parameters cannot be filtered or plotted as numbers, and metrics can.
        if isinstance(params.get("lambda"), int | float) and params["lambda"] > 0:
            metrics.append(("log10_lambda", math.log10(params["lambda"]), 0))
        if isinstance(params.get("depth"), int):
            metrics.append(("depth", params["depth"], 0))
        self.batch(run, params, metrics)
        self.client.set_terminated(run, end_time=self.started + round(1000 * seconds))
        self.children[name] = run, "FINISHED"

    def summary(self, params: Mapping[str, Any], metrics: Metrics) -> None:
        if not self.whole:
            points = [
                (k, v, i) for k, each in metrics.items() for i, v in enumerate(np.ravel(each))
            ]
            self.batch(self.id, params, points)

    def file(self, path: Path) -> None:
        if not self.whole:
            self.client.log_artifact(self.id, str(path))

    def end(self, status: str) -> None:
        if not self.whole:
            self.client.set_terminated(self.id, status)


def _name(key: str) -> str:
    clean = re.sub(r"[^A-Za-z0-9_. -]", "_", key)[:200]
    return clean if clean == key else f"{clean}_{hashlib.sha256(key.encode()).hexdigest()[:6]}"


class Tracker:
    """Feeds a `Log` from a thread, so that the search never waits for MLflow.

    A step that fails is tried again, so an outage that ends before the search costs nothing.
    """

    def __init__(self, folder: RunFolder, config: Config, delay: float = 0) -> None:
        """It begins after `delay` seconds, or once it is woken or closed."""
        self.folder, self.uri = folder, tracking_uri(config.tracking)
        self.failure: str | None = None
        self._open = partial(Log, config.tracking, folder.identifier(), folder.path.resolve().name)
        self._patience = 60 if self.uri.startswith(_SQLITE) else 20  # seconds for a step
        self._steps: deque[tuple[Callable[[Log], None], float]] = deque()  # with seconds to add
        self._closed, self._given_up, self._progressed = Event(), False, time.monotonic()
        self._experiment, self._woken = "", Event()
        settings = ExitStack()  # they last as long as the thread, and the caller's own win
        unset = {name: value for name, value in _ENVIRONMENT.items() if name not in os.environ}
        settings.enter_context(environment(**unset))
        self._thread = background(lambda: self._serve(settings, delay))

    @property
    def remedy(self) -> str:
        if not self.folder.finished:
            return "Repeat the command to log it."
        return f"Log it later with: raystab log {shlex.quote(str(self.folder.path))}"

    @property
    def page(self) -> str:
        """The experiment's runs. Without the query, a fresh browser is shown a page of traces."""
        server = redact(self.uri).partition("?")[0] if self.uri.startswith("http") else _LOCAL_UI
        runs = f"#/experiments/{self._experiment}/runs?workflowType=machine_learning"
        return f"{server.rstrip('/')}/{runs}"

    def wake(self) -> None:
        self._woken.set()

    def _serve(self, settings: ExitStack, delay: float) -> None:
        log, tries = None, 0
        self._woken.wait(delay)
        with settings:
            while not self._given_up and (not self._closed.is_set() or self._steps):
                closed = self._closed.is_set()
                try:
                    log = log or self._open()
                    self._experiment = log.experiment
                    if not self._steps:
                        self._closed.wait(0.1)
                        continue
                    self._steps[0][0](log)
                    self._steps.popleft()
                    tries, self._progressed = 0, time.monotonic()
                except Exception:
                    log, tries = None, tries + closed  # a new Log finds what did arrive
                    if tries == _LAST_TRIES:
                        raise
                    self._closed.wait(_PAUSE)
                    time.sleep(_LAST_PAUSE)

    def add(self, records: Iterable[Record]) -> None:
        """The first draw's settings become children. The parent has a curve over all draws."""
        for record in records:
            for setting in curves(record) if record.pack.draw == 0 else ():
                self._steps.append((partial(Log.child, setting=setting, seconds=record.seconds), 0))

    def finish(self, selection: Result) -> None:
        """Log what is missing and wait. If MLflow fails, warn and set `failure`."""
        seconds = {}
        with suppress(InputError):  # a result needs no pool, sound or at all
            records = self.folder.journal.pool().draws.get(0, [])
            seconds = {s.index: record.seconds for record in records for s in record.pack.settings}
        for setting in (s for s in selection.settings if s["draw"] == 0):
            step = partial(Log.child, setting=setting, seconds=seconds.get(setting["index"], 0))
            self._steps.append((step, 0))
        self.close(_params(selection), _metrics(selection), (*RESULT_FILES, *TABLE_FILES))

    def close(self, params: Mapping[str, Any], metrics: Metrics, files: Iterable[str]) -> None:
        self._steps.append((partial(Log.summary, params=params, metrics=metrics), 0))
        for path in (self.folder.path / name for name in files):
            if path.exists():
                upload = path.stat().st_size / _SLOWEST_UPLOAD
                self._steps.append((partial(Log.file, path=path), upload))
        self.failure = self._end("FINISHED", self._patience)
        if self.failure:
            warnings.warn(
                f"The run is stored, but MLflow at {redact(self.uri)} did not take it "
                f"({self.failure}). {self.remedy}",
                TrackingWarning,
                stacklevel=2,
            )

    def abandon(self, interrupted: bool) -> None:
        """Unless it has been closed."""
        if not self._closed.is_set():
            self._end("KILLED" if interrupted else "FAILED", 3)

    def _end(self, status: str, patience: float) -> str | None:
        self._steps.append((partial(Log.end, status=status), 0))
        self._progressed = time.monotonic()
        self._closed.set()
        self.wake()
        while not wait([self._thread], 0.2).done:
            with suppress(IndexError):  # the last step has just ended
                if time.monotonic() - self._progressed > (limit := patience + self._steps[0][1]):
                    self._given_up = True
                    return f"no answer in {limit:.0f} s"
        error = self._thread.exception()
        return None if error is None else redact_text(str(error), self.uri).split("\n")[0][:150]


class TrackingWarning(UserWarning):
    """The result is on disk and not in MLflow."""


def _params(selection: Result) -> dict[str, Any]:
    about = selection.about
    params = {
        k: v
        for k, v in selection.config.redacted().flat().items()
        if not k.startswith(("cluster.", "tracking."))
    }
    params |= {f"version.{name}": version for name, version in about["versions"].items()}
    return params | {
        "data_hash": about["data_hash"],
        "rows": about["rows"],
        "features": len(selection.features),
        "outcome": about["outcome"]["kind"],
        "guarantee": "finite-sample" if selection.exact else "measured",
        "knockoff_model": about["knockoffs"]["model"],
    }


def _metrics(selection: Result) -> Metrics:
    best = [math.inf] * selection.draws
    for setting in selection.settings:
        best[setting["draw"]] = min(best[setting["draw"]], least_loss(setting))
    found = selection.estimated
    judged = {
        "performance": found and found.performance,
        "validation": found and found.validated and found.validated["performance"],
    }
    return {
        **{name: part["scores"][0]["value"] for name, part in judged.items() if part},
        "draw_best_cv_loss": best,
        "discoveries": int(selection.filtered().selected.sum()),
        "selected_features": len(selection.selected),
        **{f"discoveries_{rule}": count for rule, count in selection.discoveries.items()},
        "best_cv_loss": min(best),
        "pool_rows": sum(v is not None for s in selection.settings for v in s["losses"]),
        "diverged_settings": len(selection.diverged),
        "knockoff_flagged_share": selection.about["knockoffs"]["flagged"],
    }
