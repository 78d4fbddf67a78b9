"""Compiled loops over float32 vectors."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from raystab.base.kernels import compiled

_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy"}
kernel = compiled(no_cfunc_wrapper=True, **_OPTIONS)
# What only kernels call is compiled into them, which is quicker. Python runs it uncompiled.
inner = register_jitable(**_OPTIONS)
# The same, if it makes no array. Counting the references to its arguments can outlast its work.
lean = register_jitable(**_OPTIONS, _nrt=False)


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
