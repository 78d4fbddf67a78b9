"""The pool actor. The disk is the record, so the actor can die and restart at any moment."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Lock
from typing import Any

import numpy as np
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raystab.learners.settings import Pack
from raystab.search.journal import Journal
from raystab.search.pool import Block, Pool, Record

HELD_BYTES = 2**28
WRITERS = 8


class PoolActor:
    """Every method may be repeated without harm. Blocks are written side by side.

    A pack goes to the actor's own folder, or to the `folder` of another outcome.
    """

    def __init__(self, folder: Path) -> None:
        self.journal = Journal(folder)
        self.held: dict[str, ray.ObjectRef] = {}
        self.size, self.lock = 0, Lock()
        self.kept: list[ray.ObjectRef] = []
        self.released = Event()
        self.folds: dict[Any, Any] = {}  # they tell of rows, so they stay off the disk

    def keep(self, references: list[ray.ObjectRef]) -> None:
        """It returns only on release, so Ray repeats it after a restart."""
        self.kept = references
        self.released.wait()

    def release(self) -> None:
        self.released.set()

    def lend(self) -> list[ray.ObjectRef]:
        return self.kept

    def _journal(self, folder: Path | None) -> Journal:
        return Journal(folder) if folder else self.journal

    def add(self, pack: Pack, attempt: str, block: Block, folder: Path | None = None) -> None:
        """Returns once the block is on disk. The first blocks also stay in the object store."""
        name = self._journal(folder).write(pack, attempt, block)
        size = block.importances.nbytes
        with self.lock:
            if folder or name in self.held or self.size + size > HELD_BYTES:
                return
            # An object dies with the process that put it, so the trial's own copy will not do.
            self.held[name] = ray.put(block.importances)
            self.size += size

    def commit(self, pack: Pack, attempt: str, *after: None, folder: Path | None = None) -> Record:
        """`after` are calls of `add`, for which Ray waits."""
        with self.lock:
            return self._journal(folder).commit(pack, attempt)

    def records(self, packs: Sequence[Pack], folder: Path | None = None) -> list[Record | None]:
        return [self._journal(folder).record(pack) for pack in packs]

    def add_fold(self, key: Any, held: Any) -> None:
        self.folds[key] = held

    def all_folds(self) -> dict[Any, Any]:
        return self.folds

    def references(self) -> dict[str, ray.ObjectRef]:
        with self.lock:
            return dict(self.held)


def start_actor(folder: Path) -> Any:
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    options = {
        "num_cpus": 0,
        "max_concurrency": WRITERS + 1,  # one for `keep`
        "max_restarts": -1,
        "max_task_retries": -1,
        "scheduling_strategy": here,
    }
    return ray.remote(PoolActor).options(**options).remote(folder.resolve())


@contextmanager
def serving(folder: Path, data: object) -> Iterator[Any]:
    """An actor that lends `data`. A node fetches it once, and its workers share it."""
    actor = start_actor(folder)
    keeping = actor.keep.remote([ray.put(data)])
    try:
        yield actor
    finally:
        ray.wait([keeping, actor.release.remote()], num_returns=2, timeout=5)
        ray.kill(actor)


def borrowed(actor: Any) -> Any:
    """The object that the actor keeps. Ray would never free one that a trainable had captured."""
    while not (references := ray.get(actor.lend.remote())):
        time.sleep(0.05)
    return ray.get(references[0])


def pooled(actor: Any, journal: Journal, records: list[Record]) -> Pool:
    """The driver's view: blocks come from the object store if they are there, else from disk."""
    held = ray.get(actor.references.remote())

    def importances(name: str) -> np.ndarray:
        try:
            return ray.get(held[name])
        except (KeyError, ray.exceptions.RayError):
            return journal.importances(name)

    return Pool(records, importances)
