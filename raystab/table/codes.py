"""Numbers that stand for a gap, such as -999."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from raystab.base.errors import InputError
from raystab.config import Data
from raystab.table import cells

_NINES = [10**digits - 1 for digits in range(1, 11)]
_USUAL = [
    *(nines - less for nines in _NINES for less in (0, 1, 2)),
    *(nines // 9 * digit for nines in _NINES[1:] for digit in (6, 7, 8)),
    *(nines + part for nines in _NINES[1:] for part in (0.9, 0.99)),
]
_CODES = np.round([-1, *_USUAL, *(-code for code in _USUAL)], 2)


@dataclass(frozen=True)
class _Tail:
    """The outermost values of a column, which lie apart from the rest."""

    values: np.ndarray
    rest: tuple[float, float]
    # "beside" is a code only if another column shows the table to use it.
    verdict: Literal["code", "beside", "doubt"]


def _usual(values: np.ndarray) -> np.ndarray:
    rounded = np.round(values, 2)
    return np.isin(rounded, _CODES) & np.isclose(rounded, values, rtol=1e-7, atol=0)


def _tail(distinct: np.ndarray, counts: np.ndarray, columns: int) -> _Tail | None:
    """`distinct` is sorted from the outside in, in either direction."""
    usual = _usual(distinct)
    run = min(int(np.argmin(np.append(usual, False))), 4, len(distinct) - 2)
    size = 1 + int(np.abs(np.diff(distinct[: max(run, 1) + 1])).argmax())
    values, rest, held = distinct[:size], distinct[size:], int(counts[:size].sum())
    if len(rest) > 2 and usual[-1] and abs(rest[-1] - rest[-2]) > abs(rest[-2] - rest[0]):
        rest = rest[:-1]  # the other end has a code too
    distance, span = abs(values[-1] - rest[0]), abs(rest[-1] - rest[0])
    step = np.abs(np.diff(rest[:6])).mean()
    # In a tail that thins out, this is the most that chance gives for all of the cells to land
    # beyond the empty stretch, in any of the table's columns.
    chance = columns * min(1, size * step / distance) ** held
    stands_out = distance >= 2 * step and held > 1 and chance < 1e-4
    scale = step == 1 and span == len(rest) - 1  # answers coded 1, 2, 3 ...
    wide = np.abs(values).min() > 10

    def judged(verdict: Literal["code", "beside", "doubt"]) -> _Tail:
        return _Tail(values, (rest.min(), rest.max()), verdict)

    if not usual[0]:
        odd = stands_out and distance > 5 * span and (scale or len(rest) >= 10)
        return judged("doubt") if odd and values[0] != 0 else None
    if values[0] in (7, 8):
        return None
    far = distance >= max(span, 3 * step) and (wide or scale or values[0] < 0)
    if values.max() <= -7 and rest.min() >= 0 and (far or wide or held > 1):
        return judged("code")
    if far:
        remote = abs(values[0]) >= 999 and distance > 10 * span
        return judged("code" if remote or (held > 1 and chance < 0.05) else "beside")
    return judged("doubt") if stands_out else None


def find_codes(
    names: Sequence[Hashable],
    parts: Iterable[np.ndarray],
    keep: Collection[Hashable],
    among: np.ndarray,
) -> dict[int, list[float]]:
    """The codes in each column that has any. A part is (columns, n), sorted, with NaN last."""
    columns = (pair for part in parts for pair in zip(part, _suspect(part), strict=True))
    tails = [
        (j, tail)
        for j, (column, suspect) in enumerate(columns)
        if suspect and among[j] and names[j] not in keep
        for tail in _tails(column[~np.isnan(column)], len(names))
    ]
    used = {value for _, tail in tails if tail.verdict == "code" for value in tail.values}
    found: dict[int, list[float]] = {}
    for j, tail in tails:
        if tail.verdict == "code" or used.issuperset(tail.values):
            found.setdefault(j, []).extend(tail.values.tolist())
        elif tail.verdict == "doubt":
            name, listed = str(names[j]), ", ".join(f"{value:.10g}" for value in tail.values)
            raise InputError(
                f"Column {name!r} has {listed} in several rows, apart from its other values "
                f"({tail.rest[0]:.4g} to {tail.rest[1]:.4g}). If that stands for a gap, set "
                f"data.missing to {{{name!r}: [{listed}]}}. If it is a real value, list the column "
                "in data.keep."
            )
    return found


def _suspect(ordered: np.ndarray) -> np.ndarray:
    if ordered.shape[1] < 3:
        return np.zeros(len(ordered), dtype=bool)
    each, last = np.arange(len(ordered)), np.sum(~np.isnan(ordered), axis=1).clip(1) - 1
    ends = np.stack([ordered[:, 0], ordered[each, last]])
    repeated = ends == np.stack([ordered[:, 1], ordered[each, last - 1]])
    suspect = _usual(ends) | (repeated & (ends % 1 == 0) & (np.abs(ends) >= 20))
    return suspect.any(axis=0) & (ends[1] - ends[0] >= 3)


def _tails(column: np.ndarray, columns: int) -> list[_Tail]:
    distinct, counts = np.unique(column, return_counts=True)
    found: list[_Tail] = []
    for direction in (1, -1):
        distinct, counts = distinct[::direction], counts[::direction]
        while len(distinct) > 2 and (tail := _tail(distinct, counts, columns)):
            found.append(tail)
            distinct, counts = distinct[len(tail.values) :], counts[len(tail.values) :]
    return found


def codes_beyond(values: np.ndarray, low: float, high: float) -> list[float]:
    """The codes in a column whose real values are known to run from `low` to `high`."""
    distinct, span = np.unique(values[_usual(values)]), max(high - low, 3)
    far = (distinct <= low - span) | (distinct >= high + span) | ((distinct <= -7) & (low >= 0))
    return distinct[far & ~np.isin(distinct, (7, 8))].tolist()


def code_phrase(codes: list[float]) -> str:
    listed = " and ".join(f"{code:.10g}" for code in sorted(np.round(codes, 2)))
    return f"{listed} {'is a code' if len(codes) == 1 else 'are codes'} for a gap"


def blank_declared(
    frame: pd.DataFrame, data: Data, changes: dict[Hashable, list[str]]
) -> pd.DataFrame:
    """Empty the cells that `data.missing` lists, and add each column's phrase to `changes`."""
    if not data.missing:
        return frame
    frame = frame.copy(deep=False)
    for name, column in list(frame.items()):
        listed = data.missing.get(str(name), []) if isinstance(data.missing, dict) else data.missing
        numbers = pd.to_numeric(pd.Series(listed, dtype=object), errors="coerce").dropna()
        found = column.isin(numbers)
        if listed and column.dtype.kind not in "fiub":
            found |= column.astype(str).map(cells.plain).isin(listed)
        if found.any():
            frame[name] = column.mask(found)
            changes.setdefault(name, []).append("the values in data.missing are gaps")
    return frame
