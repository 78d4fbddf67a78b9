"""What Ray and MLflow add to a long search, and what a second worker gains.

The search is 40 settings of the paper's simulation, with enough epochs for a little over two
minutes on this machine. Each time is of a whole process, which stores its run folder.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import records
from training import seconds, study_of

import raystab
from raystab.api import search_here

SECONDS, TRIAL_EPOCHS = 130, 200


def search(epochs: int, workers: int, database: str) -> None:
    """Without a database, neither Ray nor MLflow is used."""
    study = study_of("simulation", lambdas=40, depths=[2], epochs=epochs)
    study.config = study.config.updated({"cluster.workers": workers})
    with tempfile.TemporaryDirectory() as folder:
        if database:
            study.config = study.config.updated({"tracking.uri": f"sqlite:///{database}"})
            raystab.cluster.run(study, out=folder)
        else:
            study.finish(search_here(study)).save(folder)


def timed(epochs: int, workers: int, database: Path | str = "", **variables: str) -> float:
    line = [sys.executable, __file__, *map(str, (epochs, workers, database))]
    time = seconds(lambda: subprocess.run(line, check=True, env=os.environ | variables))
    print(*line[2:], *variables, f"{time:.1f} s", flush=True)
    return time


def compare(epochs: int) -> dict[str, float]:
    import ray

    from raystab.cluster.runtime import connected
    from raystab.config import Cluster

    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "mlflow.db")
        private, bare = timed(epochs, 2, database), timed(epochs, 2)
        with connected(Cluster()):
            address = ray.get_runtime_context().gcs_address
            two, one = (timed(epochs, w, database, RAY_ADDRESS=address) for w in (2, 1))
    return {
        "epochs": epochs,
        "two threads, without Ray or MLflow, s": bare,
        "two workers on a running cluster, s": two,
        "added, %": 100 * (two / bare - 1),
        "two workers on a private Ray, with a new database, s": private,
        "added then, %": 100 * (private / bare - 1),
        "one worker on the running cluster, s": one,
        "two workers against one": one / two,
    }


if __name__ == "__main__" and sys.argv[1:]:
    search(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
elif __name__ == "__main__":
    timed(1, 2)  # compiles the kernels
    pace = (timed(1 + TRIAL_EPOCHS, 2) - timed(1, 2)) / TRIAL_EPOCHS
    epochs = int(round(SECONDS / pace, -1))
    table = pd.DataFrame({f"{turn} turn": compare(epochs) for turn in ("first", "second")})
    records.write("overhead", table.reset_index(names="search"))
