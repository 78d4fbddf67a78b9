"""Trials in this process: on a thread per core, or one after another on a GPU."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np

from raystab.base.threads import cores
from raystab.config import Config
from raystab.search.pool import Pool, Record
from raystab.search.sizing import trial_bytes
from raystab.search.source import Source
from raystab.search.trials import Trial, run_trial, trial_threads
from raystab.table.limits import free_memory
from raystab.table.rows import Rows


def workers_here(config: Config, cells: int, rows: Rows) -> int:
    if config.cluster.workers != "auto":
        return config.cluster.workers
    return max(1, min(cores(), free_memory() // trial_bytes(config, cells, rows)))


def run_here(
    source: Source, trials: Sequence[Trial], config: Config, device: str, workers: int
) -> Pool:
    importances, stop = {}, Event()

    def run(trial: Trial) -> list[Record]:
        records = []
        for pack, blocks in run_trial(source, trial, config.search, device):
            losses, names = [], {}
            for block in blocks:
                name = f"{pack.name}.{block.first_epoch}"
                importances[name], names[name] = block.importances, block.losses.shape[1]
                losses.append(block.losses)
                if stop.is_set():
                    return []
            records.append(Record(pack, np.hstack(losses), names, block.fingerprint, device))
        return records

    with trial_threads(trials[0], 1), ThreadPoolExecutor(workers) as executor:
        try:
            return Pool(
                [r for part in executor.map(run, trials) for r in part], importances.__getitem__
            )
        finally:
            stop.set()  # after Ctrl-C, running trials end at their next block
