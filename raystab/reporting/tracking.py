"""Logging to MLflow. The run folder is the record, so a failure here loses nothing.

Runs are found again by tags, and metrics carry fixed timestamps, so logging twice adds nothing.
"""

import hashlib
import logging
import math
import os
import queue
import re
import shlex
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from raystab.base.addresses import redact, redact_text
from raystab.base.background import background
from raystab.config import Config, Tracking
from raystab.results.folder import RESULT_FILES, RunFolder
from raystab.results.records import Curve, least_loss
from raystab.results.result import Result

Metrics = Mapping[str, float | list[float]]  # a list has a value for each draw
CURVE_POINTS = 100
_SQLITE = "sqlite:///"
_TRAINING_VIEW = {"mlflow.experimentKind": "custom_model_development"}  # the UI opens on runs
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

    def child(self, setting: Curve) -> None:
        name = f"{setting['family']}-{setting['draw']}-{setting['index']}"
        run, status = self.children.get(name, (None, None))
        if self.whole or status == "FINISHED":
            return
        tags = {"mlflow.parentRunId": self.id}
        run = run or self.client.create_run(self.experiment, tags=tags, run_name=name).info.run_id
        params = {"lambda": None, "depth": None, **setting["params"]}
        params |= {"family": setting["family"], "draw": setting["draw"]}
        curve = {
            e: v for e, v in enumerate(setting["losses"], 1) if v is not None and math.isfinite(v)
        }
        metrics = [("diverged", float(len(curve) < len(setting["losses"])), 0)]
        if curve:
            best, stride = min(curve, key=curve.__getitem__), -(-len(curve) // CURVE_POINTS)
            metrics += [("cv_loss", v, e) for e, v in curve.items() if e % stride == 0 or e == best]
            metrics += [("best_cv_loss", curve[best], 0), ("best_epoch", best, 0)]
        # Parameters cannot be filtered or plotted as numbers, and metrics can.
        if isinstance(params["lambda"], int | float) and params["lambda"] > 0:
            metrics.append(("log10_lambda", math.log10(params["lambda"]), 0))
        if isinstance(params["depth"], int):
            metrics.append(("depth", params["depth"], 0))
        self.batch(run, params, metrics)
        self.client.set_terminated(run)
        self.children[name] = run, "FINISHED"

    def finish(self, params: Mapping[str, Any], metrics: Metrics, files: Iterable[Path]) -> None:
        if not self.whole:
            self.batch(
                self.id,
                params,
                [
                    (k, v, step)
                    for k, values in metrics.items()
                    for step, v in enumerate(np.ravel(values))
                ],
            )
            for path in files:
                self.client.log_artifact(self.id, str(path))
            self.client.set_terminated(self.id)
            self.whole = True

    def abandon(self, status: str) -> None:
        if not self.whole:
            self.client.set_terminated(self.id, status)


def _name(key: str) -> str:
    clean = re.sub(r"[^A-Za-z0-9_. -]", "_", key)[:200]
    return clean if clean == key else f"{clean}_{hashlib.sha256(key.encode()).hexdigest()[:6]}"


class Tracker:
    """Feeds a `Log` from a thread, so that the search never waits for MLflow."""

    def __init__(self, folder: RunFolder, config: Config) -> None:
        self.folder, self.uri = folder, tracking_uri(config.tracking)
        self.failure: str | None = None
        for name, value in _ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        self._patience = 60 if self.uri.startswith(_SQLITE) else 20  # seconds without progress
        self._steps: queue.SimpleQueue[Callable[[Log], None] | None] = queue.SimpleQueue()
        self._progressed = time.monotonic()
        identifier = folder.identifier()
        self._thread = background(lambda: self._serve(config.tracking, identifier))

    @property
    def remedy(self) -> str:
        if not self.folder.finished:
            return "Repeat the command to log it."
        return f"Log it later with: raystab log {shlex.quote(str(self.folder.path))}"

    def _serve(self, tracking: Tracking, identifier: str) -> None:
        log = Log(tracking, identifier, self.folder.path.resolve().name)
        while step := self._steps.get():
            self._progressed = time.monotonic()
            step(log)

    def add(self, settings: Iterable[Curve]) -> None:
        """The first draw's settings become children. The parent has a curve over all draws."""
        for setting in settings:
            if setting["draw"] == 0:
                self._steps.put(partial(Log.child, setting=setting))

    def finish(self, selection: Result) -> None:
        """Log what is missing and wait. If MLflow fails, warn and set `failure`."""
        self.add(selection.settings)
        self.close(_params(selection), _metrics(selection), RESULT_FILES)

    def close(self, params: Mapping[str, Any], metrics: Metrics, files: Iterable[str]) -> None:
        self._steps.put(
            lambda log: log.finish(params, metrics, [self.folder.path / f for f in files])
        )
        self.failure = self._wait(self._patience)
        if self.failure:
            warnings.warn(
                f"The run is stored, but MLflow at {redact(self.uri)} did not take it "
                f"({self.failure}). {self.remedy}",
                TrackingWarning,
                stacklevel=2,
            )

    def abandon(self, interrupted: bool) -> None:
        self._steps.put(lambda log: log.abandon("KILLED" if interrupted else "FAILED"))
        self._wait(3)

    def _wait(self, patience: float) -> str | None:
        self._steps.put(None)
        self._progressed = time.monotonic()
        while time.monotonic() - self._progressed < patience:
            try:
                error = self._thread.exception(timeout=0.2)
            except TimeoutError:
                continue
            return None if error is None else redact_text(str(error), self.uri).split("\n")[0][:150]
        return f"no answer in {patience} s"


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
    return {
        "draw_best_cv_loss": best,
        "discoveries": int(selection.filtered().selected.sum()),
        "selected_features": len(selection.selected),
        **{f"discoveries_{rule}": count for rule, count in selection.discoveries.items()},
        "best_cv_loss": min(best),
        "pool_rows": sum(v is not None for s in selection.settings for v in s["losses"]),
        "diverged_settings": len(selection.diverged),
        "knockoff_flagged_share": selection.about["knockoffs"]["flagged"],
    }
