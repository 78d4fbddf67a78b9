"""Hiding which slot is real. Whatever is then computed from the slots keeps the guarantee."""

import numpy as np


def draw_key(groups: np.ndarray, slots: int, rng: np.random.Generator) -> np.ndarray:
    """(K, p): the true slot that each blinded slot holds. A group's members share a shuffle."""
    return rng.permuted(np.tile(np.arange(slots), (groups.max() + 1, 1)), axis=1)[groups].T


def blind(slots: np.ndarray, key: np.ndarray) -> np.ndarray:
    """For `slots` of shape (K, columns, ...), with the real one first."""
    return slots[key, np.arange(key.shape[1])]


def unblind(scores: np.ndarray, key: np.ndarray) -> np.ndarray:
    return blind(scores, key.argsort(axis=0))
