"""The largest tables that raystab takes."""

from raystab.base.errors import InputError

MIN_ROWS = 10
MAX_ROWS = 1_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 200_000_000
MAX_BYTES = 2**32
MAX_LEVELS = 200
MAX_CLASSES = 50


def check_size(rows: int, columns: int) -> None:
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(
                f"The table has {count:,} {what} and the limit is {limit:,}. "
                "Take a sample of the rows, or drop columns without looking at the outcome."
            )
