"""What a second worker gains on a long default search, and what Ray and MLflow add.

Each time is of a whole process, which stores its run folder.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import records
from training import seconds

import raystab
from raystab.simulate.designs import Design, linear
from raystab.study import search_here

SEARCHES = {  # rows, columns, draws
    "20,000 x 1,000, default": (20_000, 1000, "auto"),
}


def search(name: str, workers: int, database: str) -> None:
    """Without a database, neither Ray nor MLflow is used."""
    n, p, draws = SEARCHES[name]
    design = Design(n, p, 25, lambda z, rng: 5 / n**0.5 * linear(z, rng))
    sample = design.sample(np.random.default_rng(16))
    config = {
        "knockoffs": {"draws": draws},
        "cluster": {"workers": workers},
        "tracking": {"uri": f"sqlite:///{database}"},
    }
    study = raystab.Study(sample.x, sample.y, config)
    with tempfile.TemporaryDirectory() as folder:
        if database:
            raystab.cluster.run(study, out=folder)
        else:
            study.finish(search_here(study)).save(folder)


def timed(name: str, workers: int, database: Path | str = "", **variables: str) -> float:
    """With as many threads for BLAS as there are workers."""
    line = [sys.executable, __file__, name, str(workers), str(database)]
    variables |= {"OMP_NUM_THREADS": str(workers)}
    return seconds(lambda: subprocess.run(line, check=True, env=os.environ | variables))


def compare(name: str) -> dict[str, float]:
    import ray

    from raystab.cluster.runtime import connected
    from raystab.config import Cluster

    threads = [timed(name, workers) for workers in (1, 2)]
    with tempfile.TemporaryDirectory() as folder, connected(Cluster()):
        address = ray.get_runtime_context().gcs_address
        tune = [timed(name, w, Path(folder, "mlflow.db"), RAY_ADDRESS=address) for w in (1, 2)]
    return {
        "one thread, s": threads[0],
        "two threads, s": threads[1],
        "two threads against one": threads[0] / threads[1],
        "one worker with Ray and MLflow, s": tune[0],
        "two workers, s": tune[1],
        "two workers against one": tune[0] / tune[1],
    }


if __name__ == "__main__" and sys.argv[1:]:
    search(sys.argv[1], int(sys.argv[2]), sys.argv[3])
elif __name__ == "__main__":
    table = pd.DataFrame({name: compare(name) for name in SEARCHES})
    records.write("overhead", table.reset_index(names="search"))
