"""All that is estimated from a list, in the form in which it is stored."""

from collections import defaultdict
from typing import Any

import numpy as np
from pydantic import BaseModel

from raystab.config import Data
from raystab.estimates.folds import MODELS, comparable
from raystab.estimates.pairs import tested_pairs
from raystab.estimates.panel import FEWEST_UNITS, Panel
from raystab.estimates.performance import MOST_ROWS, Judge, Predicted
from raystab.estimates.predictor import Predictor, horizon
from raystab.estimates.records import Curve, Effect, Pair, Performance, Validated, Ways, significant
from raystab.estimates.replication import replicate
from raystab.estimates.sizes import Refit, curves_needed
from raystab.estimates.terms import Model
from raystab.inference.intervals import threshold
from raystab.table.dataset import Dataset
from raystab.table.rows import Rows

_SEARCHED_ROWS = 20_000  # for curves and pairs
SAME_ROWS = (
    "These seem to be the rows that the predictor was fitted on. Then the figures are too good, "
    "and are no replication."
)


class Estimates(BaseModel):
    chosen: list[int]  # the list that they are for, ascending
    effects: list[Effect]
    curves: list[Curve]
    separated: bool
    pairs: list[Pair]
    predictor: Predictor
    plain: Predictor  # from the covariates alone
    refit: Model  # that the effects come from
    outputs: dict[str, int]  # each discovery's clearest
    performance: Performance | None = None
    validated: Validated | None = None

    @classmethod
    def of(
        cls,
        data: Dataset,
        rows: Rows,
        order: np.ndarray,
        groups: np.ndarray,
        chosen: np.ndarray,
        fdr: float,
    ) -> "Estimates":
        """`order` is the rows' by content, and `chosen` the selected features, strongest first."""
        panel = Panel.of(data, rows, order, groups, chosen)
        blocks, searched = panel.blocks, panel.sampled(_SEARCHED_ROWS)
        tested = tested_pairs(searched, len(groups))
        pairs = [pair.part for pair in tested if pair.q_value <= fdr]
        pairs = [part for part in pairs if part.of[0] not in panel.guests]
        lines = blocks.lines(panel.adjusted)
        shapes = curves_needed(searched, lines + pairs) + pairs
        refit = Refit(panel, lines + shapes)
        paired = Refit(
            searched, blocks.lines(panel.adjusted + panel.guests) + [t.part for t in tested]
        )
        effects = refit.effects(threshold(fdr, max(1, len(panel.leaders)), len(np.unique(groups))))
        clearest = {row["feature"]: row["output"] for row in reversed(effects)}

        def predictor(names: list[str]) -> Predictor:
            parts = blocks.lines(names) + [part for part in shapes if set(part.of) <= set(names)]
            return Predictor.of(panel, parts, list(map(str, data.depth)))

        return cls(
            chosen=sorted(chosen.tolist()),
            effects=effects,
            curves=list(refit.curves(effects)),
            separated=bool(effects) and refit.separated,
            pairs=[
                Pair(
                    first=part.of[0],
                    second=part.of[1],
                    q_value=significant(q, 4)[0],
                    meaning=paired.meaning(part),
                )
                for part, q in tested
                if part.of[0] not in panel.given
            ],
            predictor=predictor(panel.given + panel.members),
            plain=predictor(panel.given),
            refit=refit.model(),
            outputs={name: clearest[j] for name, j in panel.leaders.items() if j in clearest},
        )

    def ways(self, fdr: float) -> dict[int, Ways]:
        """For each feature that has an effect."""
        curved, partners = {curve["feature"] for curve in self.curves}, defaultdict(list)
        for pair in (pair for pair in self.pairs if pair["q_value"] <= fdr):
            partners[pair["first"]].append(pair["second"])
            partners[pair["second"]].append(pair["first"])
        features = dict.fromkeys(row["feature"] for row in self.effects)
        return {
            j: Ways(j in curved, partners[name])
            for j, name in zip(features, self.outputs, strict=True)
        }

    @property
    def used(self) -> int:
        """The number of features in the predictor."""
        return len(self.predictor.model.terms) - len(self.plain.model.terms)

    def judged(self, table: Any, y: Any, data: Data, subject: str, when: str) -> Validated:
        """With y None, the table has the outcome under its old name."""
        predictor, names = self.predictor, self.predictor.outcome
        cohort, columns = predictor.read(table, data)
        y = (tuple(names) if len(names) > 1 else names[0]) if y is None else y
        outcome, kept = cohort.outcome(y, predictor.kind, predictor.classes, predictor.per)
        rows = cohort.rows(subject, when, kept)
        order = rows.sorting(np.arange(rows.count))
        columns, outcome = columns.on(np.flatnonzero(kept)[order]), outcome.take(order)
        rows = rows.take(order)
        if predictor.model.was_fitted_on(columns):
            cohort.notes.append(SAME_ROWS)
        units, at = rows.units(FEWEST_UNITS), rows.sample(MOST_ROWS)
        time = min(horizon(outcome), predictor.times[-1]) if predictor.times else None
        scores = [one.model.scores(columns.on(at)) for one in (predictor, self.plain)]
        models = [
            Predicted(name, comparable(predictor, found), used)
            for name, found, used in zip(MODELS, scores, (self.used, 0), strict=False)
        ]
        judge = Judge(outcome.take(at), units[at], np.zeros(len(at), dtype=int))
        return Validated(
            performance=judge.performance(models, predictor.expected(scores[0], time), time),
            replication=replicate(self.refit, self.outputs, columns, outcome, rows),
            notes=cohort.notes,
        )
