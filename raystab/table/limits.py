"""The largest tables that raystab takes."""

import resource
from contextlib import suppress
from pathlib import Path

import psutil

from raystab.base.errors import InputError

MIN_ROWS = 10
MAX_ROWS = 1_000_000
MAX_COLUMNS = 1_000_000
MAX_CELLS, MAX_TEXT_CELLS = 2_000_000_000, 200_000_000
MAX_BYTES = 2**32
MAX_LEVELS = 200
MAX_CLASSES = 50
SHRINK = "Take a sample of the rows, or drop columns without looking at the outcome."
_HELD = 3  # times that reading and typing hold a table


def check_size(rows: int, columns: int, *, so_far: bool = False) -> None:
    """`so_far` is for a text file, whose rows are being counted."""
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, min(MAX_CELLS, MAX_TEXT_CELLS) if so_far else MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(
                f"The table has {'at least ' * so_far}{count:,} {what} and the limit is "
                f"{limit:,}. {SHRINK}"
            )


def check_room(rows: int, columns: int, itemsize: int = 8) -> None:
    """Before a table is loaded: the limits, and then this machine's memory."""
    check_size(rows, columns)
    need, free = _HELD * itemsize * rows * columns, free_memory()
    if need > free:
        raise InputError(
            f"Reading {rows:,} rows by {columns:,} columns takes about {need / 1e9:.1f} GB of "
            f"memory, and {free / 1e9:.1f} GB is free. {SHRINK}"
        )


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"The file is larger than the limit of {MAX_BYTES // 2**30} GiB. {SHRINK}")


def free_memory() -> int:
    """The bytes that this process may still take: of the machine, its container and `ulimit -v`."""
    own = psutil.Process().memory_info()
    room = [psutil.virtual_memory().available]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            room.append(int(Path("/sys/fs/cgroup", name).read_text()) - own.rss)
    if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        room.append(cap - own.vms)
    return max(0, min(room))
