"""Running one trial, the same way in a Tune worker and in `select`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from raystab.base.errors import InputError
from raystab.config import Search
from raystab.learners import catalogue
from raystab.learners.settings import Trial
from raystab.learners.task import Task, Trainer
from raystab.search.pool import Block

BLOCK_SECONDS, BLOCK_BYTES = 2.0, 2**25


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Hold BLAS and torch to `count` threads. With one, sums add up in the same order anywhere."""
    import scipy.linalg  # noqa: F401  its BLAS must be loaded to be limited
    import torch
    from threadpoolctl import threadpool_limits

    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        torch.set_num_threads(before)


def device_bytes() -> float | None:
    """The memory of this process's GPU, or None without one."""
    import torch

    return torch.cuda.mem_get_info()[1] if torch.cuda.is_available() else None


def run_trial(
    task: Task,
    trial: Trial,
    search: Search,
    device: str = "cpu",
    trainer: Trainer = catalogue.train,
    block_epochs: float = np.inf,
) -> Iterator[Block]:
    """The trial's epochs in blocks, with the columns of each feature added up."""
    starts = np.searchsorted(task.owner, np.arange(task.features))
    losses: list[np.ndarray] = []
    importances: list[np.ndarray] = []
    first, since = 0, time.monotonic()
    for epoch in trainer(task, trial.settings, search, device):
        if epoch.importances.shape[1:] != task.x.shape[:2]:
            raise InputError(
                f"The model gave importances of shape {epoch.importances.shape[1:]}. "
                f"They must be (slots, columns), here {task.x.shape[:2]}."
            )
        scores = epoch.importances.astype(np.float32)
        scores = (
            scores if len(starts) == len(task.owner) else np.add.reduceat(scores, starts, axis=2)
        )
        sound = np.isfinite(scores).all(axis=(1, 2)) & np.isfinite(epoch.losses)
        losses.append(np.where(sound, epoch.losses, np.nan).astype(float))
        importances.append(scores)
        full = len(losses) >= block_epochs or len(losses) * scores.nbytes >= BLOCK_BYTES
        if full or time.monotonic() - since > BLOCK_SECONDS:
            yield Block(first, np.stack(losses, axis=1), np.stack(importances, axis=1))
            first, since, losses, importances = first + len(losses), time.monotonic(), [], []
    if losses:
        yield Block(first, np.stack(losses, axis=1), np.stack(importances, axis=1))
