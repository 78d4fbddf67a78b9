"""Submitted jobs and a driver's faults, against the very commands that deploy/compose.yaml runs."""

import glob
import json
import os
import re
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from string import Template

import pytest
import yaml
from helpers import (
    BIN,
    ROOT,
    SMALL_NETS,
    command,
    exits,
    listening,
    logged_runs,
    process,
    sets,
    table,
    unavailable,
    wait_until,
    write_table,
)

import raystab

pytestmark = pytest.mark.system
MANY = {"knockoffs": {"draws": 300}}
MLFLOW = "http://127.0.0.1:5000"
SERVICES = yaml.safe_load((ROOT / "deploy" / "compose.yaml").read_text())["services"]


@pytest.fixture(scope="module")
def deployed():
    """PostgreSQL, MLflow and two Ray nodes as local processes. Gives a client's environment."""
    postgres = sorted(glob.glob("/usr/lib/postgresql/*/bin"))
    if not postgres:
        unavailable("PostgreSQL is not installed")
    if any(map(listening, (5000, 5432, 6379, 8265))):
        unavailable("the deployment's ports are in use")
    secret = {name: secrets.token_hex(16) for name in ("POSTGRES_PASSWORD", "RAY_AUTH_TOKEN")}
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        root.chmod(0o777)

        def local(text):
            """One machine: every host is loopback, and volumes are folders."""
            text = Template(str(text).split(":?")[0] + "}" * (":?" in str(text))).substitute(secret)
            for old, new in [
                ("head:", "127.0.0.1:"),
                ("@postgres", "@127.0.0.1"),
                ("//mlflow:", "//127.0.0.1:"),
                ("0.0.0.0", "127.0.0.1"),
                ("=/", f"={root}/"),
            ]:
                text = text.replace(old, new)
            return f"{root}{text}" if text.startswith("/") else text

        def start(name, *extra, **more):
            env = {key: local(value) for key, value in SERVICES[name]["environment"].items()}
            log = stack.enter_context((root / f"{name}.log").open("w"))
            stack.enter_context(
                process(
                    *map(local, SERVICES[name]["command"]),
                    *extra,
                    env=env | more,
                    cwd=root,
                    stdout=log,
                    stderr=log,
                )
            )
            return env

        owner = {"user": "postgres"} if os.geteuid() == 0 else {}
        (root / "password").write_text(secret["POSTGRES_PASSWORD"])
        initdb = [
            f"{postgres[-1]}/initdb",
            "-D",
            root / "pg",
            "-U",
            "postgres",
            "-A",
            "scram-sha-256",
            "--pwfile",
            root / "password",
            "-N",
        ]
        subprocess.run(initdb, check=True, capture_output=True, cwd=root, **owner)
        stack.enter_context(
            process(
                f"{postgres[-1]}/postgres",
                "-D",
                root / "pg",
                "-k",
                root,
                cwd=root,
                stderr=subprocess.DEVNULL,
                **owner,
            )
        )
        wait_until(lambda: listening(5432))
        start("mlflow")
        env = start("head")
        wait_until(lambda: listening(8265))
        own = f"--temp-dir={root}/w"  # nodes that shared one would unpack uploads over each other
        start("worker", own, "--node-ip-address=127.0.0.1", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="1")
        wait_until(lambda: "Ray runtime started" in (root / "worker.log").read_text(), 60)
        wait_until(lambda: listening(5000))
        yield env | {"RAY_ADDRESS": "127.0.0.1:6379"}


def submit(env, *words, upload=True):
    folder = Path("upload")
    if not folder.exists():
        shutil.copytree(ROOT / "jobs", folder / "jobs")
        if upload:
            shutil.copytree(ROOT / "raystab", folder / "raystab")
    job = [
        "job",
        "submit",
        "--address",
        "http://127.0.0.1:8265",
        "--working-dir",
        folder,
        "--",
        "python",
    ]
    return command(*job, *words, env=env | {"RAY_ADDRESS": None}, program="ray")


def test_a_job_gives_the_same_selection_and_its_results_outlive_it(deployed):
    from raystab.table.inputs import read_inputs

    done = submit(
        deployed, "jobs/run.py", "--config", "demo", "--out", "demo", "--set", "performance=false"
    )
    assert done.returncode == 0, done.stdout
    out = Path(deployed["RAYSTAB_HOME"], "demo")
    assert str(out) in done.stdout
    stored = raystab.load(out)
    assert stored.selected == raystab.select(*read_inputs(stored.config.data)).selected != []
    assert "demo" in [run.info.run_name for run in logged_runs(MLFLOW)[0]]


def test_the_other_jobs_run_from_the_installed_package_and_a_failed_one_says_why(deployed):
    path = write_table(Path("t.csv").resolve())
    failed = submit(deployed, "jobs/run.py", path, "--target", "z", "--out", "bad", upload=False)
    assert failed.returncode != 0
    assert "There is no column 'z'" in failed.stdout
    assert "Diagnostics passed" in submit(deployed, "jobs/check.py", path, "--replicates", 0).stdout
    assert (
        submit(
            deployed, "jobs/experiment.py", "cubic", "--set", "replicates=2", "--out", "cubic"
        ).returncode
        == 0
    )
    assert Path(deployed["RAYSTAB_HOME"], "cubic", "figure.png").exists()
    (run,) = [run for run in logged_runs(MLFLOW)[0] if run.info.run_name == "cubic"]
    assert 0 <= run.data.metrics["ard 0.2 power"] <= 1


def test_the_cluster_refuses_a_job_without_its_token(deployed):
    refused = command(
        "job",
        "list",
        "--address",
        "http://127.0.0.1:8265",
        env={"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "wrong"},
        program="ray",
    )
    assert refused.returncode != 0
    assert "token" in refused.stderr.lower()


def test_the_driver_is_killed_then_interrupted_and_the_same_command_resumes(deployed):
    write_table("t.csv")
    env = deployed | {"MLFLOW_TRACKING_URI": "sqlite:///mlflow.db"}
    words = ["run", "t.csv", "--target", "y", "--out", "run", "--set", "cluster.workers=1"]
    words += sets("knockoffs", MANY["knockoffs"])

    def finished():
        return {path: path.stat().st_mtime_ns for path in Path("run/pool").glob("*.json")}

    with process(BIN / "raystab", *words, env=env) as driver:
        wait_until(finished)
        driver.send_signal(signal.SIGSTOP)
        assert "Another run" in command(*words, env=env).stderr
        assert "stay blinded" in command("show", "run").stdout
        driver.kill()
    early = finished()
    with process(BIN / "raystab", *words, env=env, stderr=subprocess.PIPE) as driver:
        wait_until(lambda: len(finished()) > len(early))
        driver.send_signal(signal.SIGINT)
        assert "Traceback" not in driver.communicate(timeout=60)[1]
        assert driver.returncode == 130
    assert not Path("run/selection.csv").exists()
    kept = finished()
    damaged = max(kept)
    del kept[damaged]
    os.truncate(next(damaged.parent.glob(f"{damaged.stem}.*.npz")), 200)
    assert command(*words, env=env).returncode == 0
    assert kept.items() <= finished().items()
    resumed, calm = raystab.load("run"), raystab.select(*table(), config=MANY)
    assert (resumed.scores == calm.scores).all()
    assert resumed.selected == calm.selected != []
    parents, children = logged_runs(f"sqlite:///{Path.cwd()}/mlflow.db")
    assert ([run.info.status for run in parents], len(children)) == (["FINISHED"], 2)
    trained = json.loads(Path("run/pool/d00-s00000.json").read_text())["seconds"]
    (sparse,) = (run.info for run in children if run.data.params["family"] == "sparse")
    assert sparse.end_time - sparse.start_time == round(1000 * trained)


def test_a_full_disk_stops_the_run_and_it_resumes_once_there_is_room(deployed):
    write_table("t.csv")
    Path("disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", "disk"]).returncode:
        pytest.skip("a small file system cannot be mounted")
    try:
        words = ["run", "t.csv", "--target", "y", "--out", "disk/run", *sets("search", SMALL_NETS)]
        full = command(*words, env=deployed)
        assert (full.returncode, "No space left" in full.stderr, "Traceback" in full.stderr) == (
            1,
            True,
            False,
        )
        assert not Path("disk/run/selection.csv").exists()
        subprocess.run(["mount", "-o", "remount,size=20m", "disk"], check=True)
        assert command(*words, env=deployed).returncode == 0
        assert (
            raystab.load("disk/run").scores
            == raystab.select(*table(), config={"search": SMALL_NETS}).scores
        ).all()
    finally:
        subprocess.run(["umount", "-l", "disk"], check=True)


def test_two_runs_share_the_cluster_and_a_new_database(deployed):
    write_table("t.csv")
    env = deployed | {"MLFLOW_TRACKING_URI": "sqlite:///mlflow.db"}
    words = [BIN / "raystab", "run", "t.csv", "--target", "y", *sets("search", SMALL_NETS), "--out"]
    with process(*words, "one", env=env) as one, process(*words, "two", env=env) as two:
        assert (one.wait(200), two.wait(200)) == (0, 0)
    assert (raystab.load("one").scores == raystab.load("two").scores).all()
    parents, children = logged_runs(f"sqlite:///{Path.cwd()}/mlflow.db")
    assert (len(parents), len(children)) == (2, 8)


def test_the_mlflow_ui_compares_settings_and_opens_the_report(deployed, page, capsys):
    nets = {"search": SMALL_NETS | {"depths": [1, 2]}}
    for name, config, axis in [("default", {}, "family"), ("nets", nets, "lambda")]:
        raystab.select(*table(), config=config).save(name)
        code, text = exits(capsys, "log", name, "--uri", MLFLOW, "--experiment", name)
        assert code == 0
        (parent,), children = logged_runs(MLFLOW, name)
        page.goto(re.search(r"http\S+", text)[0])
        page.locator(f"a[href*='runs/{parent.info.run_id}']").first.wait_for()
        experiment = parent.info.experiment_id
        runs = json.dumps([child.info.run_id for child in children], separators=",:")
        page.goto(f'{MLFLOW}/#/compare-runs?runs={runs}&experiments=["{experiment}"]')
        for title in (axis, "best_cv_loss"):
            page.locator(".axis-title").get_by_text(title, exact=True).wait_for(state="attached")
        assert len({frozenset(child.data.params) for child in children}) == 1
    page.goto(
        f'{MLFLOW}/#/metric?runs={runs}&metric="cv_loss"&experiments=["{experiment}"]&plot_metric_keys=["cv_loss"]'
    )
    page.locator(".scatterlayer .trace").nth(7).wait_for(state="attached")
    page.goto(
        f"{MLFLOW}/#/experiments/{experiment}/runs/{parent.info.run_id}/artifacts/report.html"
    )
    assert page.frame_locator("iframe").locator("h1").inner_text() == "What matters for y"
