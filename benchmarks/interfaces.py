"""Wall-clock time through `select`, the command line and a job.

A command's time includes its start and a new MLflow database. A job goes to a cluster that is up.
The package's bytecode and kernels are compiled first, as they are after one use.
"""

import compileall
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from statistics import median

import records
from features import FEATURES, SHAPES, case
from training import seconds

BIN, ROOT = Path(sys.executable).parent, Path(__file__).parents[1]
RUN = [BIN / "raystab", "run"]
SUBMIT = [BIN / "ray", "job", "submit", "--address", "http://127.0.0.1:8265", "--"]
JOB = [*SUBMIT, BIN / "python", ROOT / "jobs/run.py"]
PIMA = [records.DATA / "pima/diabetes.csv", "--target", "Outcome", "--fdr", "0.2"]
MICE = [
    records.DATA / "mice_genotypes/genotypes.csv.gz",
    *("--outcome-file", records.DATA / "mice_genotypes/phenotypes.csv"),
    *("--id", "SUBJECT.NAME", "--target", "Obesity.BMI"),
]
COMMANDS = [
    *(("default", shape) for shape in SHAPES),
    ("survival", "small"),
    ("three outcomes", "small"),
    ("exact", "long"),
    ("gaps", "wide"),
]
JOBS = COMMANDS[:3]


def timed(*words: object) -> float:
    with tempfile.TemporaryDirectory() as folder:
        line = [*map(str, words), "--out", f"{folder}/run"]
        return seconds(partial(subprocess.run, line, cwd=folder, check=True, capture_output=True))


@cache
def compiled(feature: str) -> None:
    case(feature, "small").select()


def through_select(feature: str, shape: str) -> dict:
    compiled(feature)
    return {"seconds": seconds(case(feature, shape).select)}


def through(command: list[object], feature: str, shape: str) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        return {"seconds": timed(*command, *case(feature, shape).arguments(Path(folder)))}


@contextmanager
def cluster() -> Iterator[None]:
    os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16)}
    start = [BIN / "ray", "start", "--head", "--disable-usage-stats", "--block"]
    head = subprocess.Popen(start, stdout=subprocess.DEVNULL)
    try:
        while head.poll() is None:
            with suppress(subprocess.CalledProcessError):
                subprocess.run([*SUBMIT, "true"], check=True, capture_output=True)
                break
            time.sleep(1)
        yield
    finally:
        head.terminate()
        head.wait()


def cell(feature: str, shape: str, interface: str) -> None:
    command = {"run": RUN, "job": JOB}.get(interface)
    work = partial(through, command) if command else through_select
    key = {"feature": feature, "shape": shape, "interface": interface}
    records.measure("features", key, partial(work, feature, shape))


def row(work: str, words: list[object], runs: int = 1) -> None:
    records.measure(
        "interfaces",
        {"work": work},
        lambda: {"seconds": round(median(timed(*words) for _ in range(runs)), 1)},
    )


if __name__ == "__main__":
    compileall.compile_dir(ROOT / "raystab", quiet=1)
    timed(*RUN, *PIMA)
    row("raystab run on Pima, the median of three", [*RUN, *PIMA], runs=3)
    row("the same, without the predictor's folds", [*RUN, *PIMA, "--set", "performance=false"])
    for feature in FEATURES:
        for shape in SHAPES:
            cell(feature, shape, "select")
    for feature, shape in COMMANDS:
        cell(feature, shape, "run")
    row("raystab run on mice_genotypes, 1,814 x 10,346", [*RUN, *MICE])
    with cluster():
        row("Pima as a job", [*JOB, *PIMA])
        for feature, shape in JOBS:
            cell(feature, shape, "job")
