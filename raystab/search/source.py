"""Where a trial gets its data: it draws the knockoffs and blinds them, on whatever node it runs."""

from dataclasses import dataclass, replace

import numpy as np

from raystab.base.regression import forward_fit
from raystab.base.streams import stream, substream_seed
from raystab.knockoffs.blinding import Keys
from raystab.knockoffs.samplers import Sampler
from raystab.learners.task import Task
from raystab.search.filling import Filling
from raystab.search.pool import Fingerprint
from raystab.table.columns import Columns, standardised
from raystab.table.rows import Rows
from raystab.table.target import Target
from raystab.table.turning import Turning
from raystab.table.whitening import Whitening


@dataclass(frozen=True)
class Source:
    """It is shipped to each node once. Learners get a `Task` from it, and never the source."""

    features: Columns
    real: np.ndarray  # (d, n) float32, the features as `Columns.encoded` gives them
    covariates: np.ndarray  # (c, n) float32
    target: Target  # if it has a row per subject, learners see the subjects' means
    rows: Rows
    filling: Filling | None
    sampler: Sampler
    keys: Keys
    folds: int
    training_seed: int

    def task(self, draw: int) -> Task:
        copies = self.sampler.draw(stream(self.keys.seed, "knockoffs", draw))
        owner, (d, n) = self.features.owner, self.real.shape
        places = self.keys.places(draw)[:, self.keys.hypotheses.groups[owner]]
        x = np.empty((len(places), d, n), np.float32)
        x[places[0], np.arange(d)] = self.real
        for place, copy in zip(places[1:], copies, strict=True):
            x[place, np.arange(d)] = self.features.encoded(copy)[0].T
        return self._task(x, self.keys.hypotheses.groups[owner], self.training_seed, draw)

    def unblinded(self) -> Task:
        """The table itself, with no copy and no groups. It is the same for every seed."""
        return self._task(self.real[None].copy(), np.arange(len(self.real)), 0, 0)

    def _task(self, x: np.ndarray, groups: np.ndarray, training_seed: int, draw: int) -> Task:
        if self.filling:
            self.filling.fill(x)
        rows, given, white = self.rows, self.covariates, Whitening()
        if len(self.target.strata) < rows.count:
            x, given = (_subject_means(rows.turning, a) for a in (x, given))
            rows = Rows(x.shape[2])
        target, inputs = self.target, x.reshape(-1, rows.count)
        always = np.vstack([np.ones((1, rows.count), np.float32), given])
        if len(target.latent) > 1:
            target = replace(target, latent=_equally_noisy(target.latent, always, inputs))
        if not rows.independent:
            white = Whitening.fit(rows.turning, target.latent, always, inputs)
        rng = stream(training_seed, "folds", draw)
        folds = rows.folds(self.folds, self.target.strata, rng)
        seed = substream_seed(training_seed, "training", draw)
        owner, units = self.features.owner, rows.units(self.folds)
        return Task(x, owner, groups, given, target, folds, seed, units, white)

    def fingerprint(self, draw: int, task: Task) -> Fingerprint:
        _, d, n = task.x.shape
        weights = stream(0, "fingerprint").standard_normal(d + n, np.float32)
        slots = task.x @ weights[:n] @ weights[n:] / np.sqrt(d * n)
        return Fingerprint(self.keys.digest(draw), tuple(slots.tolist()))


def _equally_noisy(contrasts: np.ndarray, given: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Learners give all contrasts of classes one noise, though some are far easier than others.

    Any column would then seem to help with the hard ones.
    """
    chosen, slopes = forward_fit(x, contrasts, given)
    left = contrasts - slopes @ np.vstack([given, x[chosen]])
    variances, axes = np.linalg.eigh(left @ left.T / left.shape[1])
    scales = (variances + 0.05) ** -0.5
    return axes * (scales / np.sqrt(np.mean(scales**2))) @ axes.T @ contrasts


def _subject_means(turning: Turning, x: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(standardised(turning.means(x).round(6).T).T, np.float32)
