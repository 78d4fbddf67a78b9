"""Rows that repeat each other, exactly or nearly.

Among independent rows, the distances to the nearest ones grow smoothly. A repeat lies before a
jump. That holds in a sparse table too, where rows that match by chance have others a cell away.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from raystab.base.errors import InputError
from raystab.table.dependence import Witness
from raystab.table.rows import Rows

MATERIAL = 0.05  # the mean number of repeats that a row must have
NEIGHBOURS, JUMP, SURPRISE = 30, 2.0, 12.0
_PROBES, _PART_CELLS, _MOST_ROWS = 200, 2**21, 200_000


def repeats(witness: Witness) -> np.ndarray | None:
    """A code that each row shares with its repeats, or None if there are too few to matter."""
    z = witness.scores
    n, measured = len(z), sum(kind == "continuous" for kind in witness.sample.kinds)
    equal = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(z, copy=False), index=False))[0]
    first = np.unique(equal, return_index=True)[1]
    if len(first) < 8:
        return None
    space = _Space(z if len(first) == n else z[first])
    probes = Rows(len(first)).sample(_PROBES)
    sizes = np.bincount(equal)
    copied = np.flatnonzero(sizes > 1)
    near = space.links(probes)
    if len(near) >= MATERIAL * len(probes) / 2:
        if len(first) > _MOST_ROWS:
            raise InputError(
                "Many rows nearly repeat each other, and there are too many to compare them all. "
                "Name their --subject, or use --subject none if they are independent."
            )
        # Once some repeats are certain a smaller jump will do, since only a missed one does harm.
        near = space.links(np.arange(len(first)), 0.4 if measured >= 3 else 1)
    elif not len(copied):
        return None
    graph = sparse.coo_array((np.ones(len(near)), near.T), shape=(len(first),) * 2)
    # Equal rows are repeats if the distance to the nearest other row is a jump.
    alone = np.zeros(len(first), dtype=bool)
    alone[copied] = space.isolated(copied)
    alone[near.ravel()] = True
    labels = connected_components(graph, directed=False)[1][equal]
    codes = pd.factorize(np.where(alone[equal], labels, n + np.arange(n)))[0]
    if np.mean(np.bincount(codes)[codes] - 1) < MATERIAL:
        return None
    if measured >= 3:
        return codes
    # Haplotypes and the like match by chance, far from all others. Only repeats share their errors.
    order = codes.argsort(kind="stable")
    same = np.diff(codes[order]) == 0
    shared = witness.outcome and witness.shared_error(order[1:][same], order[:-1][same]) > 0.3
    return codes if shared else None


class _Space:
    """Distinct rows. No distance counts as less than the usual step between a column's values."""

    def __init__(self, z: np.ndarray) -> None:
        self.z, self.norms = z, np.einsum("ij,ij->i", z, z)
        steps = np.diff(np.sort(z[: 5 * _PROBES], axis=0), axis=0)
        self.floor = float(np.median(steps.sum(axis=0) / np.sum(steps > 0, axis=0).clip(1))) ** 2
        self.count = min(NEIGHBOURS, len(z) // 2)
        far = np.log(self._nearest(Rows(len(z)).sample(_PROBES))[0][:, self.count // 2 :])
        ranks = np.arange(self.count // 2 + 1, self.count)
        dimension = 1 / max(float(np.mean(np.diff(far) * ranks)), 1e-3)  # Levina and Bickel's
        # By chance, dimension x the log of the ratio of two distances is at most exponential.
        self.jump = max(np.log(JUMP), SURPRISE / dimension)

    def _nearest(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Distances, ascending, and the rows at them."""
        distances, others = [], []
        step = max(1, self.z.shape[1] // 8, _PART_CELLS // len(self.z))
        for part in np.array_split(rows, 1 + len(rows) // step):
            squares = self.norms - 2 * self.z[part] @ self.z.T + self.norms[part, None]
            squares[np.arange(len(part)), part] = np.inf
            near = np.argpartition(squares, self.count - 1)[:, : self.count]
            near = np.take_along_axis(near, np.take_along_axis(squares, near, 1).argsort(), 1)
            distances.append(np.sqrt(np.take_along_axis(squares, near, 1).clip(0) + self.floor))
            others.append(near)
        return np.vstack(distances), np.vstack(others)

    def links(self, rows: np.ndarray, share: float = 1) -> np.ndarray:
        """(links, 2): each of `rows` with those before its first jump, or that share of one."""
        distances, others = self._nearest(rows)
        jumps = np.diff(np.log(distances)) > share * self.jump
        before = np.where(jumps.any(axis=1), jumps.argmax(axis=1) + 1, 0)
        at, rank = np.nonzero(np.arange(self.count) < before[:, None])
        return np.column_stack([rows[at], others[at, rank]])

    def isolated(self, rows: np.ndarray) -> np.ndarray:
        return np.log(self._nearest(rows)[0][:, 0] / np.sqrt(self.floor)) > self.jump
