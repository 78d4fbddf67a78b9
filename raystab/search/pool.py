"""The pool: a CV loss and a vector of blinded importances for every setting and epoch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from raystab.learners.settings import Setting, Trial


@dataclass(frozen=True)
class Block:
    """Consecutive epochs of one trial."""

    first_epoch: int
    losses: np.ndarray  # (settings, epochs); NaN where a setting has diverged
    importances: np.ndarray  # (settings, epochs, K, p) float32


@dataclass(frozen=True)
class Record:
    """One finished attempt at a trial."""

    trial: Trial
    losses: np.ndarray  # (settings, epochs)
    blocks: dict[str, int]  # the name of each block, in order, and its number of epochs


@dataclass(frozen=True)
class Rows:
    """One draw's rows, in the order of trial, setting and epoch."""

    settings: list[Setting]
    setting: np.ndarray  # each row's position in `settings`
    epoch: np.ndarray
    loss: np.ndarray


@dataclass(frozen=True)
class Pool:
    """The losses are at hand. Importances are fetched a block at a time, so memory stays flat."""

    records: list[Record]
    importances: Callable[[str], np.ndarray]

    @classmethod
    def joined(cls, pools: list["Pool"]) -> "Pool":
        homes = {name: pool for pool in pools for record in pool.records for name in record.blocks}
        return cls([r for pool in pools for r in pool.records], lambda n: homes[n].importances(n))

    def _of(self, draw: int) -> list[Record]:
        mine = (record for record in self.records if record.trial.draw == draw)
        return sorted(mine, key=lambda record: record.trial.settings[0].index)

    def rows(self, draw: int) -> Rows:
        records = self._of(draw)
        curves = [curve for record in records for curve in record.losses]
        return Rows(
            [setting for record in records for setting in record.trial.settings],
            np.repeat(np.arange(len(curves)), [len(curve) for curve in curves]),
            np.concatenate([np.arange(len(curve)) for curve in curves]),
            np.concatenate(curves),
        )

    def scan(self, draw: int, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The wanted rows' numbers and importances (rows, K, p), block by block."""
        start = 0
        for record in self._of(draw):
            numbers = start + np.arange(record.losses.size).reshape(record.losses.shape)
            start += record.losses.size
            edges = np.cumsum(list(record.blocks.values()))[:-1]
            for name, rows in zip(record.blocks, np.split(numbers, edges, axis=1), strict=True):
                if (take := wanted[rows]).any():
                    yield rows[take], self.importances(name)[take]
