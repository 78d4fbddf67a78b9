"""The rates of the pool actor and the driver, and the number of GPUs that they could feed."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import ray
import records
from ray.tune.schedulers import FIFOScheduler
from training import seconds, study_of

import raystab
from raystab.base.files import atomic
from raystab.cluster.actor import WRITERS, start_actor
from raystab.cluster.runtime import connected
from raystab.config import Cluster
from raystab.learners.settings import Pack, Setting
from raystab.search.pool import Block, Fingerprint
from raystab.search.trials import BLOCK_SECONDS

# A GPU that ran the paper's search in 30 s would send 90,000 rows of 1,000 floats in that time.
GPU_MEGABYTES = 90_000 * 1000 * 4 / 1e6 / 30 * BLOCK_SECONDS
BLOCKS, REPORTS = 100, 400


def actor_rate(megabytes: float) -> float:
    """Blocks a second, from senders that each wait for their acknowledgement, as workers do."""
    pack = Pack(0, (Setting(0, "deeplink"),))
    importances = np.random.default_rng(0).random((1, 1, 2, int(megabytes * 1e6 / 8)), np.float32)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(WRITERS) as senders:
        actor = start_actor(Path(folder))

        def send(epoch: int) -> None:
            ray.get(
                actor.add.remote(
                    pack, "a", Block(epoch, np.ones((1, 1)), importances, Fingerprint("", ()))
                )
            )

        list(senders.map(send, range(20)))
        time = seconds(lambda: list(senders.map(send, range(20, 20 + BLOCKS))))
        ray.kill(actor)
    return BLOCKS / time


def disk_rate(megabytes: float) -> float:
    """Files a second that plain threads write and flush to the same disk."""
    content = np.random.default_rng(0).bytes(int(megabytes * 1e6))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(WRITERS) as writers:

        def write(number: int) -> None:
            with atomic(Path(folder, str(number))) as file:
                file.write(content)

        return BLOCKS / seconds(lambda: list(writers.map(write, range(BLOCKS))))


def driver_rate() -> float:
    """Small blocks a second through a worker, the actor, Tune's loop and our callback."""

    def model(data: object, params: dict) -> Iterator[tuple[float, np.ndarray]]:
        for _ in range(REPORTS):
            yield 1.0, np.ones((2, 500))

    study = study_of("simulation", epochs=1)  # so that a scheduler hears of every epoch
    result = raystab.cluster.run(study, {"k": 1}, model=model, scheduler=FIFOScheduler()).results[0]
    times = result.metrics_dataframe["time_total_s"]
    return (len(times) - 1) / (times.iloc[-1] - times.iloc[0])


if __name__ == "__main__":
    rates = {f"the disk alone, files of {GPU_MEGABYTES:g} MB": disk_rate(GPU_MEGABYTES)}
    with connected(Cluster()):
        rates |= {
            f"the actor, blocks of {size:g} MB": actor_rate(size) for size in (1, GPU_MEGABYTES)
        }
        rates["the driver"] = driver_rate()
    table = pd.Series(rates, name="blocks a second").rename_axis("part").reset_index()
    records.write("pool", table.assign(**{"workers fed": table.iloc[:, 1] * BLOCK_SECONDS // 1}))
