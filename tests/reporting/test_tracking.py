import os
import shutil
import time
from pathlib import Path

import pytest
from helpers import LASSO, command, free_port, logged_runs, table
from mlflow import MlflowClient

import raystab
from raystab.config import Tracking
from raystab.reporting.tracking import Log, Tracker
from raystab.results.folder import RunFolder


def test_logging_outlasts_an_outage_and_leaves_the_environment_as_it_was(database, monkeypatch):
    result = raystab.select(*table(), config=LASSO)
    result.save("run")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "99")
    before = dict(os.environ)
    Path("share").write_text("not mounted")
    tracker = Tracker(
        RunFolder(Path("run")), result.config.updated({"tracking.uri": "share/mlflow.db"})
    )
    time.sleep(0.3)
    assert os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"] == "99"
    Path("share").unlink()
    Path("share").mkdir()
    shutil.copy("mlflow.db", "share")
    tracker.finish(result)
    (parent,), children = logged_runs(tracker.uri)
    assert (tracker.failure, parent.info.status, len(children)) == (None, "FINISHED", 5)
    assert dict(os.environ) == before


def test_each_new_database_is_empty_and_keeps_its_artifacts_beside_it(tmp_path):
    for folder in (tmp_path / "first", tmp_path / "second"):
        client = Log(Tracking(uri=f"{folder}/mlflow.db"), folder.name, "run").client
        experiments = client.search_experiments()
        assert len(client.search_runs([e.experiment_id for e in experiments])) == 1
        assert [e.artifact_location.startswith(folder.as_uri()) for e in experiments] == [True] * 2


@pytest.mark.system
def test_a_dead_server_loses_nothing_and_logging_later_adds_no_duplicates(database):
    result = raystab.select(*table(), config=LASSO)
    result.save("run")
    dead = command("log", "run", "--uri", f"http://me:hunter2@127.0.0.1:{free_port()}")
    assert (
        dead.returncode,
        "Nothing is lost" in dead.stdout,
        "hunter2" in dead.stdout + dead.stderr,
    ) == (1, True, False)
    assert [command("log", "run", "--uri", database).returncode for _ in range(2)] == [0, 0]
    parents, children = logged_runs(database)
    assert (len(parents), len(children)) == (1, 5)
    assert len({frozenset(child.data.params) for child in children}) == 1
    child = min(children, key=lambda run: run.data.metrics["log10_lambda"])
    history = MlflowClient(database).get_metric_history(child.info.run_id, "cv_loss")
    assert [point.value for point in history] == result.settings[0]["losses"]
