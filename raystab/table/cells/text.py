"""A cell's text, and the ways to write a gap."""

import unicodedata

import numpy as np
import pandas as pd

from raystab.base.errors import InputError

ERRORS = ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"]  # of a spreadsheet
GAPS = ["", "NA", "N/A", "n/a", "na", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", ".", "?"]
GAPS += ERRORS
DASHES = {"-", "--", "\u2013", "\u2014"}
# These may be labels, so they are gaps only among numbers and in an outcome.
NO_VALUE = DASHES | {"missing", "n.a.", "\\n"}


def plain(cell: object) -> str:
    """One spelling for accents, wide characters and spaces."""
    text = cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split())


def is_gap(column: pd.Series) -> np.ndarray:
    return (column.isna() | column.astype(str).str.strip().isin(GAPS)).to_numpy()


def refuse(column: pd.Series, where: np.ndarray, fault: str) -> InputError:
    at = int(np.argmax(where))
    return InputError(
        f"Column {column.name!r}, row {column.index[at]}: {str(column.iloc[at])[:60]!r} {fault}"
    )
