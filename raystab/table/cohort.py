"""Another table, read as the one that a predictor was fitted on.

A cell means what it would have meant there, whatever other rows come with it.
"""

import re
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from raystab.base.errors import InputError, suggest
from raystab.config import Config, Data, OutcomeKind
from raystab.table import cells, keys, limits
from raystab.table.codes import blank_declared, code_phrase, codes_beyond
from raystab.table.columns import Columns
from raystab.table.dataset import has_labels, outcome_columns, outcome_decimal
from raystab.table.depth import MEASURES
from raystab.table.events import survival
from raystab.table.frames import as_frame
from raystab.table.notes import NOTES, by_change, noted, some
from raystab.table.outcome_kinds import as_count, read_exposure, read_outcome
from raystab.table.outcomes import Binary, Continuous, Multiclass, Ordered, Outcome
from raystab.table.rows import Rows


class Known(NamedTuple):
    """What a column held: its labels, or the limits of its numbers."""

    levels: list[str]
    limits: tuple[float, float]


@dataclass(frozen=True)
class Cohort:
    frame: pd.DataFrame  # with its names as text
    by_label: bool
    data: Data
    decimal: str | None
    notes: list[str]

    @classmethod
    def of(cls, table: Any, data: Data, names: list[str]) -> "Cohort":
        """`names` are those that will be looked for."""
        frame = respelt(as_frame(table), names)
        decimal = frame.attrs.get("decimal") or (None if data.decimal == "auto" else data.decimal)
        notes, frame = list(frame.attrs.get(NOTES, [])), frame.rename(columns=str)
        frame.attrs = {}
        if not len(frame):
            raise InputError("The table has no rows.")
        return cls(frame, has_labels(table), data, decimal, notes)

    def columns(self, known: Mapping[str, Known], depth: list[str]) -> Columns:
        """`depth` has the columns from which the covariates of that name are computed."""
        derived = [name for name in known if depth and name in MEASURES]
        wanted = list(dict.fromkeys([n for n in known if n not in derived] + depth * bool(derived)))
        if absent := [name for name in wanted if name not in self.frame]:
            why = " The depth of a row is computed from all its counts." * (absent[0] not in known)
            raise InputError(
                f"The table lacks {len(absent)} of the {len(wanted)} columns that the predictor "
                f"needs: {some(absent, 20)}.{why} {suggest(absent[0], self.frame)} A column that "
                "was not measured may be added empty."
            )
        changes: dict[Hashable, list[str]] = {}
        frame, read = blank_declared(self.frame[wanted], self.data, changes), {}
        for name in wanted:
            done, was = changes.setdefault(name, []), known.get(name, Known([], (0, np.inf)))
            if was.levels:
                read[name] = _labels(frame[name], was.levels, done)
            else:
                read[name] = self._numbers(frame[name], was.limits, done), []
            if name in known and np.isnan(read[name][0]).all():
                done.append("every cell is a gap, so it tells the predictor nothing")
        for name in derived:
            counts = np.nan_to_num(np.column_stack([read[column][0] for column in depth]))
            read[name] = MEASURES[name](counts), []
        self.notes.extend(by_change(changes))
        values = np.array([read[name][0] for name in known]).reshape(-1, len(frame)).T
        if known and (empty := np.isnan(values).all(axis=1)).any():
            self.notes.append(
                f"Rows with none of the predictor's columns get its mean: {empty.sum()}."
            )
        levels = [read[name][1] for name in known]
        return Columns(
            list(known), values, ["categorical" if x else "continuous" for x in levels], levels
        )

    def _numbers(self, column: pd.Series, ends: tuple[float, float], done: list[str]) -> np.ndarray:
        column = column.astype(object) if isinstance(column.dtype, pd.CategoricalDtype) else column
        values = cells.as_numbers(column, self.decimal, done)
        if values is None:  # labels, or too few cells to tell from labels
            values = np.array([cells.number(cell, self.decimal) for cell in column], dtype=float)
            if ends == (0, 1):
                answers = _labels(column, ["no", "yes"], [])[0]
                values = np.where(answers < 2, answers, values)
            if (words := np.isnan(values) & ~cells.is_gap(column)).any():
                raise cells.refuse(
                    column, words, "is not a number, as the predictor needs it to be."
                )
        if column.name not in self.data.keep and (codes := codes_beyond(values, *ends)):
            values = np.where(np.isin(values, codes), np.nan, values)
            done.append(code_phrase(codes))
        span = ends[1] - ends[0]
        if span and np.any((values < ends[0] - span) | (values > ends[1] + span)):
            done.append("values lie far outside those that the predictor knows; check the units")
        return values

    def exposure(self, name: str) -> pd.Series | None:
        return (
            read_exposure(self.frame[name], self.decimal, self.data) if name in self.frame else None
        )

    def outcome(
        self, y: Any, kind: OutcomeKind, classes: list[str], per: str
    ) -> tuple[Outcome, np.ndarray]:
        """Of the kind and with the classes that it had, and a mask of the rows that have it."""
        data = self.data.updated({"outcome": kind})
        given = outcome_columns(y, self.frame, self.by_label, data)[0]
        if given.shape[1] != 1 + (kind == "survival"):
            raise InputError("A survival outcome, and no other, is a time and an event.")
        read, notes = read_outcome(given, outcome_decimal(self.frame, given) or self.decimal, data)
        name, exposure = str(read.columns[0]), self.exposure(per) if per else None
        if per and exposure is None:
            raise InputError(f"The table has the outcome, but not its exposure {per!r}.")
        kept = read.notna().all(axis=1).to_numpy() & (
            exposure is None or exposure.notna().to_numpy()
        )
        if kept.sum() < limits.MIN_ROWS or read[kept].iloc[:, 0].nunique() < 2:
            raise TooFew(
                f"{kept.sum()} rows have the outcome {name!r}. Judging a predictor takes at least "
                f"{limits.MIN_ROWS}, and two different values."
            )
        self.notes.extend(notes)
        column = read[kept].iloc[:, 0]
        if kind == "survival":
            return survival(read[kept], Config(data=data), self.notes), kept
        if kind == "count":
            return as_count(column, None if exposure is None else exposure[kept]), kept
        if kind == "continuous" and column.dtype.kind != "f":
            raise InputError(
                f"The outcome {name!r} holds labels, and the predictor's were numbers."
            )
        if kind == "continuous":
            return Continuous(name, column.to_numpy()), kept
        codes, levels = _labels(column, classes, [])
        if len(levels) > len(classes):
            raise InputError(
                f"The outcome {name!r} has {some(levels[len(classes) :])}, and the predictor knows "
                f"only {some(classes, 20)}. Spell them alike, or leave those rows out."
            )
        made = {"binary": Binary, "ordered": Ordered}.get(kind, Multiclass)
        return made(name, codes, classes), kept

    def rows(self, subject: str, time: str, kept: np.ndarray) -> Rows:
        """By where the first table's subjects and time came from, if it had any."""
        subject = self.data.subject if self.data.subject in self.frame else subject
        frame, rows = self.frame[kept], Rows(int(kept.sum()))
        if self.data.subject == "none":
            return rows
        found = keys.identifiers(frame, [name for name in frame if subject.endswith(f" {name}")])
        if subject in frame:
            codes = keys.codes_of(frame[subject])
            rows = replace(rows, subjects=codes if codes.max() + 1 < len(codes) else None)
        elif subject and (key := next((key for key in found if key.source == subject), None)):
            rows = replace(rows, subjects=key.codes)
        elif subject:
            self.notes.append(
                f"No subjects were found from {subject}, so the rows are taken as independent. If "
                "a subject has several, the intervals are too narrow; --subject names the column."
            )
        if time in frame and (rows.subjects is not None or not subject):
            rows = replace(rows, time=keys.as_time(frame[time]), time_source=time)
        return rows


def respelt(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """A name that is absent goes to the one column that differs only in case and separators."""

    def loose(name: object) -> str:
        return re.sub(r"[\s_.]", "", str(name)).casefold()

    absent, others = set(names) - set(map(str, frame)), [c for c in frame if str(c) not in names]
    if not absent:
        return frame
    counts, spelt = Counter(map(loose, [*others, *absent])), {loose(c): c for c in others}
    found = {
        spelt[loose(n)]: n
        for n in names
        if n in absent and counts[loose(n)] == 2 and loose(n) in spelt
    }
    pairs = [f"{old!r} for {new!r}" for old, new in found.items()]
    return noted(frame.rename(columns=found), [f"Taken: {some(pairs)}."] * bool(pairs))


class TooFew(InputError):
    """Too few rows have the outcome to judge by."""


def _labels(column: pd.Series, levels: list[str], done: list[str]) -> tuple[np.ndarray, list[Any]]:
    """Codes into `levels`, followed by the labels that are new."""
    ticks = levels[0] == cells.BLANK
    known = ["no", levels[1], "yes"] if ticks else levels
    texts = pd.Series([*known, *column.astype(object)], dtype=object, name=column.name)
    texts = texts.map(lambda cell: _spelt(cells.plain(cell)), na_action="ignore")
    codes, found = cells.as_labels(texts)
    own, codes = codes[: len(known)], codes[len(known) :]
    if ticks:
        return 1.0 * (np.isin(codes, own[1:]) | cells.is_tick(texts[len(known) :])), list(levels)
    new = [code for code in range(len(found)) if code not in own]
    if new:
        count = int(np.isin(codes, new).sum())
        done.append(f"a label that the predictor lacks counts as average, in {count:,} of the rows")
    place = {code: i for i, code in enumerate([*own, *new])}
    return pd.Series(codes).map(place).where(~np.isnan(codes)).to_numpy(float), [
        *levels,
        *(found[code] for code in new),
    ]


def _spelt(label: str) -> str:
    """A label that is a number is the same as 2 and as 2.0."""
    whole = label.removesuffix(".0")
    return whole if whole.lstrip("-").isdigit() else label
