"""The columns that may say whose a row is, where it is from, or when it was measured."""

import re
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raystab.table import cells
from raystab.table.columns import IDENTIFIER, SITE

INDEX = "the index"
_SUBJECT = re.compile(
    r"(?i)([a-z]+[\s_.-])?(subj(ect)?|patient|participant|person|individual|donor|family|household"
    r"|pair|twin|match(ed)?[\s_.-]?set|stratum|litter|mouse|rat|animal|child|user|cluster)"
    r"([\s_.-]?(id|no\.?|nr\.?|num|number|code|name|#))?"
)
_TIME = re.compile(
    r"(?i)((test|visit|study|obs|sample|calendar)[\s_.-]?)?"
    r"(t|time(point|stamp)?|(hour|day|week|month|year)s?|visit|wave|session|occasion|period)"
    r"([\s_.-]?(no\.?|num|number))?"
)
_BIRTH = re.compile(r"(?i)birth|born|\bdob\b")
# What comes before a replicate's number or letter, as in 309_1, P07v2 or 14b.
_STEMS = (r"^(.+)[\s_.:/-][^\s_.:/-]+$", r"^(.*\d)(?:[A-Za-z]+\d+|[A-Za-z])$")


@dataclass(frozen=True)
class Key:
    name: Hashable
    source: str  # for people
    codes: np.ndarray  # a row with a gap has a code of its own

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def names_sites(self) -> bool:
        return bool(SITE.fullmatch(str(self.name)))

    @property
    def names_subjects(self) -> bool:
        return bool(_SUBJECT.fullmatch(str(self.name))) and self.source == str(self.name)


def codes_of(column: pd.Series) -> np.ndarray:
    """In the order of first appearance. Spaces, case and a trailing .0 make no new subject."""
    codes, found = pd.factorize(column.to_numpy(object))
    distinct = pd.Series(found, dtype=object)
    text = distinct.astype(str).str.strip().str.casefold().str.removesuffix(".0")
    known = np.append(pd.factorize(text.mask(cells.is_gap(distinct)))[0], -1)[codes]
    return pd.factorize(np.where(known < 0, -1 - np.arange(len(known)), known))[0]


def with_index(
    x: pd.DataFrame, names: Collection[Hashable]
) -> Iterator[tuple[Hashable, pd.Series]]:
    yield from ((name, x[name]) for name in names)
    if x.index.dtype.kind not in "iu" or x.index.name is not None or x.index.has_duplicates:
        for level, name in enumerate(x.index.names):
            yield INDEX if name is None else name, pd.Series(x.index.get_level_values(level))


def identifiers(x: pd.DataFrame, untested: Collection[Hashable]) -> Iterator[Key]:
    """Those that repeat: by their name, or text that is not tested, or the stem of such text."""
    named = {n for n in x if any(p.fullmatch(str(n)) for p in (IDENTIFIER, SITE, _SUBJECT))}
    for name, column in with_index(x, [n for n in x if n in named or n in untested]):
        text = column.dtype.kind == "O" and not cells.holds_dates(column)
        if not (name in named or name not in x or (text and column.nunique() >= 20)):
            continue
        found = [Key(name, str(name), codes_of(column))]
        if text and found[0].count > len(x) / 2:
            labels = column.astype(str).str.strip()
            stems = (codes_of(labels.str.extract(stem)[0]) for stem in _STEMS)
            found += [Key(name, f"the first part of {name}", codes) for codes in stems]
        yield from (key for key in found if 1 < key.count < len(x))


def as_time(column: pd.Series) -> np.ndarray | None:
    """Days, numbers, or the order of ordered labels."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return column.cat.codes.where(column.notna()).to_numpy(float)
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy(float)
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    days = cells.as_days(column)
    return cells.as_numbers(column) if days is None else days


def times(
    x: pd.DataFrame, untested: Collection[Hashable], subjects: bool
) -> Iterator[tuple[Hashable, np.ndarray]]:
    """Dates, and numbers named like a time. Without subjects those must count evenly upward."""
    named = {name for name in x if _TIME.fullmatch(str(name))}
    for name, column in with_index(x, [n for n in x if n in named or n in untested]):
        if _BIRTH.search(str(name)):
            continue
        if (days := cells.as_days(column)) is not None:
            yield name, days
        elif _TIME.fullmatch(str(name)) and column.dtype.kind in "fiu":
            values = column.to_numpy(float, na_value=np.nan)
            steps = np.diff(np.sort(values))
            if subjects or (steps.min() > 0 and np.mean(np.isclose(steps, steps.min())) > 0.8):
                yield name, values
