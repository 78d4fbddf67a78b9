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
GATHER_SECONDS = 0.1
Parcel = list[tuple[Pack, Block | None]]  # None ends a pack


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
        self.folds: dict[Any, bytes] = {}  # they tell of rows, so they stay off the disk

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

    def commit(self, pack: Pack, attempt: str, folder: Path | None = None) -> Record:
        with self.lock:
            return self._journal(folder).commit(pack, attempt)

    def take(self, parcel: Parcel, attempt: str, folder: Path | None) -> None:
        for pack, block in parcel:
            if block:
                self.add(pack, attempt, block, folder)
            else:
                self.commit(pack, attempt, folder)

    def records(self, packs: Sequence[Pack], folder: Path | None = None) -> list[Record | None]:
        return [self._journal(folder).record(pack) for pack in packs]

    def add_fold(self, key: Any, held: bytes) -> None:
        """Pickled, which spares the actor the libraries of its classes."""
        self.folds[key] = held

    def all_folds(self) -> dict[Any, bytes]:
        return self.folds

    def references(self) -> dict[str, ray.ObjectRef]:
        with self.lock:
            return dict(self.held)


class Sender:
    """An attempt's calls to the actor. One is in flight while the next block trains.

    A call costs as much as a quick pack, so several of those share one.
    """

    def __init__(self, actor: Any, attempt: str, folder: Path | None) -> None:
        self.actor, self.attempt, self.folder = actor, attempt, folder
        self.parcel: Parcel = []
        self.sent: list[ray.ObjectRef] = []
        self.since = time.monotonic()

    def add(self, pack: Pack, block: Block | None) -> None:
        self.parcel.append((pack, block))
        if time.monotonic() - self.since >= GATHER_SECONDS:
            self._send()
            if block is None:
                self.since = time.monotonic()

    def _send(self) -> None:
        ray.get(self.sent)
        self.sent = [self.actor.take.remote(self.parcel, self.attempt, self.folder)]
        self.parcel = []

    def flush(self) -> None:
        """Returns once all is on disk."""
        if self.parcel:
            self._send()
        ray.get(self.sent)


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
