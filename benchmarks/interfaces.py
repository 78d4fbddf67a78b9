"""Wall-clock time through each interface, with start-up and a new MLflow database."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import pandas as pd
import records
from training import seconds

import raystab

BIN, ROOT = Path(sys.executable).parent, Path(__file__).parents[1]
PIMA = [records.DATA / "pima/diabetes.csv", "--target", "Outcome", "--fdr", "0.2"]
NETS = [
    "--set",
    "search.learner=deeplink",
    "search.lambdas=10",
    "search.depths=[2]",
    "search.epochs=20",
]
MICE = records.DATA / "mice_genotypes"


def timed(*words: object, **environment: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        line = [str(word).replace("{folder}", folder) for word in words]
        return seconds(
            partial(
                subprocess.run,
                line,
                cwd=folder,
                env=os.environ | environment,
                check=True,
                stdout=subprocess.DEVNULL,
            )
        )


def alzheimer(processes: int) -> float:
    """The slowest of these many processes that call `select` at once, each after a warm-up."""
    line = [sys.executable, __file__, "alzheimer"]
    started = [subprocess.Popen(line, stdout=subprocess.PIPE) for _ in range(processes)]
    return max(float(process.communicate()[0]) for process in started)


def submitted() -> float:
    access = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16)}
    start = [BIN / "ray", "start", "--head", "--disable-usage-stats", "--block"]
    head = subprocess.Popen(start, env=os.environ | access, stdout=subprocess.DEVNULL)
    try:
        while socket.socket().connect_ex(("127.0.0.1", 8265)):
            time.sleep(0.5)
        time.sleep(8)
        job = [BIN / "python", ROOT / "jobs/run.py", *PIMA, "--out", "{folder}/run"]
        return timed(
            BIN / "ray", "job", "submit", "--address", "http://127.0.0.1:8265", "--", *job, **access
        )
    finally:
        head.terminate()
        head.wait()


if __name__ == "__main__" and sys.argv[1:]:
    table = pd.read_csv(records.DATA / "alzheimer_csf/alzheimer_csf.csv")
    call = partial(raystab.select, table, table.pop("diagnosis"))
    print([seconds(call), seconds(call)][1])
elif __name__ == "__main__":
    pima = pd.read_csv(PIMA[0])
    call = partial(raystab.select, pima, pima.pop("Outcome"), fdr=0.2)
    run = [BIN / "raystab", "run", "--out", "run"]
    times = {
        "raystab --help": timed(BIN / "raystab", "--help"),
        "select on Pima, the first call": seconds(call),
        "select on Pima, again": seconds(call),
        "select on alzheimer_csf, again": alzheimer(1),
        "the same, in two processes at once": alzheimer(2),
        "raystab run on Pima, the median of five": median(timed(*run, *PIMA) for _ in range(5)),
        "the same, without the predictor's folds": timed(*run, *PIMA, "--set", "performance=false"),
        "the same, compiling the kernels": timed(*run, *PIMA, NUMBA_CACHE_DIR=tempfile.mkdtemp()),
        "the same, as a job on a running cluster": submitted(),
        "Pima with 10 deeplink settings of 20 epochs": timed(*run, *PIMA, *NETS),
        "the same, compiling their kernels": timed(
            *run, *PIMA, *NETS, NUMBA_CACHE_DIR=tempfile.mkdtemp()
        ),
        "raystab demo": timed(BIN / "raystab", "demo"),
        "raystab run on mice_genotypes, 1,814 x 10,346": timed(
            *run,
            MICE / "genotypes.csv.gz",
            "--outcome-file",
            MICE / "phenotypes.csv",
            "--id",
            "SUBJECT.NAME",
            "--target",
            "Obesity.BMI",
        ),
    }
    records.write(
        "interfaces",
        pd.Series(times, name="seconds").reset_index().rename(columns={"index": "work"}),
    )
