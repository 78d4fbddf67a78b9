import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest
from helpers import (
    command,
    exits,
    logged_runs,
    process,
    shared,
    table,
    wait_until,
    write_table,
)

import raystab
from raystab.reporting.report import render

NAMES = {"a": "=1+1", "b": "<b>x</b> [red]\x1b[2J", "c": "IL-6 (pg/mL) $a_$"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("absent.csv --target y", "no file absent.csv"),
        ("t.csv", "--target"),
        ("t.csv --target yy", "Did you mean 'y'"),
        ("t.csv --target y --covariates a,agee", "'agee'"),
        ("t.csv --target y --ignore y", "second role"),
        ("t.csv --target y --fdr 10", "fdr cannot be 10"),
        ("t.csv --target y --set fdr=0.2 search.lamdas=3", "search.lambdas"),
        ("t.csv --target y --set search.depths=[4]", "search.depths cannot be 4"),
        ("t.csv --target y --config absent.yaml", "absent.yaml"),
        ("t.csv --target y --set cluster.address=http://127.0.0.1:8265", "ray job submit"),
    ],
)
def test_bad_input_exits_with_2_before_ray_starts(capsys, monkeypatch, database, words, message):
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was started"))
    write_table("t.csv")
    code, text = exits(capsys, "run", *words.split(), "--out", "run")
    assert code == 2
    assert message in text
    assert not list(Path().glob("run/[!.]*"))


def test_help_imports_nothing_heavy():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "raystab", "run", "--help"],
        capture_output=True,
        text=True,
    )
    assert "Examples" in imports.stdout
    assert not any(f" {name}\n" in imports.stderr for name in ("numpy", "torch", "ray", "pandas"))


@pytest.mark.system
def test_the_main_job(capsys, tmp_path):
    x, y = table()
    x = x.rename(columns=NAMES)
    x.assign(y=y).to_csv("t.csv", index=False)
    words = ["run", "t.csv", "--target", "y", "--out", "run"]
    done = command(*words)
    assert (done.returncode, done.stderr) == (0, "")
    assert "<b>x</b> [red]\\x1b[2J" in done.stdout
    assert all(words in done.stdout for words in ("continuous (12)", "100 draws", "not proved"))

    stored, here = raystab.load("run"), raystab.select(x, y)
    assert (stored.scores == here.scores).all()
    assert stored.performance.equals(here.performance) and "How well it predicts" in done.stdout
    drawn = {path.stem: path.read_text("utf-8") for path in Path("run/figures").iterdir()}
    assert "calibration" in drawn and drawn == render(stored).figures  # as without a draft
    assert set(stored.selected) == set(NAMES.values())
    assert "'=1+1" in pd.read_csv("run/selection.csv")["feature"].tolist()
    files = {path: path.stat().st_mtime_ns for path in Path("run").rglob("[!.]*.*")}
    assert {path.suffix for path in files} == {".csv", ".html", ".yaml", ".json", ".npz", ".svg"}

    assert exits(capsys, *words)[0] == 0
    assert exits(capsys, *words, "--seed", 1)[0] == 2
    assert "knockoffs.combine" in exits(capsys, *words, "--exact")[1]
    assert files == {path: path.stat().st_mtime_ns for path in files}

    (parent,), children = logged_runs(f"sqlite:///{tmp_path}/mlflow.db")
    assert (parent.info.status, len(children)) == ("FINISHED", 2)
    assert parent.data.params["data_hash"] == stored.about["data_hash"]
    assert parent.data.params["version.ray"]
    assert parent.data.metrics["performance"] == stored.performance["value"].iloc[0]
    assert parent.data.metrics["discoveries_top_m"] == 3
    assert all("cv_loss" in child.data.metrics for child in children)
    assert len(list(Path("mlruns").rglob("report.html"))) == 1

    new, new_y = table(seed=2)
    new.rename(columns=NAMES).to_csv("new.csv", index=False)
    assert (
        "no column 'y' (the outcome, in new.csv)"
        in exits(capsys, *words, "--validate", "new.csv")[1]
    )
    new.assign(y=new_y).to_csv("new.csv", index=False)
    assert "The run is stored, but" in exits(capsys, *words, "--validate", "new.csv")[1]
    new.rename(columns=NAMES).assign(y=new_y).to_csv("new.csv", index=False)
    assert "3 of 3 replicate" in exits(capsys, *words, "--validate", "new.csv")[1]
    assert raystab.load("run").validation.replication["replicated"].all()

    assert "Exploratory" not in exits(capsys, "show", "run")[1]
    assert "Exploratory" in exits(capsys, "show", "run", "--fdr", 0.3, "--ensemble", "best")[1]


@pytest.mark.system
def test_embedded_ray_is_private(tmp_path, database):
    """The guards against calling out are checked while they are in place, never by lifting them."""
    write_table("t.csv")
    home = tmp_path / "home"
    home.mkdir()
    env = {"HOME": home, "XDG_CONFIG_HOME": tmp_path / "xdg", "XDG_CACHE_HOME": tmp_path / "xdg"}
    program = """
import os, sys, ray
from raystab.cluster.runtime import connected
from raystab.config import Cluster

init = ray.init
def guarded(*arguments, **options):
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
    assert os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
    assert len(os.environ["RAY_AUTH_TOKEN"]) == 64
    init(*arguments, **options)
ray.init = guarded
with connected(Cluster()):
    assert not ray.get_runtime_context().runtime_env  # nothing is uploaded
    print(ray.get(ray.remote(lambda: os.environ["HOME"]).remote()), flush=True)
    sys.stdin.readline()
"""
    env |= dict.fromkeys(
        ["RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "RAY_AUTH_TOKEN"]
    )
    Path("program.py").write_text(program)
    Path("run").write_text('"$@"; exit')  # Ray knows `uv run` by a parent's command line
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with process("uv", "run", "python", "program.py", executable="sh", env=env, **pipes) as driver:
        assert driver.stdout.readline().strip() == str(home)
        family = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]
        sockets = [c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"]
        lines = " ".join(word for p in family for word in p.cmdline())
        driver.communicate("\n")
    assert "raylet" in lines
    assert "dashboard.py" not in lines  # the process that would ask cloud metadata services
    assert "DashboardAgent" not in lines
    assert sockets
    assert set(sockets) <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert not list(home.iterdir())
    wait_until(lambda: not any(p.is_running() and p.status() != "zombie" for p in family), 30)


def test_check_reports_the_model_the_groups_and_planted_signals(capsys):
    x, y = table(150)
    x.assign(twin=x["a"], y=y).to_csv("t.csv", index=False)
    code, text = exits(capsys, "check", "t.csv", "--target", "y", "--replicates", 4)
    assert code == 0
    assert all(words in text for words in ("gaussian", "tested together: a, twin", "FDR", "power"))


def test_check_reads_the_outcome_file_with_its_own_decimal_mark(capsys):
    x, _ = table(150)
    x.to_csv("t.csv", index_label="id")
    doses = pd.DataFrame(
        {"dose": ["1,5", "missing", *(f"{i},25" if i % 5 == 0 else i for i in range(148))]}
    )
    doses.to_csv("y.csv", sep=";", index_label="id")
    words = "check t.csv --outcome-file y.csv --id id --target dose --replicates 0"
    assert exits(capsys, *words.split())[0] == 0


def test_check_fails_for_knockoffs_that_miss_the_support(capsys):
    path = shared("hiv_pi/PI_mutations.csv.gz")
    code, text = exits(
        capsys, "check", path, "--set", "knockoffs.model=gaussian", "--replicates", 0
    )
    assert code == 1
    assert "FAILED" in text


def test_instability(capsys):
    write_table("t.csv")
    code, text = exits(
        capsys,
        "instability",
        "t.csv",
        "--target",
        "y",
        "--set",
        "search.epochs=30",
        "--seeds",
        2,
        "--out",
        "i",
    )
    assert (code, "average" in text) == (0, True)
    strength = pd.read_csv("i/features.csv").groupby("feature")["strength"].mean()
    assert set(strength.nlargest(3).index) == {"a", "b", "c"}


def test_a_search_that_will_not_fit_is_refused_with_what_would(capsys, monkeypatch):
    monkeypatch.setattr("raystab.search.forecast.free_memory", lambda: 5_000_000)
    write_table("t.csv")
    code, text = exits(capsys, "run", "t.csv", "--target", "y", "--out", "run")
    assert code == 2 and "of the 200 rows would fit" in text
    assert not Path("run").exists()


def test_an_event_goes_with_one_target(capsys):
    words = "run t.csv --target a --target y --event e --out run"
    assert "one --target" in exits(capsys, *words.split())[1]
