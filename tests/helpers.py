"""Small data sets and ways to start the product, shared by the tests."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import raystab
from raystab.commands.app import main
from raystab.learners.task import Task
from raystab.search.pool import Block, Fingerprint
from raystab.table.dataset import assemble
from raystab.table.rows import Rows
from raystab.table.whitening import Whitening

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
KINDS = ("continuous", "binary", "multiclass", "survival")
LASSO = {"search": {"learner": "lasso", "lambdas": 5}}
SMALL_NETS = {
    "learner": "deeplink",
    "lambdas": 4,
    "depths": [1],
    "epochs": 20,
    "pack": 2,
    "learning_rate": 0.01,
}


def shared(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"../shared/data/{name} is absent")
    return path


def unavailable(reason):
    """CI provides all that the tests need, so there a skip would hide a fault."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def table(n=200, p=12, seed=1):
    """y rises with a and c and falls with b. The other columns are noise."""
    rng = np.random.default_rng(seed)
    names = ["a", "b", "c", *(f"noise{j}" for j in range(p - 3))]
    x = pd.DataFrame(rng.standard_normal((n, p)).round(4), columns=names)
    return x, (x["a"] - x["b"] + x["c"] + 0.5 * rng.standard_normal(n)).round(4).rename("y")


def visits(subjects=60, p=12, seed=1):
    """Two to six rows for each subject, who has a level in every column and in y."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(subjects), rng.integers(2, 7, subjects))
    x, _ = table(len(who), p, seed)
    x += 1.3 * rng.standard_normal((subjects, p))[who]
    own = rng.standard_normal(subjects)[who]
    return (
        x,
        (x["a"] - x["b"] + x["c"] + own + 0.5 * rng.standard_normal(len(who))).rename("y"),
        who,
    )


def series(n=300, p=12, seed=1):
    """Every column and the noise linger in time."""
    x, _ = table(n, p + 1, seed)
    x = x.ewm(alpha=0.15, adjust=False).mean()
    noise = x.pop(x.columns[-1])
    return x, (x["a"] - x["b"] + x["c"] + noise).rename("y")


def outcome_of(kind, y):
    if kind == "binary":
        return y > 0
    if kind == "multiclass":
        return pd.qcut(y, 3, labels=["low", "middle", "high"]).astype(str)
    if kind == "survival":
        limit = np.exp(np.random.default_rng(2).normal(1.5, 1, len(y)))
        return pd.DataFrame({"time": np.minimum(np.exp(-y), limit), "event": np.exp(-y) < limit})
    return y


def task(kind="continuous", n=90, p=7, slots=3, covariates=0):
    x, y = table(n, p)
    target = assemble(x, outcome_of(kind, y), raystab.Config()).outcome.target(y.to_numpy())
    rng = np.random.default_rng(3)
    columns = np.concatenate([x.to_numpy().T[None], rng.standard_normal((slots - 1, p, n))])
    given = rng.standard_normal((covariates, n)).astype(np.float32)
    folds = Rows(n).folds(3, target.strata, rng)
    return Task(
        np.ascontiguousarray(columns, np.float32),
        np.arange(p),
        np.arange(p),
        given,
        target,
        folds,
        7,
        np.arange(n),
        Whitening(),
    )


def block(seed, first=0, epochs=5, p=4):
    rng = np.random.default_rng(seed)
    losses, importances = 1 + rng.random((2, epochs)), rng.random((2, epochs, 2, p), np.float32)
    return Block(first, losses, importances, Fingerprint("key", (0.0, 0.0)))


def write_table(path, **shape):
    x, y = table(**shape)
    x.assign(y=y).to_csv(path, index=False)
    return path


def sets(section, values):
    return [word for key, value in values.items() for word in ("--set", f"{section}.{key}={value}")]


def command(*words, cwd=None, env=None, program="raystab"):
    return subprocess.run(
        [BIN / program, *map(str, words)],
        cwd=cwd,
        env=environment(env),
        capture_output=True,
        text=True,
        timeout=300,
    )


def exits(capsys, *words):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, words)))
    printed = capsys.readouterr()
    return stop.value.code, printed.out + printed.err


def environment(changes=None):
    merged = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | (changes or {})
    return {key: str(value) for key, value in merged.items() if value is not None}


@contextlib.contextmanager
def process(*words, env=None, **options):
    """A process of our own, ended with all its children."""
    started = subprocess.Popen(
        list(map(str, words)), env=environment(env), start_new_session=True, text=True, **options
    )
    try:
        yield started
    finally:
        for stop in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(started.pid, stop)
                started.wait(10)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def logged_runs(uri, experiment="raystab"):
    """The parent runs and the child runs."""
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    children = [run for run in runs if "mlflow.parentRunId" in run.data.tags]
    return [run for run in runs if "mlflow.parentRunId" not in run.data.tags], children
