"""Intervals for an effect that is reported because it was large.

An estimate of z standard errors is taken to be selected with the chance w(z), which rises from 0
to 1 around a threshold. Given selection, its density is then proportional to phi(z - mu) w(z), and
the interval has the mu under which z lies between the 2.5% and the 97.5% quantile. The true w is
not known, so the coverage is measured, and not proved.
"""

import numpy as np
from scipy.special import log_ndtr, ndtri

# In standard errors: how slowly the chance of selection rises, and how far knockoffs lag behind a
# test that knows the null.
SOFTNESS, LAG = 0.5, 0.45
_Z, _MU = np.arange(-9, 16, 0.02), np.arange(-4, 13, 0.05)


def threshold(fdr: float, found: int, hypotheses: int) -> float:
    """The z at which nulls would be a share `fdr` of a list of this length, and the lag."""
    return LAG - float(ndtri(fdr * min(found, hypotheses) / hypotheses / 2))


def selective(z: np.ndarray, cut: float) -> np.ndarray:
    """(3, m) in standard errors: the 95% interval's lower end, the median estimate, the upper end.

    Neither end lies inside the plain interval, which guards against a threshold that is too high.
    Nor does the estimate lose more than two thirds.
    """
    log = log_ndtr((np.abs(_Z) - cut) / SOFTNESS) - (_Z - _MU[:, None]) ** 2 / 2
    density = np.exp(log - log.max(axis=1, keepdims=True))
    below = (density.cumsum(axis=1) - density / 2) / density.sum(axis=1, keepdims=True)
    levels, size = np.array([0.025, 0.5, 0.975]), np.abs(z)
    found = size + ndtri(levels)[:, None]
    for i in np.flatnonzero(size < min(cut + 6, 10)):
        at = np.searchsorted(_Z, size[i] - 0.01)
        low, middle, high = np.interp(levels, 1 - below[:, at], _MU) + size[i] - _Z[at]
        found[:, i] = (
            min(low, found[0, i]),
            np.clip(middle, size[i] / 3, size[i]),
            max(high, found[2, i]),
        )
    return np.where(z < 0, -found[::-1], found)
