"""How many threads the numerical libraries may use."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import lru_cache

import scipy.linalg  # noqa: F401  its BLAS must be loaded to be limited
from threadpoolctl import ThreadpoolController

SMALL_CELLS = 5_000_000


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@lru_cache(1)
def _libraries(modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import adds one."""
    return ThreadpoolController()


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Hold BLAS, and torch if it is loaded, to `count` threads.

    With one, sums add up in the same order anywhere.
    """
    with ExitStack() as exits:
        if torch := sys.modules.get("torch"):
            exits.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(count)
        exits.enter_context(_libraries(len(sys.modules)).limit(limits=count))
        yield


def threads_for(cells: int) -> AbstractContextManager[None]:
    """On a small table, BLAS's threads would spend their time waiting for each other."""
    return threads(1) if cells < SMALL_CELLS else nullcontext()
