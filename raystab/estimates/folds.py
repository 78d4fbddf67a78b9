"""The performance of the whole procedure, from folds in each of which the selection is repeated."""

from dataclasses import dataclass

import numpy as np

from raystab.base.streams import stream
from raystab.estimates.families import families
from raystab.estimates.performance import MOST_ROWS, Judge, Predicted
from raystab.estimates.predictor import Predictor, horizon
from raystab.estimates.records import Performance
from raystab.estimates.ridge import ridge
from raystab.table.columns import Columns
from raystab.table.dataset import Dataset
from raystab.table.outcomes import Multiclass, Survival
from raystab.table.rows import Rows

FOLDS, MOST_FOLDS, FOLD_ROWS, MANY_ROWS = 10, 20, 20, 600
MODELS = ("discoveries", "covariates alone", "all columns")
_COMPONENTS, _FITTED_ROWS = 1000, 5000  # of the model on all columns


def fold_count(rows: int) -> int:
    """In a small table, a selection from nine tenths of the rows finds clearly less."""
    return int(np.clip(rows // FOLD_ROWS, FOLDS, MOST_FOLDS)) if rows <= MANY_ROWS else FOLDS


@dataclass(frozen=True)
class Held:
    """What one fold's models say of its held-out rows."""

    scores: np.ndarray  # (models, rows, outputs)
    expected: np.ndarray  # (rows, outputs), by the discoveries
    features: int


@dataclass(frozen=True)
class Folds:
    data: Dataset
    rows: Rows
    order: np.ndarray  # the rows by content
    folds: np.ndarray  # of each row
    judged: np.ndarray  # the rows that are predicted, by content

    @classmethod
    def of(cls, data: Dataset, rows: Rows, order: np.ndarray, seed: int) -> "Folds":
        outcome, ordered = data.outcome.take(order), rows.take(order)
        strata = outcome.events if isinstance(outcome, Survival) else outcome.values
        count = fold_count(len(order))
        if isinstance(outcome, Multiclass) and rows.subjects is not None:
            # A fold needs subjects of two classes, where each subject has only one.
            count = int(np.clip((rows.subjects.max() + 1) // 4, 2, count))
        folds = np.empty(len(order), dtype=int)
        count = min(count, max(2, len(order) // 4))
        folds[order] = ordered.folds(count, 1.0 * strata, stream(seed, "performance"))
        return cls(data, rows, order, folds, order[ordered.sample(MOST_ROWS)])

    @property
    def count(self) -> int:
        return int(self.folds.max()) + 1

    @property
    def _time(self) -> float | None:
        return horizon(self.data.outcome) if isinstance(self.data.outcome, Survival) else None

    def held(self, fold: int, predictor: Predictor, plain: Predictor, features: int) -> Held:
        """Both predictors come from the other folds' rows."""
        rows = self.judged[self.folds[self.judged] == fold]
        columns = self.data.covariates.on(rows).beside(self.data.features.on(rows))
        scores = [one.model.scores(columns) for one in (predictor, plain)]
        scores.append(self._all_columns(self.order[self.folds[self.order] != fold], rows))
        expected = predictor.expected(scores[0], self._time)
        return Held(np.array([comparable(predictor, s) for s in scores]), expected, features)

    def _all_columns(self, fitted: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Ridge regression on the covariates and every feature."""
        data, fitted = self.data, fitted[self.rows.take(fitted).sample(_FITTED_ROWS)]
        own = [j for j, name in enumerate(data.covariates.names) if name not in data.sites]
        given, x = (
            _scores(columns, fitted, rows)
            for columns in (data.covariates.take(np.array(own, dtype=int)), data.features)
        )
        if x.shape[1] > min(len(fitted), _COMPONENTS):
            x = _components(x, len(fitted))
        kinds = np.repeat([0, 1, 2], [1, given.shape[1], x.shape[1]])
        x = np.hstack([np.ones((len(x), 1)), given, x])
        weights = ridge(families(data.outcome.take(fitted)), x[: len(fitted)], kinds)
        return x[len(fitted) :] @ weights.T

    def performance(self, held: list[Held]) -> Performance:
        rows = self.judged[np.argsort(self.folds[self.judged], kind="stable")]
        units = np.empty(len(self.order), dtype=int)
        units[self.order] = self.rows.take(self.order).units(FOLDS)
        judge = Judge(self.data.outcome.take(rows), units[rows], self.folds[rows])
        scores = np.concatenate([one.scores for one in held], axis=1)
        used = float(np.mean([one.features for one in held])), 0, len(self.data.features.names)
        models = [Predicted(*model) for model in zip(MODELS, scores, used, strict=True)]
        return judge.performance(models, np.vstack([one.expected for one in held]), self._time)


def comparable(predictor: Predictor, scores: np.ndarray) -> np.ndarray:
    """A class's score means nothing without the others'."""
    return predictor.expected(scores) if predictor.kind == "multiclass" else scores


def _scores(columns: Columns, fitted: np.ndarray, rows: np.ndarray) -> np.ndarray:
    x = columns.on(np.append(fitted, rows)).encoded()[0].clip(-6, 6)
    return x - x[: len(fitted)].mean(axis=0)


def _components(x: np.ndarray, fitted: int) -> np.ndarray:
    """Along the main axes of the first rows. Ridge regression on all of them is the same."""
    own = x[:fitted]
    wide = own.shape[1] > fitted
    values, axes = np.linalg.eigh(own @ own.T if wide else own.T @ own)
    kept = np.flatnonzero(values > 1e-9 * values[-1])[-_COMPONENTS:]
    return x @ own.T @ (axes[:, kept] / np.sqrt(values[kept])) if wide else x @ axes[:, kept]
