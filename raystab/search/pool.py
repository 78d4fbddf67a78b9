"""The pool: a CV loss and a vector of blinded importances for every setting and epoch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from raystab.learners.settings import Pack, Setting


@dataclass(frozen=True)
class Fingerprint:
    """Of the blinded data that a pack trained on. It does not tell which slot is real."""

    key: str  # a hash of the groups and their shuffle
    slots: tuple[float, ...]  # a random projection of each slot

    def matches(self, other: "Fingerprint") -> bool:
        return self.key == other.key and np.allclose(self.slots, other.slots, atol=1e-3)


@dataclass(frozen=True)
class Block:
    """Consecutive epochs of one pack."""

    first_epoch: int
    losses: np.ndarray  # (settings, epochs); NaN where a setting has diverged
    importances: np.ndarray  # (settings, epochs, K, p) float32
    fingerprint: Fingerprint
    device: str = "cpu"
    seconds: float = 0.0  # of training


@dataclass(frozen=True)
class Record:
    """One finished attempt at a pack."""

    pack: Pack
    losses: np.ndarray  # (settings, epochs)
    blocks: dict[str, int]  # the name of each block, in order, and its number of epochs
    fingerprint: Fingerprint | None  # None in a folder of format 1
    device: str = "cpu"
    seconds: float = 0.0


@dataclass(frozen=True)
class DrawRows:
    """One draw's rows, in the order of pack, setting and epoch."""

    settings: list[Setting]
    setting: np.ndarray  # each row's position in `settings`
    epoch: np.ndarray
    loss: np.ndarray


@dataclass(frozen=True)
class Pool:
    """The losses are at hand. Importances are fetched a block at a time, so memory stays flat."""

    records: list[Record]
    importances: Callable[[str], np.ndarray]

    @cached_property
    def draws(self) -> dict[int, list[Record]]:
        """Each draw's records, in the order of their settings."""
        found: dict[int, list[Record]] = {}
        for record in sorted(self.records, key=lambda r: (r.pack.draw, r.pack.settings[0].index)):
            found.setdefault(record.pack.draw, []).append(record)
        return found

    def rows(self, draw: int) -> DrawRows:
        records = self.draws[draw]
        curves = [curve for record in records for curve in record.losses]
        return DrawRows(
            [setting for record in records for setting in record.pack.settings],
            np.repeat(np.arange(len(curves)), [len(curve) for curve in curves]),
            np.concatenate([np.arange(len(curve)) for curve in curves]),
            np.concatenate(curves),
        )

    def scan(self, draw: int, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The wanted rows' numbers and importances (rows, K, p), block by block."""
        start = 0
        for record in self.draws[draw]:
            numbers = start + np.arange(record.losses.size).reshape(record.losses.shape)
            start += record.losses.size
            edges = np.cumsum(list(record.blocks.values()))[:-1]
            for name, rows in zip(record.blocks, np.split(numbers, edges, axis=1), strict=True):
                if (take := wanted[rows]).any():
                    yield rows[take], self.importances(name)[take]
