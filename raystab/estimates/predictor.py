"""Predicting from the discoveries and the covariates."""

from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import expit, softmax

from raystab.base.errors import InputError
from raystab.config import Data, OutcomeKind
from raystab.estimates.families import Cox, families
from raystab.estimates.panel import Panel
from raystab.estimates.records import significant
from raystab.estimates.ridge import ridge
from raystab.estimates.terms import Model, Part
from raystab.table.cohort import Cohort, Known
from raystab.table.columns import Columns
from raystab.table.outcomes import Outcome

_TIMES = 50


class Predictor(BaseModel):
    kind: OutcomeKind
    outcome: list[str]  # its columns
    classes: list[str]
    per: str  # the exposure's column
    model: Model
    depth: list[str]  # the columns from which covariates for the depth are computed
    times: list[float] = []  # evenly spaced, so that none is a row's
    hazards: list[float] = []  # cumulative, at a score of 0

    @classmethod
    def of(cls, panel: Panel, parts: list[Part], depth: list[str]) -> "Predictor":
        outcome, x = panel.outcome, panel.blocks.design(parts)
        kinds = [(part.kind, part.kind == "line" and part.of[0] in panel.given) for part in parts]
        widths = [panel.blocks(part).shape[1] for part in parts]
        codes = np.repeat([1 + kinds.index(kind) for kind in kinds], widths)
        found = families(outcome)
        weights = ridge(found, x, np.append(0, codes).astype(int))
        predictor = cls(
            kind=outcome.kind,
            outcome=outcome.columns,
            classes=outcome.classes,
            per=getattr(outcome, "per", ""),
            model=Model.of(panel.blocks, parts, weights),
            depth=depth,
        )
        if isinstance(cox := found[0], Cox):
            last = significant(np.quantile(outcome.values, 0.95), 2)[0] or cox.times[-1]
            times, total = np.linspace(0, last, _TIMES + 1), cox.hazard(np.exp(x @ weights[0]))
            hazards = np.append(0, total.cumsum())[np.searchsorted(cox.times, times, "right")]
            predictor.times, predictor.hazards = times.tolist(), significant(hazards, 4)
        return predictor

    def read(self, table: Any, data: Data) -> tuple[Cohort, Columns]:
        cohort = Cohort.of(
            table, data, [*self.model.terms, *self.depth, *self.outcome, *filter(None, [self.per])]
        )
        known = {n: Known(term.levels, term.limits) for n, term in self.model.terms.items()}
        return cohort, cohort.columns(known, self.depth)

    def expected(self, scores: np.ndarray, time: float | None = None) -> np.ndarray:
        """(n, outputs): an amount, a rate, or the chance of a class or of an event by `time`."""
        if self.kind == "survival":
            hazard = np.interp(time or 0, self.times, self.hazards)
            return -np.expm1(-hazard * np.exp(scores.clip(max=50)))
        if self.kind == "multiclass":
            return softmax(scores, axis=1)
        if self.kind == "count":
            return np.exp(scores.clip(max=50))
        return expit(scores) if self.kind == "binary" else scores

    def predict(self, cohort: Cohort, columns: Columns, time: float | None) -> pd.DataFrame:
        """Its columns are named for what they hold."""
        scores, name, index = self.model.scores(columns), self.outcome[0], cohort.frame.index
        if time is not None and (self.kind != "survival" or not 0 < time <= self.times[-1]):
            known = f"from 0 to {self.times[-1]:g}" if self.times else "only for a survival outcome"
            raise InputError(f"The time cannot be {time:g}: the predictor has times {known}.")
        if self.kind == "survival" and time is None:
            return pd.DataFrame({"log hazard ratio": scores[:, 0]}, index)
        expected, names = self.expected(scores, time), [f"predicted {name}"]
        if self.kind == "survival":
            names = [f"chance of an event by {time:g}"]
        elif self.kind == "binary":
            names = [f"chance that {name} is {self.classes[-1]}"]
        elif self.kind == "multiclass":
            names = self.classes
        elif self.per and (exposure := cohort.exposure(self.per)) is not None:
            expected = expected * exposure.to_numpy()[:, None]
        elif self.per:
            cohort.notes.append(f"There is no column {self.per!r}, so these are rates.")
            names = [f"predicted {name} per {self.per}"]
        return pd.DataFrame(expected, index, names)


def horizon(outcome: Outcome) -> float:
    """A round time in the middle of the follow-up."""
    return significant(np.median(outcome.values[outcome.values > 0]), 1)[0]
