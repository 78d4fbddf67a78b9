"""Compiled loops over float32 vectors. They release the GIL, so draws run side by side."""

from typing import Any

import numpy as np
from numba import njit

_OPTIONS: dict[str, Any] = {"nogil": True, "cache": True, "fastmath": True, "error_model": "numpy"}
kernel = njit(**_OPTIONS)
# For one that makes no array. Counting the references to its arguments can outlast its work.
lean = njit(**_OPTIONS, _nrt=False)  # type: ignore[call-overload]


@lean
def dot(a: np.ndarray, b: np.ndarray) -> np.float32:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@lean
def add(to: np.ndarray, term: np.ndarray, weight: np.float32) -> None:
    for i in range(len(to)):
        to[i] += weight * term[i]
