"""A survival outcome, however its events are coded."""

import re
import warnings

import numpy as np
import pandas as pd

from raystab.base.errors import InputError
from raystab.config import Config
from raystab.table import cells
from raystab.table.notes import some
from raystab.table.outcomes import Survival

# These say what happened. The answers say so only under a name that asks about the event.
_STATES = {
    **dict.fromkeys(("dead", "deceased", "died", "death", "event"), 1),
    **dict.fromkeys(("alive", "living", "censored"), 0),
}
_ANSWERS = {
    **dict.fromkeys(("1", "true", "yes", "y"), 1),
    **dict.fromkeys(("0", "false", "no", "n"), 0),
}
_CENSORING = re.compile(r"(?i)cnsr|(?<![a-z])cens|censor|alive|living|survived|free(?![a-z])")
_R_EVENT = "cens"  # in R's survival data, such as GBSG2 and ACTG 175, 1 is an event
_TIME = re.compile(
    r"(?i)time|day|week|month|year|hour|dur|follow|surv|tenure|until|"
    r"(?<![a-z])(t|tte|fu|os|[dpre]fs|dss|pfi|aval|stop|exit|yrs|mos)(?![a-z])"
)
_HOW = "Name the value that means an event with --event-value, or data.event_value"


def check_meant(y: pd.DataFrame, named: bool) -> None:
    """Two columns that nobody called a time and an event may be two outcomes."""
    first, second = map(str, y.columns)
    remedy = (
        "For survival, pass the tuple (time, event) or set data.outcome=survival. For two "
        "outcomes, use select_many."
    )
    if not named:
        warnings.warn(f"y's two columns are taken for a time and an event. {remedy}", stacklevel=5)
    elif not _TIME.search(first) and second.lower() != "event":
        raise InputError(f"{first!r} and {second!r} do not look like a time and an event. {remedy}")


def survival(y: pd.DataFrame, config: Config, notes: list[str]) -> Survival:
    """From a time and an event, with no gaps. `notes` gains what was taken for an event."""
    time, event = y.iloc[:, 0], y.iloc[:, 1]
    if time.dtype.kind != "f" or time.min() < 0 or time.nunique() < 3:
        raise InputError(
            f"The survival time {time.name!r} must hold numbers from 0 up, with three or more "
            "distinct values. The time comes first and the event second."
        )
    codes, distinct = pd.factorize(event, sort=True)
    values = [f"{v:g}" if isinstance(v, float) else cells.plain(v) for v in distinct]
    if wanted := config.data.event_value:
        happened = _named(event, values, wanted)
        others = [value for value, yes in zip(values, happened, strict=True) if not yes]
        notes.append(
            f"In {event.name}: {some(wanted)} is an event"
            + (f"; censored: {some(others)}." if others else ".")
            + " Competing events count as censored, so effects are on this cause's hazard."
            * (len(others) > 1)
        )
    else:
        happened = _evident(event, values)
        if event.name == _R_EVENT:
            notes.append(
                "In cens, 1 is taken as an event, as in R's data sets. If it marks the censored "
                "rows, use --event-value 0."
            )
    events = np.array(happened, dtype=float)[codes]
    if events.sum() < config.search.folds:
        raise InputError(
            f"{event.name!r} has {int(events.sum())} events, too few for {config.search.folds} "
            "folds."
        )
    return Survival(str(time.name), time.to_numpy(), events=events, event_name=str(event.name))


def _spellings(value: str) -> set[str]:
    """`1:DECEASED` may be named whole or by either part, and yes as 1."""
    parts = {part.strip().removesuffix(".0") for part in (value.lower(), *value.lower().split(":"))}
    return parts | {str(_ANSWERS[part]) for part in parts if part in _ANSWERS}


def _named(event: pd.Series, values: list[str], wanted: list[str]) -> list[bool]:
    for name in wanted:
        if not any(_spellings(name) & _spellings(value) for value in values):
            raise InputError(
                f"Column {event.name!r} never has the event value {name!r}. It has: {some(values)}."
            )
    return [any(_spellings(name) & _spellings(value) for name in wanted) for value in values]


def _evident(event: pd.Series, values: list[str]) -> list[bool]:
    words = [value.lower().rpartition(":")[2].strip() for value in values]
    if not set(words) <= {*_STATES, *_ANSWERS}:
        raise InputError(
            f"Column {event.name!r} has the values {some(values)}, which do not say whether the "
            f"event happened. {_HOW}; the others then count as censored."
        )
    if (
        _CENSORING.search(str(event.name))
        and event.name != _R_EVENT
        and not set(words) <= set(_STATES)
    ):
        raise InputError(
            f"By its name, {event.name!r} may mark the censored rows and not the events. {_HOW}: "
            f"one of {some(values)}."
        )
    return [bool((_STATES | _ANSWERS)[word]) for word in words]
