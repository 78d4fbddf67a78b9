"""Numbers with separators, units and limits of detection."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from raystab.table.cells.labels import is_yes_or_no
from raystab.table.cells.text import GAPS, NO_VALUE, plain, refuse

_GAPS = {gap.lower() for gap in GAPS} | NO_VALUE | {"none"}
_BELOW = re.compile(r"(?i)< ?l?(lo[dq]|dl|mdl)|bdl|bl[dq]|bql|not detected|undetect(ed|able)")
_CURRENCY = re.compile(r"[$\u20ac\u00a3\u00a5]|^(?:EUR|USD|GBP|CHF)")
_DECORATION = re.compile(rf"^['=]|\"|{_CURRENCY.pattern}|(?<=\d)[\s'\u2019](?=\d{{3}}(?!\d))")
_MINUS_LAST = re.compile(r"^([\d.,]*[.,]\d+)-$")  # as ledgers write it; 2- may be a grade
_PARTS = re.compile(
    r"(?P<bound>[<>]=?|[\u2264\u2265])? ?(?P<open>\()?(?P<sign>[+-]?) ?"
    r"(?P<digits>[\d.,]+([eE][+-]?\d+)?)(?P<more>\+)? ?"
    r"(?P<unit>%|(\u00b0|/|[^\W\d_])[\w/\u00b0^. ]{0,14})?(?(open)\))"
)


def _spelling(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}(\{thousands}\d{{2,3}})*\{thousands}\d{{3}})"
    return re.compile(rf"({whole}(\{decimal}\d*)?|\{decimal}\d+)([eE][+-]?\d+)?")


_SPELLING = {".": _spelling(".", ","), ",": _spelling(",", ".")}


class _Cell(NamedTuple):
    digits: str = ""  # as typed, without a sign; empty if the cell is no text with a number
    factor: float = np.nan  # the sign; or the value, if the cell is a number already
    bound: str = ""
    unit: str = ""

    def value(self, decimal: str) -> float:
        if not self.digits:
            return self.factor
        if not _SPELLING[decimal].fullmatch(self.digits):
            return np.nan
        digits = self.digits.replace("," if decimal == "." else ".", "")
        return self.factor * float(digits.replace(",", "."))


def _parsed(cell: object) -> _Cell:
    if not isinstance(cell, str | bytes):
        try:
            return _Cell(factor=float(cell))  # type: ignore[arg-type]
        except (TypeError, ValueError):
            return _Cell()
    text = _DECORATION.sub("", plain(cell)).replace("\u2212", "-").strip()
    if not (found := _PARTS.fullmatch(_MINUS_LAST.sub(r"-\1", text))):
        return _Cell()
    sign = -1 if found["open"] or found["sign"] == "-" else 1
    bound = found["bound"] or (">=" if found["more"] else "")
    return _Cell(found["digits"], sign, bound, (found["unit"] or "").casefold().removesuffix("."))


def number(cell: object, decimal: str | None = None) -> float:
    """One cell's number, whatever its unit or bound, or NaN."""
    parsed = _parsed(cell)
    return parsed.value(_mark([parsed]) or decimal or ".")


def is_word(cell: str) -> bool:
    """Whether the text could not stand in a column of numbers."""
    return cell.lower() not in _GAPS and not _BELOW.fullmatch(cell) and bool(np.isnan(number(cell)))


def _mark(cells: Iterable[_Cell]) -> str | None:
    votes = sum(
        bool(_SPELLING["."].fullmatch(cell.digits)) - bool(_SPELLING[","].fullmatch(cell.digits))
        for cell in cells
    )
    return None if not votes else "." if votes > 0 else ","


def decimal_mark(cells: Iterable[object]) -> str | None:
    """The mark that most cells with only one possible reading use, if there are any."""
    return _mark(_parsed(c) for c in cells if isinstance(c, str) and ("," in c or "." in c))


def _column_mark(cells: list[_Cell], decimal: str | None) -> str | None:
    """The column's own evidence comes before the file's. None where the reading is in doubt."""
    marked = [cell.digits for cell in cells if not cell.digits.isdigit() and cell.digits]
    bare = [int(cell.digits) for cell in cells if cell.digits.isdigit() and int(cell.digits)]
    # Decimals are padded or they are not, so 1.250 beside 7 has a thousands separator. So has 1.234
    # beside 950, which would otherwise lie far above every number with decimals.
    grouped = [digits for digits in marked if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits)]
    above = bare and grouped and np.median(bare) > 30 * max(int(d[:-4]) for d in grouped)
    thousands = {digits[-4] for digits in grouped if above or (bare and digits[-1] == "0")}
    if own := _mark(cells):
        return decimal if decimal and own in thousands else own
    if decimal or not marked:
        return decimal or "."
    if len(thousands) == 1:
        return "," if "." in thousands else "."
    return None if bare or any("," in digits for digits in marked) else "."


def check_finite(column: pd.Series, values: np.ndarray) -> None:
    if np.isinf(values).any():
        raise refuse(column, np.isinf(values), "is infinite. Correct or empty the cell.")


def as_numbers(
    column: pd.Series, decimal: str | None = None, changes: list[str] | None = None
) -> np.ndarray | None:
    """The column as floats with NaN for gaps, or None if it holds labels.

    `changes` gains a phrase for each way in which cells were not taken as they stand.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return None
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
        check_finite(column, values)
        return values
    codes, distinct = pd.factorize(column.to_numpy(object))
    # The last entry serves code -1, a cell that pandas already knows to be missing.
    texts = [*map(plain, distinct), ""]
    cells = [*map(_parsed, distinct), _Cell()]
    counts = np.bincount(codes % len(cells), minlength=len(cells))
    mark = _column_mark(cells, decimal)
    values = np.array([cell.value(mark or ".") for cell in cells])
    gap = np.array([text.lower() in _GAPS for text in texts])
    below = np.array([bool(_BELOW.fullmatch(text)) for text in texts])
    units, bounds = np.array([c.unit for c in cells]), np.array([c.bound for c in cells])
    unit = _unit(units[~gap], counts[~gap], values[~gap])
    values[~np.isin(units, ("", "%", unit))] = np.nan
    stray = np.isnan(values) & ~gap & ~below
    measured = np.unique(values[~np.isnan(values) & (bounds == "")])
    if not gap.all() and (
        len(measured) < (1 if not unit else 6 if stray.any() else 2)
        or is_yes_or_no(text for text, empty in zip(texts, gap, strict=True) if not empty)
        or (counts[stray].sum() >= counts[~gap].sum() / 2 and len(measured) <= 10 * stray.sum())
        or np.sum(stray & (units == "")) >= max(10, counts[~gap].sum() / 5)  # free text
    ):
        return None
    if stray.any():
        raise refuse(
            column,
            stray[codes],
            f"is not a number{f' in {unit}' * bool(unit)}, unlike the rest of the column. Correct "
            "the cell, list it in data.missing if it is a gap, leave the column out with "
            "--ignore, or list the column in data.categorical.",
        )
    check_finite(column, values[codes])
    if mark is None:
        raise refuse(
            column,
            np.array([bool(re.search("[.,]", cell.digits)) for cell in cells])[codes],
            "may have a decimal mark or a thousands separator. Set data.decimal to ',' or '.'.",
        )
    signs = np.array(["".join(_CURRENCY.findall(text)) for text in texts])
    if len(set(signs) - {""}) > 1:
        other = (signs != "") & (signs != signs[signs != ""][0])
        raise refuse(column, other[codes], "is in another currency. Convert the column to one.")
    done = [f"the unit {unit!r} is set aside"] if unit else []
    done += [f"{t!r} is a gap" for t, g in zip(texts, gap, strict=True) if g and t not in GAPS]
    if any(text.startswith("#") for text in texts):
        done.append("a spreadsheet's error cells are gaps")
    if mark == "," and any("." in cell.digits for cell in cells):
        done.append("a point separates thousands")
    done += _one_scale(column, codes, values, units == "%")
    done += _tie(values, bounds, below)
    if changes is not None:
        changes += done
    return values[codes]


def _unit(units: np.ndarray, counts: np.ndarray, values: np.ndarray) -> str:
    """The unit that most cells have, or that several have which lie among the bare numbers."""
    tally: Counter[str] = Counter()
    for unit, count in zip(units.tolist(), counts.tolist(), strict=True):
        tally[unit] += count * (unit not in ("", "%"))
    for unit, count in (+tally).most_common(1):
        named, bare = values[units == unit], values[(units == "") & ~np.isnan(values)]
        among = len(named) > 2 and len(bare) and bare.min() <= np.median(named) <= bare.max()
        if 2 * count > counts.sum() or (among and len(unit) > 1):
            return unit
    return ""


def _one_scale(
    column: pd.Series, codes: np.ndarray, values: np.ndarray, percent: np.ndarray
) -> list[str]:
    """Beside 3.62%, a bare number may be 3.62 or 0.0362. Only one may fit the column."""
    bare = ~percent & ~np.isnan(values)
    if not percent.any() or not values[bare].any():
        return []
    fits = []
    for scale in (1, 100):
        few, many = sorted((values[percent], scale * values[bare]), key=len)
        fits.append(many.min() <= np.median(few) <= many.max())
    if fits[0] == fits[1]:
        fewer = percent if percent.sum() < bare.sum() else bare
        raise refuse(
            column,
            fewer[codes],
            "may be on another scale, since only some cells have a percent sign. Give it to all "
            "or to none.",
        )
    values[bare] *= 100 if fits[1] else 1
    return [f"numbers without a percent sign are {'fractions' if fits[1] else 'percentages too'}"]


def _tie(values: np.ndarray, bounds: np.ndarray, below: np.ndarray) -> list[str]:
    """Move cells such as <0.5 just beyond their limit, so that they rank beyond it."""
    if not below.any() and (bounds == "").all():
        return []
    values[below] = np.nanmin(values)
    side = (bounds == ">").astype(int) - ((bounds == "<") | below)
    step = np.nanstd(values) / 100 or 0.5
    values += side * np.where(values == 0, step, np.minimum(step, np.abs(values) / 2))
    return ["cells beyond a limit, such as <0.5 or >200, are ties at that limit"]
