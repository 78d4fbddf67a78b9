"""Where the signals lie among columns that could stand in for one another.

This reads the real table, so the knockoffs do not vouch for it. No seed or draw has a part in it.
"""

from dataclasses import replace

import numpy as np

from raystab.inference.sets import Located, signals
from raystab.inference.tails import rests_on_few_rows
from raystab.knockoffs.covariance import principal_loadings
from raystab.knockoffs.residuals import pilot_rows
from raystab.learners.coded import Coded, cells, column_runs
from raystab.learners.sparse.posterior import Posterior
from raystab.learners.task import Task, Whole
from raystab.table.columns import standardised

FACTORS, COLUMNS_PER_FACTOR = 4, 25


def locate(task: Task) -> Located:
    """The task has one slot. Features are numbered as in its table."""
    owner, d = task.owner, len(task.owner)
    whole = task.whole or Whole(np.arange(task.features), task.features, d)
    x = _beside(task.x, factors := _factors(task.x))
    owners = np.append(owner, task.features + np.arange(len(factors)))
    among = whole._replace(columns=whole.columns + len(factors))
    posterior = Posterior(
        replace(task, x=x, owner=owners, groups=np.arange(len(owners)), whole=among)
    )
    samples, starts = posterior.sample(), np.searchsorted(owner, np.arange(task.features))
    held, likeness = samples.held[:, :, :d], posterior.likeness[:d, :d]
    if len(starts) < len(owner):
        held = np.logical_or.reduceat(held, starts, axis=2)
        likeness = np.maximum.reduceat(np.maximum.reduceat(likeness, starts), starts, axis=1)
    found = []
    for signal in signals(held, likeness, whole.features):
        effect = posterior.effect(samples, np.flatnonzero(np.isin(owner, signal["members"])))
        if not rests_on_few_rows(effect, samples.residual + effect, whole.columns):
            signal["size"] = round(
                float(np.linalg.norm(effect) / np.linalg.norm(samples.residual)), 4
            )
            found.append(signal)
    return Located(signals=found, chances=held.mean(axis=(0, 1))).renumbered(
        whole.kept, whole.features
    )


def _factors(x: np.ndarray) -> np.ndarray:
    """The main factors compete as columns, so that none takes the credit for what many share."""
    _, d, n = x.shape
    pilot = cells(x, np.arange(d), np.arange(n)[pilot_rows(n, d)])
    loadings = principal_loadings(pilot.T, min(FACTORS, d // COLUMNS_PER_FACTOR))
    scores = np.zeros((n, loadings.shape[1]))
    for run in column_runs(x.shape):
        scores += x[0, run].T @ loadings[run]
    return standardised(scores).T.astype(np.float32)


def _beside(x: np.ndarray, more: np.ndarray) -> np.ndarray:
    """x (1, d, n), with `more` columns."""
    return x.beside(more[None]) if isinstance(x, Coded) else np.hstack([x, more[None]])
