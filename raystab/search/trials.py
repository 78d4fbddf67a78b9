"""Running one trial, the same way in a Tune worker and on a thread."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from raystab.base.errors import InputError
from raystab.base.threads import threads
from raystab.config import Search
from raystab.learners.catalogue import FAMILIES
from raystab.learners.settings import Pack
from raystab.learners.task import Epoch, Task, Trainer
from raystab.search.pool import Block, Fingerprint
from raystab.search.source import Source

BLOCK_SECONDS, BLOCK_BYTES = 2.0, 2**25


@dataclass(frozen=True)
class Trial:
    """What one worker takes on: a pack, or the packs of several quick draws."""

    packs: tuple[Pack, ...]


def bundled(packs: Sequence[Pack], draws_each: int) -> list[Trial]:
    """Trials of `draws_each` whole draws. With 0, each pack is a trial."""
    if not draws_each:
        return [Trial((pack,)) for pack in packs]
    return [Trial(tuple(part)) for _, part in groupby(packs, lambda p: p.draw // draws_each)]


def device_bytes() -> float | None:
    """The memory of this process's GPU, or None without one that torch can use."""
    import torch

    if not torch.cuda.is_available():
        return None
    try:  # a GPU that is too old for this build is "available" too, and fails at its first kernel
        torch.ones(1, device="cuda").sum().item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        logging.getLogger(__name__).warning(f"torch cannot use the GPU ({cause}): the CPU trains.")
        return None
    return torch.cuda.mem_get_info()[1]


def trial_threads(trial: Trial, count: int) -> AbstractContextManager[None]:
    """The trainers are loaded first, since a library is limited only once it is there."""
    _ = [FAMILIES[pack.family].train for pack in trial.packs if pack.family in FAMILIES]
    return threads(count)


def run_trial(
    source: Source,
    trial: Trial,
    search: Search,
    device: str = "cpu",
    trainer: Trainer | None = None,
    block_epochs: float = np.inf,
) -> Iterator[tuple[Pack, Iterator[Block]]]:
    """Draw, blind and score. A pack trains as its blocks are read."""
    for draw, packs in groupby(trial.packs, lambda pack: pack.draw):
        task = source.task(draw)
        fingerprint = source.fingerprint(draw, task)
        for pack in packs:
            epochs = (trainer or FAMILIES[pack.family].train)(task, pack.settings, search, device)
            yield pack, _blocks(task, epochs, fingerprint, device, block_epochs)


def _blocks(
    task: Task, epochs: Iterator[Epoch], fingerprint: Fingerprint, device: str, block_epochs: float
) -> Iterator[Block]:
    """The epochs in blocks, with the columns of each feature added up."""
    starts = np.searchsorted(task.owner, np.arange(task.features))
    losses: list[np.ndarray] = []
    importances: list[np.ndarray] = []
    first, since = 0, time.monotonic()

    def block() -> Block:
        stacked = np.stack(losses, axis=1), np.stack(importances, axis=1)
        return Block(first, *stacked, fingerprint, device, time.monotonic() - since)

    for epoch in epochs:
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
        if task.whole:
            scores, kept = np.zeros((*scores.shape[:2], task.whole.features), np.float32), scores
            scores[:, :, task.whole.kept] = kept
        losses.append(np.where(sound, epoch.losses, np.nan).astype(float))
        importances.append(scores)
        full = len(losses) >= block_epochs or len(losses) * scores.nbytes >= BLOCK_BYTES
        if full or time.monotonic() - since > BLOCK_SECONDS:
            yield block()
            first, since, losses, importances = first + len(losses), time.monotonic(), [], []
    if losses:
        yield block()
