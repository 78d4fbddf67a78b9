"""Compiled loops over float32 vectors. They release the GIL, so draws run side by side."""

import numpy as np
from numba import njit

kernel = njit(nogil=True, cache=True, fastmath=True, error_model="numpy")


@kernel
def dot(a: np.ndarray, b: np.ndarray) -> np.float32:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def add(to: np.ndarray, term: np.ndarray, weight: np.float32) -> None:
    for i in range(len(to)):
        to[i] += weight * term[i]
