"""Where a trial gets its data: it draws the knockoffs and blinds them, on whatever node it runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from raystab.base.packing import Packed
from raystab.base.regression import forward_fit
from raystab.base.runs import LONG_ROWS, runs
from raystab.base.streams import stream, substream_seed
from raystab.knockoffs.blinding import Keys
from raystab.knockoffs.samplers import Fitted, Sampler, in_parts, with_streams
from raystab.learners.coded import Coded, cells
from raystab.learners.task import Task, Whole
from raystab.search.filling import Filling
from raystab.search.pool import Fingerprint
from raystab.search.screening import FEWEST_COLUMNS, Coarse, screened
from raystab.table.columns import Columns, standardised
from raystab.table.order import Sorted
from raystab.table.rows import Rows
from raystab.table.target import Target
from raystab.table.turning import Turning
from raystab.table.whitening import Whitening


@dataclass(frozen=True)
class Part:
    """One block of the table, with its sampler."""

    features: Columns  # without their rows
    columns: np.ndarray  # their places among the table's encoded columns
    real: Packed[np.ndarray]  # (d, n) as `Columns.encoded` gives them, times 2^12, which is whole
    filling: Packed[Filling | None]
    sampler: Sampler

    @classmethod
    def of(cls, table: Sorted, block: np.ndarray, rows: Rows, fitted: Fitted) -> "Part":
        bare, reals, gaps = table.bare(block), [], []
        owner, first = bare.owner, table.widths.cumsum()[block] - table.widths[block]
        columns = first[owner] + np.arange(len(owner)) - np.searchsorted(owner, owner)
        for run in runs(len(block), rows.count):
            scores, own = (features := table.take(block[run])).encoded()
            kind = np.int16 if max(scores.max(), -scores.min()) < 7.9 else np.int32
            reals.append(np.ascontiguousarray(scores.T * 2**12, kind))
            gaps.append(np.isnan(features.values).T[own])
        real, filling = np.concatenate(reals), Filling.of(np.concatenate(gaps), rows, fitted.fills)
        if len(block) == len(table.features):
            return cls(bare, columns, Packed(real), Packed(filling), fitted.sampler)
        return cls(bare, columns, Packed.of(real), Packed.of(filling), fitted.sampler)

    def slots(
        self, places: np.ndarray, rng: Generator | None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Runs of the table's columns, each (K, columns, n) with its copies at their `places`."""
        real, filling, owner = self.real.opened(), self.filling.opened(), self.features.owner
        alone = (
            (run, np.empty((0, 0, 0))) for run in runs(len(self.features.names), real.shape[1])
        )
        for run, copies in in_parts(self.sampler, rng) if rng else alone:
            features = self.features.only(np.arange(run.start, run.stop))
            own = slice(*np.searchsorted(owner, (run.start, run.stop)))
            columns, at = self.columns[own], np.arange(own.stop - own.start)
            x = np.empty((len(places), *real[own].shape), np.float32)
            x[places[0, columns], at] = real[own] / np.float32(2**12)
            for place, copy in zip(places[1:, columns], list(copies), strict=True):
                x[place, at] = features.encoded(copy)[0].T
            if filling:
                filling.within(own).fill(x)
            yield columns, x


@dataclass(frozen=True)
class Source:
    """It is shipped to each node once. Learners get a `Task` from it, and never the source."""

    parts: list[Part]
    owner: np.ndarray  # (d,) the feature of each encoded column
    covariates: np.ndarray  # (c, n) float32
    target: Target  # if it has a row per subject, learners see the subjects' means
    rows: Rows
    keys: Keys
    folds: int
    training_seed: int
    room: int | None  # the most columns that a learner is given
    coded: bool  # whether the learners get the slots `Coded`

    def task(self, draw: int) -> Task:
        groups = self.keys.hypotheses.groups[self.owner]
        parts = with_streams(self.parts, stream(self.keys.seed, "knockoffs", draw))
        return self._task(self.keys.places(draw)[:, groups], parts, groups, draw)

    def unblinded(self) -> Task:
        """The table itself, with no copy and no groups. It is the same for every seed."""
        d, plain = len(self.owner), replace(self, training_seed=0, room=FEWEST_COLUMNS)
        parts = [(part, None) for part in self.parts]
        return plain._task(np.zeros((1, d), int), parts, np.arange(d), 0)

    def _task(
        self,
        places: np.ndarray,
        parts: Sequence[tuple[Part, Generator | None]],
        groups: np.ndarray,
        draw: int,
    ) -> Task:
        """Neither a wide table nor a long one is held whole in floats."""
        shape, room = (len(places), len(groups), len(self.target.strata)), self.room or len(groups)
        wide = len(parts) > 1 and room < len(groups)
        x: Any = Coarse(shape) if wide else (Coded if self.coded else _floats)(shape)
        for part, rng in parts:
            for columns, block in part.slots(places, rng):
                x[:, columns] = self._seen(block)
        if not wide:
            return self._on(x, self.owner, groups, draw)

        def task_on(kept: np.ndarray) -> Task:
            features, owner = np.unique(self.owner[kept], return_inverse=True)
            task = self._on(x.take(kept), owner, pd.factorize(groups[kept])[0], draw)
            return replace(task, whole=Whole(features, int(self.owner[-1]) + 1, len(groups)))

        task = screened(x, room, task_on)
        return replace(task, x=Coded.of(task.x)) if self.coded else task

    def _seen(self, x: np.ndarray) -> np.ndarray:
        by_subject = len(self.target.strata) < self.rows.count
        return _subject_means(self.rows.turning, x) if by_subject else x

    def _on(self, x: np.ndarray, owner: np.ndarray, groups: np.ndarray, draw: int) -> Task:
        rows = self.rows if x.shape[2] == self.rows.count else Rows(x.shape[2])
        given, white = self._seen(self.covariates), Whitening()
        target = self.target
        always = np.vstack([np.ones((1, rows.count), np.float32), given])
        if len(target.latent) > 1:
            target = replace(target, latent=_equally_noisy(target.latent, always, x))
        if not rows.independent:
            white = Whitening.fit(rows.turning, target.latent, always, x.reshape(-1, rows.count))
        rng = stream(self.training_seed, "folds", draw)
        folds = rows.folds(self.folds, self.target.strata, rng)
        seed = substream_seed(self.training_seed, "training", draw)
        return Task(x, owner, groups, given, target, folds, seed, rows.units(self.folds), white)

    def fingerprint(self, draw: int, task: Task) -> Fingerprint:
        _, d, n = task.x.shape
        weights = stream(0, "fingerprint").standard_normal(d + n, np.float32)
        slots = task.x @ weights[:n] @ weights[n:] / np.sqrt(d * n)
        return Fingerprint(self.keys.digest(draw), tuple(slots.tolist()))


def _floats(shape: tuple[int, int, int]) -> np.ndarray:
    return np.empty(shape, np.float32)


def _equally_noisy(contrasts: np.ndarray, given: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Learners give all contrasts of classes one noise, though some are far easier than others.

    Any column would then seem to help with the hard ones.
    """
    rows = Rows(x.shape[2]).sample(LONG_ROWS)
    x, y, given = cells(x, np.arange(len(x) * x.shape[1]), rows), contrasts[:, rows], given[:, rows]
    chosen, slopes = forward_fit(x, y, given)
    left = y - slopes @ np.vstack([given, x[chosen]])
    variances, axes = np.linalg.eigh(left @ left.T / left.shape[1])
    scales = (variances + 0.05) ** -0.5
    return axes * (scales / np.sqrt(np.mean(scales**2))) @ axes.T @ contrasts


def _subject_means(turning: Turning, x: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(standardised(turning.means(x).round(6).T).T, np.float32)
