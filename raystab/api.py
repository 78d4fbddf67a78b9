"""The one-call interfaces, which need neither Ray nor MLflow."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any

import numpy as np
import pandas as pd

from raystab.base.errors import InputError
from raystab.config import Config, ConfigSource, load_config
from raystab.knockoffs.choice import choose
from raystab.knockoffs.supplied import as_table
from raystab.learners import catalogue
from raystab.learners.settings import Trial
from raystab.learners.task import Task
from raystab.search.pool import Pool, Record
from raystab.search.trials import device_bytes, run_trial, threads
from raystab.selection import Selection
from raystab.study import Study, fixed_groups
from raystab.table.dataset import as_frame, split_columns


def select(
    X: Any,
    y: Any,
    fdr: float | None = None,
    covariates: Any = None,
    groups: Any = "auto",
    knockoffs: Any = None,
    config: ConfigSource = None,
    seed: int | None = None,
) -> Selection:
    """The columns of X that matter for y, with the false discovery rate held at `fdr`.

    y is a vector, or two columns (time, event) for survival. `covariates`, names in X or a table,
    are always in the model and never tested. `groups` is "auto", None, or your own. `knockoffs`
    are your own copies of X. `fdr` and `seed` default to the configuration's: 0.1 and 0.
    """
    changes = {name: value for name, value in (("fdr", fdr), ("seed", seed)) if value is not None}
    config = load_config(config).updated(changes)
    if config.search.method != "grid" or config.search.scheduler != "none":
        raise InputError("Optuna and ASHA run on Ray Tune. Use raystab run or raystab.cluster.run.")
    study = Study(X, y, config, covariates=covariates, groups=groups, knockoffs=knockoffs)
    return study.finish(search_here(study))


def search_here(study: Study) -> Pool:
    """Run the study's grid in this process."""
    return Pool.joined([grid_here(study.task(d), d, study.config) for d in range(study.draws)])


def grid_here(task: Task, draw: int, config: Config) -> Pool:
    """The configured grid for one draw. A GPU, or else a thread per core, takes each trial."""
    memory = None if config.cluster.gpus_per_trial == 0 else device_bytes()
    size = catalogue.pack_size(config.search, task.x.shape, memory)
    trials = catalogue.pack(draw, catalogue.grid(config.search), size)
    device = "cuda" if memory else "cpu"
    blocks, stop = {}, Event()

    def run(trial: Trial) -> Record:
        losses, names = [], {}
        for block in run_trial(task, trial, config.search, device):
            name = f"{trial.name}.{block.first_epoch}"
            blocks[name], names[name] = block.importances, block.losses.shape[1]
            losses.append(block.losses)
            if stop.is_set():
                break
        return Record(trial, np.hstack(losses), names)

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = cores if config.cluster.workers == "auto" else config.cluster.workers
    with threads(1), ThreadPoolExecutor(workers if device == "cpu" else 1) as executor:
        try:
            return Pool(list(executor.map(run, trials)), blocks.__getitem__)
        finally:
            stop.set()  # after Ctrl-C, running trials end at their next block


def make_knockoffs(
    X: Any,
    copies: int = 1,
    seed: int = 0,
    *,
    covariates: Sequence[str] | None = None,
    config: ConfigSource = None,
) -> list[Any]:
    """Tables shaped and typed like X, each feature a knockoff of its own.

    Covariates, constant columns and identifiers are left as they are.
    """
    config = load_config(config).updated({"knockoffs.copies": copies, "seed": seed})
    frame = as_frame(X)
    features, given, left_out = split_columns(frame, config.data, covariates)
    # The caller cannot learn of groups found here, and would test their members one by one.
    groups = fixed_groups(config, features, [*left_out, *given.names])
    groups = np.arange(len(features.names)) if groups is None else groups
    drawn = choose(features, given, groups, config.knockoffs, copies, seed).first
    tables = [as_table(copy, frame, features) for copy in drawn]
    return tables if isinstance(X, pd.DataFrame) else [table.to_numpy() for table in tables]
