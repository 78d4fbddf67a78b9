"""Which kind of outcome a column is taken for."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from raystab.base.errors import InputError
from raystab.config import Config, Data
from raystab.table import cells, limits
from raystab.table.codes import blank_declared, code_phrase, find_codes
from raystab.table.events import survival
from raystab.table.notes import by_change
from raystab.table.outcomes import Binary, Continuous, Count, Multiclass, Ordered, Outcome

_CLASS_NAME = re.compile(r"(?i)class|type|label|group|cluster|categor|species|diagnos|leiden|digit")
_ORDER_NAME = re.compile(
    r"(?i)rating|grade|stage|score|severity|level|likert|stars|quality|satisf|rank|scale|ecog|nyha"
    r"|pain|count(?![ry])|number|(?<![a-z])(n|num)[\s_.]"
)
_COUNT_NAME = re.compile(
    r"(?i)count(?![ry])|number|(?<![a-z])(n|num)[\s_.]|visits|events|cases|episodes|admissions"
)
_MOST_ORDERED, _FEWEST_COUNTS = 12, 7


def read_outcome(
    y: pd.DataFrame, decimal: str | None, data: Data
) -> tuple[pd.DataFrame, list[str]]:
    """Each column as floats or as a Categorical, with NaN for every gap, and notes on changes."""
    decimal = decimal or (None if data.decimal == "auto" else data.decimal)
    read: list[Any] = []
    changes: dict[Hashable, list[str]] = {}
    for name, column in blank_declared(y, data, changes).items():
        done = changes.setdefault(name, [])
        if (numbers := cells.as_numbers(column, decimal, done)) is None:
            codes, levels = cells.as_labels(column, done, outcome=True)
            whole = np.nan_to_num(codes, nan=-1).astype(int)
            read.append(pd.Categorical.from_codes(whole, levels, cells.is_ordered(column)))
            continue
        ordered, every = np.sort(numbers)[None], np.ones(1, dtype=bool)
        for found in find_codes([str(name)], [ordered], data.keep, every).values():
            numbers = np.where(np.isin(numbers, found), np.nan, numbers)
            done.append(code_phrase(found))
        read.append(numbers)
    frame = pd.DataFrame(dict(enumerate(read)), y.index).set_axis(y.columns, axis=1)
    return frame, by_change(changes)


def read_exposure(column: pd.Series, decimal: str | None, data: Data) -> pd.Series:
    """With NaN for gaps, and for the rows that were never exposed."""
    exposure = read_outcome(column.to_frame(), decimal, data)[0].iloc[:, 0]
    if exposure.dtype.kind != "f" or exposure.min() < 0 or not exposure.max() > 0:
        raise InputError(f"The exposure {column.name!r} must hold times or sizes, from 0 up.")
    return exposure.where(exposure > 0)


def type_outcome(
    y: pd.DataFrame, config: Config, notes: list[str], exposure: pd.Series | None = None
) -> Outcome:
    """From one column of `read_outcome`, or from two: time and event. No cell is a gap."""
    column, name = y.iloc[:, 0], str(y.columns[0])
    kind: str = config.data.outcome
    folds = config.search.folds
    if (y.shape[1] == 2) != (kind == "survival") and kind != "auto":
        raise InputError("A survival outcome, and no other, has an event column. See --event.")
    if exposure is not None and (y.shape[1] == 2 or kind not in ("auto", "count")):
        raise InputError("An exposure goes with an outcome that is a count, and with no other.")
    if y.shape[1] == 2:
        return survival(y, config, notes)
    if config.data.event_value:
        raise InputError("--event-value is a value of the event column. Name that with --event.")
    labels = isinstance(column.dtype, pd.CategoricalDtype)
    if labels:
        used = column.cat.remove_unused_categories().cat
        codes, classes = used.codes.to_numpy(float), [str(label) for label in used.categories]
    else:
        distinct, codes = np.unique(column.to_numpy(), return_inverse=True)
        classes = [f"{value:g}" for value in distinct]
    counts = np.bincount(codes.astype(int))
    if len(classes) < 2:
        raise InputError(
            f"The outcome {name!r} is constant: every row has {classes[0]!r}, or a gap. If a blank "
            "means no, write that in."
        )
    if kind == "count" or exposure is not None or (kind == "auto" and _looks_counted(column)):
        return as_count(column, exposure)
    if kind == "auto" and len(classes) > 2 and not labels:
        kind = _kind_of_numbers(name, distinct, counts, folds)
    elif kind == "auto" and len(classes) > 2 and cells.is_ordered(column):
        kind = "ordered"
    if labels and (kind == "continuous" or (kind == "ordered" and not cells.is_ordered(column))):
        raise InputError(
            f"The outcome {name!r} holds labels, so it cannot be {kind}. Code them as numbers."
        )
    if kind == "continuous":
        return Continuous(name, column.to_numpy())
    if len(classes) > (2 if kind == "binary" else limits.MAX_CLASSES):
        raise InputError(
            f"The outcome {name!r} has {len(classes)} classes. A binary outcome has 2, and the "
            f"limit for others is {limits.MAX_CLASSES}."
        )
    if kind == "ordered" and len(classes) > 2:
        return Ordered(name, codes.astype(float), classes)
    if counts.min() < folds:
        raise InputError(
            f"Class {classes[counts.argmin()]!r} of the outcome {name!r} is too small: it has "
            f"{counts.min()} rows, and each of the {folds} folds needs one. Merge or drop the "
            "class, lower search.folds, or set data.outcome=continuous if these are amounts."
        )
    return (Binary if len(classes) == 2 else Multiclass)(name, codes, classes)


def _whole(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and column.min() >= 0 and not (column % 1).any()


def as_count(column: pd.Series, exposure: pd.Series | None) -> Count:
    if not _whole(column):
        raise InputError(
            f"The outcome {column.name!r} cannot be a count: it must hold whole numbers from 0 up. "
            "For a rate, give the count itself, and its denominator as the exposure."
        )
    sizes = np.ones(len(column)) if exposure is None else exposure.to_numpy()
    per = "" if exposure is None else str(exposure.name)
    return Count(str(column.name), column.to_numpy(), exposure=sizes, per=per)


def _looks_counted(column: pd.Series) -> bool:
    """Whole numbers that are named like a count, or that start at 0 and trail off upward."""
    name = str(column.name)
    if not _whole(column) or column.nunique() < _FEWEST_COUNTS:
        return False
    other = _ORDER_NAME.search(name) or _CLASS_NAME.search(name)
    return bool(
        _COUNT_NAME.search(name) or (column.min() == 0 and column.skew() > 0.5 and not other)
    )


def _kind_of_numbers(name: str, distinct: np.ndarray, counts: np.ndarray, folds: int) -> str:
    """From y and its name alone: a choice that read X could tell it from its copies.

    The FDR holds under each kind. A wrong order costs power, and classes cost the directions.
    """
    steps = np.diff(distinct) / np.diff(distinct).min()
    grid = np.allclose(steps, steps.round(), rtol=1e-6, atol=0)
    ordered, classes = _ORDER_NAME.search(name), _CLASS_NAME.search(name)
    fit = grid and counts.min() >= folds and len(distinct) <= limits.MAX_CLASSES
    if fit and classes and not ordered:
        return "multiclass"
    if not grid or steps.sum() > _MOST_ORDERED - 0.5:
        return "continuous"
    if ordered or not fit or steps.max() > 1.5:
        return "ordered"
    if len(distinct) <= 4:
        thinning = distinct[0] == 0 and (np.diff(counts) < 0).all() and counts[0] > 2 * counts[-1]
        return "ordered" if thinning else "multiclass"
    # Classes are counted from 0 or are many, and their sizes follow no course.
    rating = distinct[0] != 0 and len(distinct) <= 7
    turns = np.diff(np.sign(np.diff(counts)[np.diff(counts) != 0]))
    peaked = counts.max() > 5 * counts.min() or (
        counts.max() > 2 * counts.min() and all(turns <= 0)
    )
    return "ordered" if rating or peaked or len(distinct) > 10 else "multiclass"
