"""A long table is worked on a few rows or columns at a time, and kept in narrow numbers."""

from itertools import pairwise

import numpy as np

LONG_ROWS = 8192  # a table with more is long
RUN_CELLS = 2**18


def runs(count: int, each: int, cells: int = RUN_CELLS) -> list[slice]:
    """Even stretches of `count` things with `each` cells, that have at most about `cells`."""
    pieces = min(count, -(-count * each // cells)) or 1
    return [slice(*ends) for ends in pairwise(count * i // pieces for i in range(pieces + 1))]


def row_runs(rows: int, columns: int) -> list[slice]:
    """A table that is not long is one run."""
    return runs(rows, columns) if rows > LONG_ROWS else [slice(0, rows)]


def stored_as(rows: int, usual: type[np.floating] = np.float64) -> type[np.floating]:
    """For latent values. Half precision adds under 1/10,000,000 to their variance."""
    return np.float16 if rows > LONG_ROWS else usual
