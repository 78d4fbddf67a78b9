"""Which kind of outcome a column is taken for."""

import numpy as np
import pandas as pd

from raystab.base.errors import InputError
from raystab.table import cells, limits
from raystab.table.outcomes import Binary, Continuous, Multiclass, Outcome, Survival

_EVENT_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "dead", "deceased", "died", "death", "event"), 1),
    **dict.fromkeys(("false", "no", "n", "alive", "living", "censored"), 0),
}


def present_rows(y: pd.DataFrame, decimal: str | None) -> np.ndarray:
    """Which rows have an outcome."""
    present = np.ones(len(y), dtype=bool)
    for _, column in y.items():
        numbers = cells.as_numbers(column, decimal)
        present &= ~(cells.is_gap(column) if numbers is None else np.isnan(numbers))
    return present


def type_outcome(y: pd.DataFrame, kind: str, folds: int, decimal: str | None = None) -> Outcome:
    """From one column, or from two: time and event. No cell is a gap."""
    column, name = y.iloc[:, 0], str(y.columns[0])
    if (y.shape[1] == 2) != (kind == "survival") and kind != "auto":
        raise InputError("A survival outcome, and no other, has an event column. See --event.")
    if y.shape[1] == 2:
        return _survival(y, folds, decimal)
    numbers = cells.as_numbers(column, decimal)
    if numbers is None:
        codes, labels = cells.as_labels(column)
        classes = [str(label) for label in labels]
    else:
        distinct, codes = np.unique(numbers, return_inverse=True)
        classes = [f"{value:g}" for value in distinct]
    counts = np.bincount(codes.astype(int))
    if len(classes) < 2:
        raise InputError(f"The outcome {name!r} is constant: every row has {classes[0]!r}.")
    if kind == "auto" and numbers is not None and not _look_like_classes(distinct, counts, folds):
        kind = "continuous"
    if kind == "continuous":
        if numbers is None:
            raise InputError(f"The outcome {name!r} holds labels, so it cannot be continuous.")
        return Continuous(name, numbers)
    if len(classes) > (2 if kind == "binary" else limits.MAX_CLASSES):
        raise InputError(
            f"The outcome {name!r} has {len(classes)} classes. A binary outcome has 2, and the "
            f"limit for a multiclass one is {limits.MAX_CLASSES}."
        )
    if counts.min() < folds:
        raise InputError(
            f"Class {classes[counts.argmin()]!r} of the outcome {name!r} is too small: it has "
            f"{counts.min()} rows, and each of the {folds} folds needs one. Merge or drop the "
            "class, lower search.folds, or set data.outcome=continuous if these are amounts."
        )
    return (Binary if len(classes) == 2 else Multiclass)(name, codes, classes)


def _look_like_classes(distinct: np.ndarray, counts: np.ndarray, folds: int) -> bool:
    """A few evenly spaced codes. A count with a thin tail is an amount."""
    steps = np.diff(distinct)
    few = len(distinct) <= 4 or (
        len(distinct) <= 10 and counts.min() >= max(folds, counts.max() / 5)
    )
    return few and bool(np.allclose(steps, steps[0], rtol=1e-6, atol=0))


def _survival(y: pd.DataFrame, folds: int, decimal: str | None) -> Outcome:
    time, event = y.iloc[:, 0], y.iloc[:, 1]
    times, events = cells.as_numbers(time, decimal), cells.as_numbers(event, decimal)
    if times is None or times.min() < 0 or len(np.unique(times)) < 3:
        raise InputError(
            f"The survival time {time.name!r} must hold numbers from 0 up, with three or more "
            "distinct values. The time comes first and the event second."
        )
    if events is None:
        events = event.astype(str).str.strip().str.lower().map(_EVENT_WORDS).to_numpy(float)
    if not np.isin(events, (0, 1)).all():
        odd = event[~np.isin(events, (0, 1))]
        raise InputError(
            f"Column {event.name!r}, row {odd.index[0]}: {str(odd.iloc[0])!r} does not say whether "
            "the event happened. Code an event as 1 and a censored time as 0."
        )
    if events.sum() < folds:
        raise InputError(
            f"{event.name!r} has {int(events.sum())} events, too few for {folds} folds."
        )
    return Survival(str(time.name), times, events=events)
