"""Ridge regression whose penalties the data choose, by MacKay's evidence, without folds."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from raystab.estimates.families import Family
from raystab.estimates.fitting import Regression

_ROUNDS, _LEAST_CLASSES = 20, 0.1  # a prior's widest is about 3 log odds per standard deviation


def ridge(families: list[Family], x: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Weights (outputs, columns). Columns of one kind share a penalty; the first column is 1.

    Classes take turns, each with the others as its offset, which fits the multinomial model.
    """
    n, least = len(x), min(_LEAST_CLASSES, 2.5 * families[0].ridge)
    weights, bases = np.zeros((len(families), x.shape[1])), np.array([f.base for f in families])
    # At the start, the columns of a kind together have the variance of the noise.
    penalties = np.bincount(kinds, np.mean(x**2, axis=0)).clip(least)
    for _ in range(_ROUNDS):
        used, squares, before = np.zeros(len(penalties)), np.zeros(len(penalties)), weights.copy()
        for c, family in enumerate(families):
            if len(families) > 1:
                others = np.delete(x @ weights.T + bases, c, axis=1)
                family = replace(family, offset=-logsumexp(others, axis=1))
            fit = Regression(family, np.arange(n)).fit(x, weights[c], penalties[kinds], steps=1)
            weights[c] = fit.beta
            determined = (1 - penalties[kinds] * np.diag(fit.inverse))[1:]
            noise = family.dispersion(fit.local, max(1, n - 1 - determined.sum()))
            used += np.bincount(kinds[1:], determined, len(used))
            squares += np.bincount(kinds[1:], fit.beta[1:] ** 2, len(used)) / noise
        penalties = (used / squares.clip(1e-12)).clip(penalties / 10, penalties * 10)
        penalties = penalties.clip(least, 1e9)
        if np.sum((x @ (weights - before).T) ** 2) < 1e-4 * n * noise:
            break
    weights[:, 0] += bases
    return weights
