"""What Ray and MLflow cost on a long search, what a second worker gains, and the pool's rate."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import ray
import records
from training import seconds, study_of

import raystab
from raystab.cluster.actor import start_actor
from raystab.cluster.runtime import connected
from raystab.config import Cluster
from raystab.inference.pool import Block
from raystab.local import search_here
from raystab.settings import Setting, Trial
from raystab.training import BLOCK_SECONDS


def search(workers: int, folder: Path | None) -> float:
    """40 settings of the paper's simulation for 600 epochs. Without a folder, no Ray or MLflow."""
    study = study_of("simulation", lambdas=40, depths=[2], epochs=600)
    study.config = study.config.updated(
        {"cluster.workers": workers, "tracking.uri": f"sqlite:///{folder}/mlflow.db"}
    )
    if folder is None:
        return seconds(lambda: study.finish(search_here(study)))
    return seconds(lambda: raystab.cluster.run(study, out=folder / "run"))


def pool_rate(folder: Path, megabytes: float) -> float:
    """Blocks a second that the actor takes from one sender."""
    actor, trial = start_actor(folder), Trial(0, (Setting(0, "deeplink"),))
    importances = np.ones((1, 1, 2, int(megabytes * 2**17)), np.float32)

    def send(epochs: range) -> None:
        for epoch in epochs:
            ray.get(actor.add.remote(trial, "a", Block(epoch, np.ones((1, 1)), importances)))

    send(range(2))
    return 40 / seconds(partial(send, range(2, 42)))


def driver_rate() -> float:
    """Reports a second that Tune's loop and our callback take."""

    def model(data: object, params: dict) -> object:
        for _ in range(400):
            yield 1.0, np.ones((2, 500))

    study = study_of("simulation", epochs=1)
    results = raystab.cluster.run(
        study, {"k": 1}, model=model, scheduler=ray.tune.schedulers.FIFOScheduler()
    ).results
    return 400 / results[0].metrics["time_total_s"]


if __name__ == "__main__":
    import ray.tune

    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        times = {
            "one worker, Ray and MLflow, s": search(1, root / "one"),
            "two workers, Ray and MLflow, s": search(2, root / "two"),
            "two threads, neither, s": search(2, None),
        }
        one, two, bare = times.values()
        times |= {
            "added by Ray and MLflow, %": 100 * (two / bare - 1),
            "two workers against one": one / two,
        }
        with connected(Cluster()):
            rates = {
                f"pool actor, blocks of {size} MB a second": pool_rate(root, size)
                for size in (1, 8, 32)
            }
            rates["driver, blocks a second"] = driver_rate()
        times |= rates | {
            "workers fed, at 8 MB a block": BLOCK_SECONDS * min(list(rates.values())[1::2])
        }
    records.write("overhead", pd.Series(times, name="value").rename_axis("measure").reset_index())
