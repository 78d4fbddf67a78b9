"""Between a table's cells and the latent Gaussian columns that a model of X works on.

A cell confines its latent value to an interval: a point if it is measured, a band if it is one of
many ties, and the whole line if it is missing. A category is a chain of yes-or-no questions, from
its rarest level to its commonest, with a latent column each.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.special import ndtri

from raystab.base.errors import InputError
from raystab.base.runs import runs, stored_as
from raystab.table.columns import Columns, standardised
from raystab.table.storage import compact

# Runs of columns from the first to the last, each with its copies (copies, n, columns).
Parts = Iterator[tuple[slice, np.ndarray]]


@dataclass(frozen=True)
class Latents:
    start: np.ndarray  # (n, D) a value inside each interval
    owner: np.ndarray  # (D,) the feature of each latent column
    bounds: dict[int, tuple[np.ndarray, np.ndarray]]  # of the columns that are not all points

    def on(self, rows: slice) -> "Latents":
        bounds = {j: (low[rows], high[rows]) for j, (low, high) in self.bounds.items()}
        return Latents(self.start[rows].astype(float), self.owner, bounds)


class LinearMargins:
    """Each column is Gaussian as it stands."""

    def __init__(self, features: Columns) -> None:
        for name, levels in zip(features.names, features.levels, strict=True):
            if levels:
                raise InputError(
                    f"Column {name!r} holds labels, which this knockoff model cannot copy. "
                    "Set knockoffs.model to auto, copula or sequential."
                )
        parts = [features.values[:, run] for run in runs(*features.values.shape[::-1])]
        self.mean, self.spread = (
            np.concatenate([moment(part, axis=0) for part in parts])
            for moment in (np.nanmean, np.nanstd)
        )
        self.gaps = np.nonzero(np.isnan(features.values))

    @staticmethod
    def latents(values: np.ndarray) -> Latents:
        z, gaps = np.empty(values.shape, stored_as(len(values)), "F"), np.isnan(values)
        for run in runs(*values.shape[::-1]):
            z[:, run] = standardised(values[:, run])
        bounds = {
            j: (np.where(gaps[:, j], -np.inf, z[:, j]), np.where(gaps[:, j], np.inf, z[:, j]))
            for j in np.flatnonzero(gaps.any(axis=0)).tolist()
        }
        return Latents(z, np.arange(z.shape[1]), bounds)

    def restore(self, latent: Parts) -> Parts:
        """In place."""
        rows, columns = self.gaps
        for run, z in latent:
            z *= self.spread[run]
            z += self.mean[run]
            inside = (run.start <= columns) & (columns < run.stop)
            z[:, rows[inside], columns[inside] - run.start] = np.nan
            yield run, z


class RankMargins:
    """A Gaussian copula. A copy holds its column's own values, placed by the latent ranks."""

    def __init__(self, features: Columns) -> None:
        self.shape, self.tallies = features.values.shape, list(map(_tally, features.values.T))
        self.present = np.packbits(~np.isnan(features.values.T), axis=1)
        self.chains = {
            j: np.argsort(np.bincount(column[~np.isnan(column)].astype(int)), kind="stable")
            for j, column in enumerate(features.values.T)
            if features.kinds[j] == "categorical"
        }

    def latents(self, values: np.ndarray) -> Latents:
        widths = [
            len(self.chains[j]) - 1 if j in self.chains else 1 for j in range(values.shape[1])
        ]
        start, bounds = np.empty((len(values), sum(widths)), stored_as(len(values)), "F"), {}
        questions = (q for j, column in enumerate(values.T) for q in self._questions(j, column))
        for k, question in enumerate(questions):
            low, start[:, k], high, coarse = _bands(question)
            if coarse:
                bounds[k] = low.astype(start.dtype), high.astype(start.dtype)
        return Latents(start, np.repeat(np.arange(len(widths)), widths), bounds)

    def _questions(self, j: int, column: np.ndarray) -> list[np.ndarray]:
        if j not in self.chains:
            return [column]
        place = np.argsort(self.chains[j])[np.nan_to_num(column).astype(int)]
        place = np.where(np.isnan(column), -1, place)
        return [np.where(place < q, np.nan, place == q) for q in range(len(self.chains[j]) - 1)]

    def restore(self, latent: Parts) -> Parts:
        n, p = self.shape
        columns = (one for _, z in latent for one in np.ascontiguousarray(z.transpose(2, 0, 1)))
        for run in runs(p, n):
            cells = [self._placed(j, columns) for j in range(run.start, run.stop)]
            yield run, np.array(cells).transpose(1, 2, 0)

    def _placed(self, j: int, latent: Iterator[np.ndarray]) -> np.ndarray:
        """(copies, n) of feature j, from the next latent columns."""
        z, present = next(latent), np.unpackbits(self.present[j], count=self.shape[0]).view(bool)
        cells, rows = np.full(z.shape, np.nan), np.flatnonzero(present)
        ordered = np.repeat(*self.tallies[j])
        copy = np.arange(len(z))[:, None]
        if j not in self.chains:
            cells[copy, rows[z[:, rows].argsort()]] = ordered
            return cells
        cells[:, rows] = self.chains[j][-1]
        taken = np.tile(~present, (len(z), 1))
        for level, answers in zip(self.chains[j][:-1], chain([z], latent), strict=False):
            best = np.where(taken, np.inf, -answers).argsort()[:, : np.sum(ordered == level)]
            cells[copy, best], taken[copy, best] = level, True
        return cells


def _tally(column: np.ndarray) -> tuple[np.ndarray, np.ndarray | int]:
    """Its values in order, and how often each is repeated. Ties are counted if that is shorter."""
    ordered = np.sort(column[~np.isnan(column)])
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    if 2 * len(starts) > len(ordered):
        return compact(ordered), 1
    return ordered[starts], np.diff(starts, append=len(ordered))


def _bands(column: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Each cell's interval and normal score, and whether ties or gaps are worth drawing."""
    present = ~np.isnan(column)
    _, place, counts = np.unique(column[present], return_inverse=True, return_counts=True)
    shares = np.append(0, counts.cumsum()) / counts.sum()
    edges, middles = ndtri(shares), ndtri((shares[1:] + shares[:-1]) / 2)
    low, middle, high = (np.full(len(column), fill) for fill in (-np.inf, 0.0, np.inf))
    low[present], middle[present], high[present] = edges[place], middles[place], edges[place + 1]
    return low, middle, high, not present.all() or counts.max() > max(2, 0.08 * len(column))


def normal_scores(values: np.ndarray) -> np.ndarray:
    return np.array([_bands(column)[1] for column in values.T]).T


def look_gaussian(parts: Iterable[Columns]) -> bool:
    """No ties, and no more skew or kurtosis than chance gives, in any column or on average."""
    scores = np.empty(0)
    for features in parts:
        if set(features.kinds) != {"continuous"} or np.isnan(features.values).any():
            return False
        z = standardised(features.values)
        square = z * z
        skew = np.mean(square * z, axis=0) / np.sqrt(6 / len(z))
        kurtosis = 3 * np.log(np.mean(square * square, axis=0) / 3) / np.sqrt(24 / len(z))
        scores = np.append(scores, skew**2 + kurtosis**2)
    p = len(scores)
    return bool(scores.max() < 4 * np.log(p) + 20 and scores.mean() < 2.2 + 6 / np.sqrt(p))
