"""Dates, as text and as numbers."""

import re

import numpy as np
import pandas as pd

from raystab.table.cells.text import is_gap

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TEXT = re.compile(
    r"(?i)(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?|(19|20)\d{6}(?=[ T]\d)"
    rf"|\d\d?[-/. ]*{_MONTH}[-/., ]*\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}})([ T:].*)?"
)
_NAME = re.compile(r"(?i:(?<![a-z])(date|datum|fecha|dob|dt|timestamp|datetime)(?![a-z]))|Date\b")
LEAST_NUMBER = 10_000  # no smaller number is taken for a date


def _from_numbers(name: object, values: pd.Series) -> pd.Series | None:
    """20210103 under any name; a spreadsheet's serial day or Unix time under a date's name."""
    low, high = values.min(), values.max()
    if low >= 19000101 and high <= 21001231 and not (values % 1).any():
        dates = pd.to_datetime(values.astype("Int64").astype(str), format="%Y%m%d", errors="coerce")
        return dates if dates.count() == values.count() else None
    if _NAME.search(str(name)):
        for least, most, unit in ((LEAST_NUMBER, 60_000, "D"), (3e8, 3e9, "s")):
            if least <= low and high <= most:
                return pd.to_datetime(values, unit=unit)
    return None


def holds_dates(column: pd.Series) -> bool:
    if column.dtype.kind == "M":
        return True
    if column.dtype.kind in "fiu":
        return column.count() > 0 and _from_numbers(column.name, column.astype(float)) is not None
    head = column.dropna().head(100)
    cells = head[~is_gap(head)].astype(str).tolist()
    return sum(bool(_TEXT.fullmatch(cell.strip())) for cell in cells) > 0.8 * len(cells)


def as_days(column: pd.Series) -> np.ndarray | None:
    """Days since the first date, with NaN for gaps, or None if the column holds no dates."""
    if not holds_dates(column):
        return None
    if column.dtype.kind in "fiu":
        return _days(_from_numbers(column.name, column.astype(float)))
    if column.dtype.kind == "M":
        return _days(column)
    codes, cells = pd.factorize(column.astype(str).str.strip())
    cells = cells.str.replace(r"^(\d{4})[/.](\d\d?)[/.]", r"\1-\2-", regex=True)
    parts = cells.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]").astype(float)
    year_first = cells.str.match(r"\d{4}")

    def read(day_first: bool) -> np.ndarray:
        def parsed(which: np.ndarray, flag: bool) -> pd.Series:
            options = {"errors": "coerce", "utc": True, "format": "mixed", "dayfirst": flag}
            return pd.Series(pd.to_datetime(cells[which], **options), np.flatnonzero(which))

        dates = pd.concat([parsed(year_first, False), parsed(~year_first, day_first)])
        return np.append(_days(dates.sort_index()), np.nan)[codes]

    if (parts > 12).any(axis=None) or parts.isna().all(axis=None):
        return read(bool((parts[0] > 12).any()))
    # Nothing tells 01/02 from 02/01 but the course of the dates, which is smoother when right.
    return min(read(True), read(False), key=_roughness)


def _roughness(days: np.ndarray) -> float:
    steps = np.diff(days[~np.isnan(days)])
    return float(np.abs(steps).max(initial=0) / max(1, np.ptp(days[~np.isnan(days)])))


def _days(dates: pd.Series) -> np.ndarray:
    return (dates - dates.min()).dt.total_seconds().to_numpy(float) / 86_400
