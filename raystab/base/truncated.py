"""Draws from a standard normal that is confined to an interval."""

import numpy as np
from scipy.special import ndtr, ndtri


def truncated_normal(low: np.ndarray, high: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    # The inverse CDF is precise only in the left tail, so intervals on the right are mirrored.
    sign = np.where(low > -high, -1.0, 1.0)
    ends = low * sign, high * sign
    left, right = np.minimum(*ends), np.maximum(*ends)
    below = ndtr(left)
    draw = ndtri(below + rng.random(low.shape) * (ndtr(right) - below))
    return sign * np.where(np.isfinite(draw), draw, np.minimum(right, 8.0)).clip(left, right)
