"""Reading cells as people type them: gaps, numbers, labels and dates."""

from raystab.table.cells.dates import as_days, holds_dates
from raystab.table.cells.labels import BLANK, as_labels, is_ordered, is_tick
from raystab.table.cells.numbers import as_numbers, check_finite, decimal_mark, number
from raystab.table.cells.text import GAPS, is_gap, plain, refuse

__all__ = [
    "BLANK",
    "GAPS",
    "as_days",
    "as_labels",
    "as_numbers",
    "check_finite",
    "decimal_mark",
    "holds_dates",
    "is_gap",
    "is_ordered",
    "is_tick",
    "number",
    "plain",
    "refuse",
]
