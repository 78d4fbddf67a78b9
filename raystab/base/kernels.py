"""Compiled functions, cached on disk. They release the GIL, so draws run side by side."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """The cache is named for the source of the function's whole subpackage.

    By itself, numba misses a change in what a function calls, and fails on the cache of a release
    whose classes are gone.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        function.__qualname__ += f"_{_checksum(function.__module__.split('.')[1]):x}"
        return njit(nogil=True, cache=True, **options)(function)

    return decorate


@cache
def _checksum(subpackage: str) -> int:
    files = sorted((Path(__file__).parents[1] / subpackage).rglob("*.py"))
    return zlib.crc32(b"".join(file.read_bytes() for file in files))
