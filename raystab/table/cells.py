"""Reading cells as people type them: gaps, numbers and labels."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

from raystab.base.errors import InputError

GAPS = ["", "NA", "N/A", "n/a", "na", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", ".", "?"]
# In a column of labels these may be levels ("None", "-"), so they are gaps only among numbers.
_NUMERIC_GAPS = {g.lower() for g in GAPS} | {
    "none",
    "missing",
    "n.a.",
    "\\n",
    "-",
    "--",
    "\u2013",
    "\u2014",
}
_DECORATION = re.compile(
    r"^['=]|[\"$\u20ac\u00a3\u00a5%]|(?<=\d)[\s'\u2019\u00a0\u202f](?=\d{3}(?!\d))"
)
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])(\d\d?|[A-Za-z]{3})\3\d\d(\d\d)?)([ T].*)?"
)


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}(\{thousands}\d{{2,3}})*\{thousands}\d{{3}})"
    return re.compile(rf"[+-]?({whole}(\{decimal}\d*)?|\{decimal}\d+)([eE][+-]?\d+)?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def _plain(cell: str) -> str:
    """One spelling for accents, wide characters and spaces."""
    return " ".join(unicodedata.normalize("NFKC", cell).replace("\0", "").split())


def _bare(cell: str) -> str:
    text = _DECORATION.sub("", _plain(cell)).replace("\u2212", "-").strip()
    return "-" + text[1:-1].strip() if text[:1] + text[-1:] == "()" else re.sub(r"^-\s+", "-", text)


def _number(cell: object, decimal: str) -> float:
    """NaN if the cell is no number."""
    if not isinstance(cell, str):
        try:
            return float(cell)  # type: ignore[arg-type]
        except TypeError:
            return np.nan
    text = _bare(cell)
    if not _NUMBER[decimal].fullmatch(text):
        return np.nan
    return float(text.replace("," if decimal == "." else ".", "").replace(",", "."))


def decimal_mark(cells: Iterable[object]) -> str | None:
    """The mark that most cells with only one possible reading use, if there are any."""
    votes = 0
    for text in (_bare(c) for c in cells if isinstance(c, str) and ("," in c or "." in c)):
        votes += bool(_NUMBER["."].fullmatch(text)) - bool(_NUMBER[","].fullmatch(text))
    return None if not votes else "." if votes > 0 else ","


def _refuse(column: pd.Series, where: np.ndarray, fault: str) -> InputError:
    at = int(np.argmax(where))
    return InputError(
        f"Column {column.name!r}, row {column.index[at]}: {str(column.iloc[at])!r} {fault}"
    )


def check_finite(column: pd.Series, values: np.ndarray) -> None:
    if np.isinf(values).any():
        raise _refuse(column, np.isinf(values), "is infinite. Correct or empty the cell.")


def as_numbers(column: pd.Series, decimal: str | None = None) -> np.ndarray | None:
    """The column as floats with NaN for gaps, or None if it holds labels."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return None
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
        check_finite(column, values)
        return values
    codes, cells = pd.factorize(column.to_numpy(object))
    mark = decimal or decimal_mark(cells)
    # The last entry serves code -1, a cell that pandas already knows to be missing.
    values = np.array([*(_number(c, mark or ".") for c in cells), np.nan])
    gap = np.array([*(str(c).strip().lower() in _NUMERIC_GAPS for c in cells), True])
    stray = np.isnan(values) & ~gap
    if stray[codes].sum() >= max(1, (~gap[codes]).sum() / 2):
        return None
    if stray.any():
        raise _refuse(
            column,
            stray[codes],
            "is not a number, unlike the rest of the column. Correct or empty the cell, leave "
            "the column out with --ignore, or list it in data.categorical.",
        )
    check_finite(column, values[codes])
    grouped = np.array([*("," in str(c) for c in cells), False])
    if mark is None and grouped.any():
        raise _refuse(
            column,
            grouped[codes],
            "may have a decimal comma or a thousands separator. Set data.decimal to ',' or '.'.",
        )
    return values[codes]


def _identity(label: str) -> str:
    """Case is a typing habit in "Yes" and "YES", but it carries the meaning in "Aa" and "AA"."""
    label = label.removesuffix(".")
    return label.casefold() if len(label) > 2 or label.lower() in ("no", *"ynmft") else label


def as_labels(column: pd.Series) -> tuple[np.ndarray, list[object]]:
    """Codes, with NaN for gaps, and the level that each stands for, in sorted order."""
    codes, cells = pd.factorize(column.to_numpy(object))
    texts = [_plain(str(cell)) for cell in cells]
    spelling: dict[str, object] = {}
    for text, cell in zip(texts, cells, strict=True):
        if text not in GAPS:
            spelling.setdefault(_identity(text), text if isinstance(cell, str) else cell)
    position = {key: i for i, key in enumerate(sorted(spelling))}
    recode = [np.nan if t in GAPS else position[_identity(t)] for t in texts]
    return np.array([*recode, np.nan])[codes], [spelling[key] for key in position]


def is_gap(column: pd.Series) -> np.ndarray:
    return (column.isna() | column.astype(str).str.strip().isin(GAPS)).to_numpy()


def holds_dates(column: pd.Series) -> bool:
    cells = column.dropna().head(20).astype(str)
    return len(cells) > 0 and all(_DATE.fullmatch(cell.strip()) for cell in cells)


def as_days(column: pd.Series) -> np.ndarray | None:
    """Dates as days, with NaN for gaps, or None if the column holds no dates."""
    if not holds_dates(column):
        return None
    dates = pd.to_datetime(column, errors="coerce", utc=True)
    return (dates - dates.min()).dt.total_seconds().to_numpy(float) / 86_400
