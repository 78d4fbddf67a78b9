"""What a learner sees in a gap. Every slot is filled by the same rule."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from raystab.table.rows import Rows
from raystab.table.turning import Turning


@dataclass(frozen=True)
class Filling:
    columns: np.ndarray  # the encoded columns that have gaps
    gaps: np.ndarray  # (columns, n)
    shared: sparse.csr_array  # (columns, n): what the other columns say of each gap
    turning: Turning | None

    @classmethod
    def of(cls, gaps: np.ndarray, rows: Rows, shared: sparse.csr_array | None) -> "Filling | None":
        """For `gaps` (d, n). None where the mean, which encoding leaves there, is all we know."""
        if shared is None and rows.independent:
            return None
        columns = np.flatnonzero(gaps.any(axis=1))
        if not len(columns):
            return None
        fills = (sparse.csr_array(gaps.shape, dtype="f") if shared is None else shared)[columns]
        return cls(columns, gaps[columns], fills, None if rows.independent else rows.turning)

    def within(self, run: slice) -> "Filling":
        at = slice(*np.searchsorted(self.columns, (run.start, run.stop)))
        return Filling(self.columns[at] - run.start, self.gaps[at], self.shared[at], self.turning)

    def fill(self, x: np.ndarray) -> None:
        """Of (K, d, n) standard scores, which stay on their grid."""
        for slot in x if len(self.columns) else []:
            fills = self.shared.toarray() + self._own(slot[self.columns])
            slot[self.columns] += np.rint(fills * self.gaps * 2**12) / 2**12

    def _own(self, x: np.ndarray) -> np.ndarray | float:
        """From the subject's other rows, or the nearest in time, as far as those predict a cell."""
        if (turning := self.turning) is None:
            return 0.0
        seen = ~self.gaps
        if turning.timed:
            who, at = turning.spread(np.arange(len(turning.sizes))), np.arange(x.shape[1])
            before = np.maximum.accumulate(np.where(seen, at, 0), axis=1)
            after = np.minimum.accumulate(np.where(seen, at, at[-1])[:, ::-1], axis=1)[:, ::-1]
            near = np.stack([np.roll(before, 1, axis=1), np.roll(after, -1, axis=1)])
            usable = np.take_along_axis(seen[None], near, 2) & (who[near] == who) & (near != at)
            total, count = (np.take_along_axis(x[None], near, 2) * usable).sum(0), usable.sum(0)
        else:
            total, count = (
                turning.spread(turning.means(a) * turning.sizes) - a for a in (x, 1.0 * seen)
            )
        guess = total / count.clip(1)
        trust = np.sum(guess * x, axis=1) / np.sum(guess**2 * seen, axis=1).clip(1e-9)
        return trust.clip(0, 1)[:, None] * guess
