"""An order of rows and columns that follows from their content alone.

Everything random happens in this order, so a shuffled or renamed table gives the same list.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from raystab.base.runs import runs
from raystab.table.columns import Columns, standardised
from raystab.table.rows import Rows

_PART_CELLS = 2**17


@dataclass(frozen=True)
class Order:
    marks: np.ndarray  # (n,) a hash of each row, in [0, 1); equal rows have equal marks
    features: np.ndarray  # the column that comes at each place
    covariates: np.ndarray
    every: Rows

    @classmethod
    def of(cls, features: Columns, covariates: Columns, every: Rows) -> "Order":
        """A row is known by its cells and their columns, and a column by its cells and their rows.

        Two rounds tell apart even sparse columns with the same number of ones.
        """
        cells = [_cells(part) for columns in (features, covariates) for part in columns.parts()]
        step = max(1, _PART_CELLS // every.count)
        parts = [part for block in cells for part in np.split(block, range(step, len(block), step))]
        rows = np.zeros(every.count, np.uint64)
        for _ in range(2):
            known, columns, rows = rows, [], np.zeros_like(rows)
            for part in parts:
                mixed = _mixed(part.astype(np.uint64) + known)
                columns.append(_mixed(mixed.sum(axis=1)) | 1)
                rows += columns[-1] @ mixed
        tested, given = np.split(np.concatenate(columns), [len(features.names)])
        return cls(
            (_mixed(rows) >> 11) / 2**53,
            tested.argsort(kind="stable"),
            given.argsort(kind="stable"),
            every,
        )

    def rows(self, *ties: np.ndarray) -> np.ndarray:
        """The row that comes at each place. Equal rows are ordered by `ties`."""
        return self.every.sorting(self.marks, *ties)


@dataclass(frozen=True)
class Sorted:
    """A table in the order of its content, of which a few features are read at a time."""

    whole: Columns
    features: np.ndarray
    rows: np.ndarray

    def take(self, which: np.ndarray) -> Columns:
        features, values = self.features[which], np.empty((len(self.rows), len(which)), order="F")
        for run in runs(len(which), len(self.rows)):
            values[:, run] = self.whole.only(features[run], self.rows).values
        return replace(self.bare(which), values=values)

    def bare(self, which: np.ndarray) -> Columns:
        """Without their rows."""
        return replace(self.whole, values=self.whole.values[:0]).take(self.features[which])

    def parts(self, rows: np.ndarray | slice = slice(None)) -> Iterator[Columns]:
        return self.whole.parts(self.features, self.rows[rows])

    @cached_property
    def widths(self) -> np.ndarray:
        """Each feature's number of encoded columns."""
        return np.bincount(self.whole.owner)[self.features]

    @property
    def owner(self) -> np.ndarray:
        """The feature of each encoded column."""
        return np.repeat(np.arange(len(self.widths)), self.widths)

    def along_genome(self) -> np.ndarray | None:
        """The features in the order of the map, if nearly all are on it."""
        known = self.whole.genome.places if self.whole.genome else {}
        places = [known.get(self.whole.names[j], ("", 0)) for j in self.features.tolist()]
        if places.count(("", 0)) > len(places) / 100:
            return None
        return np.array(sorted(range(len(places)), key=places.__getitem__))


def _cells(columns: Columns) -> np.ndarray:
    """(p, n) whole numbers that do not depend on a column's units."""
    scores = np.where(np.isnan(columns.values), 2**15, standardised(columns.values))
    return (scores.T * 2**12).astype(np.int32)


def _mixed(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser. Sums and products wrap around."""
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)
