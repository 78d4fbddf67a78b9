"""Which rows belong together. Every fold, sample and held-out set comes from here."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from raystab.base.streams import stream
from raystab.table.columns import Columns, Kind
from raystab.table.turning import Turning

STRETCHES = 20  # into which a series is cut, and no fewer than any number of folds


@dataclass(frozen=True)
class Rows:
    count: int
    subjects: np.ndarray | None = None  # (n,) codes from 0 up
    time: np.ndarray | None = None  # (n,) with NaN for gaps
    subject_source: str = ""  # for people: where the subjects and the time were found
    time_source: str = ""

    @property
    def independent(self) -> bool:
        return self.subjects is None and self.time is None

    @cached_property
    def series(self) -> np.ndarray:
        """Each row's subject. Without subjects, the table is one series."""
        return np.zeros(self.count, dtype=int) if self.subjects is None else self.subjects

    def take(self, rows: np.ndarray) -> "Rows":
        subjects = None if self.subjects is None else pd.factorize(self.subjects[rows])[0]
        time = None if self.time is None else self.time[rows]
        return replace(self, count=len(rows), subjects=subjects, time=time)

    def sorting(self, marks: np.ndarray, *ties: np.ndarray) -> np.ndarray:
        """The row at each place: subjects by size, each one's rows by time, and else by `marks`."""
        if self.independent:
            return np.lexsort((*ties, marks))
        who, time = self.series, np.zeros(self.count) if self.time is None else self.time
        least = np.full(who.max() + 1, np.inf)
        np.minimum.at(least, who, marks)
        return np.lexsort((*ties, marks, time, who, least[who], np.bincount(who)[who]))

    @cached_property
    def turning(self) -> Turning:
        """For rows that are in the order of `sorting`."""
        return Turning(np.bincount(self.series), self.time is not None)

    def with_trend(self, covariates: Columns) -> Columns:
        """The covariates, and the time as one more."""
        if self.time is None:
            return covariates
        return beside(covariates, self.time_source, self.time, "continuous", [])

    def units(self, least: int = 2) -> np.ndarray:
        """What is resampled whole: a row, a subject or, with fewer than `least`, a stretch."""
        if self.independent:
            return np.arange(self.count)
        if self.series.max() + 1 >= least:
            return self.series
        place = self.sorting(np.arange(self.count)).argsort()
        return place * min(STRETCHES, self.count) // self.count

    def sample(self, most: int) -> np.ndarray:
        """Ascending, and at random: every k-th row would follow a pattern in the file."""
        return np.flatnonzero(self.held_out(most))

    def held_out(self, count: int) -> np.ndarray:
        """A mask of the first whole units that reach `count` rows, the same for every seed."""
        units = self.units(STRETCHES)
        sizes = np.bincount(units)
        place = stream(0, "rows").permutation(len(sizes))
        sizes = sizes[place.argsort()]
        return ((sizes.cumsum() - sizes)[place] < count)[units]

    def folds(self, folds: int, strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each row's fold, with every stratum spread evenly."""
        units = self.units(folds)
        strata = np.bincount(units, strata) / np.bincount(units)
        return (np.argsort(np.lexsort((rng.random(len(strata)), strata))) % folds)[units]

    def digest(self) -> str | None:
        parts = [part.astype(float) for part in (self.subjects, self.time) if part is not None]
        return hashlib.sha256(np.concatenate(parts).tobytes()).hexdigest() if parts else None


def beside(columns: Columns, name: object, values: np.ndarray, kind: Kind, levels: list) -> Columns:
    """With one more column."""
    return columns.beside(Columns([name], values[:, None], [kind], [levels]))
