"""Where the signals lie among columns that could stand in for one another.

This reads the real table, so the knockoffs do not vouch for it. No seed or draw has a part in it.
"""

from dataclasses import replace

import numpy as np

from raystab.base.regression import forward_fit
from raystab.inference.sets import Located, signals
from raystab.inference.tails import rests_on_few_rows
from raystab.knockoffs.covariance import principal_loadings
from raystab.learners.sparse.posterior import Posterior
from raystab.learners.task import Task
from raystab.table.columns import standardised

COLUMNS = 1200
FACTORS, COLUMNS_PER_FACTOR = 4, 25


def locate(whole: Task) -> Located:
    """Features are numbered as in the task, which has one slot."""
    kept = _promising(whole)
    features, owner = np.unique(whole.owner[kept], return_inverse=True)
    x = np.vstack([whole.x[0, kept], factors := _factors(whole.x[0, kept])])
    owners = np.append(owner, len(features) + np.arange(len(factors)))
    task = replace(whole, x=x[None], owner=owners, groups=np.arange(len(x)))
    posterior = Posterior(task, len(whole.owner) + len(factors))
    samples = posterior.sample()
    starts, d = np.searchsorted(owner, np.arange(len(features))), len(kept)
    held, likeness = samples.held[:, :, :d], posterior.likeness[:d, :d]
    if len(starts) < len(owner):
        held = np.logical_or.reduceat(held, starts, axis=2)
        likeness = np.maximum.reduceat(np.maximum.reduceat(likeness, starts), starts, axis=1)
    found = []
    for signal in signals(held, likeness, whole.features):
        effect = posterior.effect(samples, np.flatnonzero(np.isin(owner, signal["members"])))
        if not rests_on_few_rows(effect, samples.residual + effect, len(whole.owner)):
            signal["size"] = round(
                float(np.linalg.norm(effect) / np.linalg.norm(samples.residual)), 4
            )
            found.append(signal)
    return Located(signals=found, chances=held.mean(axis=(0, 1))).renumbered(
        features, whole.features
    )


def _factors(x: np.ndarray) -> np.ndarray:
    """The main factors compete as columns, so that none takes the credit for what many share."""
    loadings = principal_loadings(x.T, min(FACTORS, len(x) // COLUMNS_PER_FACTOR))
    return standardised(x.T @ loadings).T.astype(np.float32)


def _promising(task: Task) -> np.ndarray:
    """The columns that tell most of the outcome or of its spread, alone or beside the best."""
    x = task.x[0]
    if len(x) <= COLUMNS:
        return np.arange(len(x))
    x, y = task.white(x), task.white(task.target.latent).astype(np.float32)
    given = task.white(np.vstack([np.ones_like(x[:1]), task.covariates]))
    chosen, slopes = forward_fit(x, y, given)
    left = y - slopes @ np.vstack([given, x[chosen]])
    alone = y - np.linalg.lstsq(given.T, y.T, rcond=1e-5)[0].T @ given
    own = np.einsum("ci,in->icn", slopes[:, len(given) :], x[chosen])
    views = np.stack([alone, left, np.abs(left), *(left + own)]).astype(np.float32)
    views -= views.mean(axis=2, keepdims=True)
    views /= np.linalg.norm(views, axis=2, keepdims=True).clip(1e-6)
    best = []
    for part in np.array_split(x, -(-len(x) // COLUMNS)):
        far = np.abs(part).clip(max=4)
        far /= far.std(axis=1, keepdims=True).clip(0.1)
        fits = np.vstack([views @ part.T, views[:3] @ far.T])
        best.append(np.sum(fits**2, axis=1).max(axis=0))
    return np.sort(np.argsort(-np.concatenate(best).round(2), kind="stable")[:COLUMNS])
