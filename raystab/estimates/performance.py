"""How well predictions fit rows that had no part in making them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit, xlogy

from raystab.estimates.families import Cox, amounts, families, logistic
from raystab.estimates.fitting import Z95, Regression
from raystab.estimates.records import Performance, Score, significant
from raystab.table.outcomes import Count, Multiclass, Outcome, Survival

MOST_ROWS = 20_000
MEASURES = {
    "binary": "AUC",
    "multiclass": "AUC",
    "survival": "concordance",
    "count": "deviance R squared",
}
_BINS, _BIN_UNITS, _PART_CELLS = 10, 15, 2**22


@dataclass(frozen=True)
class Predicted:
    """By one model, for each row."""

    model: str
    scores: np.ndarray  # (n, outputs) the linear predictor; for several classes, their chances
    features: float


@dataclass(frozen=True)
class Judge:
    outcome: Outcome
    units: np.ndarray  # rows with the same number may depend on each other
    folds: np.ndarray  # rows are compared within their fold, where one model predicted them

    def performance(
        self, models: list[Predicted], expected: np.ndarray, time: float | None
    ) -> Performance:
        """`expected` is the first model's, as `Predictor.expected` gives it for `time`."""
        what, bins = self._calibration(expected, time)
        predicted, observed, errors = (significant(row, 4) for row in bins.T)
        return Performance(
            measure=MEASURES.get(self.outcome.kind, "R squared"),
            rows=len(self.folds),
            folds=len(np.unique(self.folds)) * bool(self.folds.any()),
            scores=[self.score(model) for model in models],
            calibrated=what,
            predicted=predicted,
            observed=observed,
            errors=errors,
        )

    def score(self, model: Predicted) -> Score:
        ranked = isinstance(self.outcome, Multiclass | Survival)
        found = self._concordance(model.scores) if ranked else self._explained(model.scores[:, 0])
        value, low, high = (round(float(v), 4) for v in found)
        return Score(
            model=model.model,
            value=value,
            low=low,
            high=high,
            calibration_slope=None if ranked and value == 1 else self._slope(model.scores),
            features=round(model.features, 1),
        )

    def _ratio(self, above: np.ndarray, below: np.ndarray) -> tuple[float, float]:
        """Of two sums over rows, with its standard error by the delta method.

        Folds share their training rows, which about doubles the variance that rows alone show.
        """
        ratio, count = above.sum() / below.sum(), len(np.unique(self.units))
        influence = np.bincount(self.units, above - ratio * below) / below.sum()
        variance = influence @ influence * count / max(1, count - 1) * (1 + self.folds.any())
        return ratio, np.sqrt(variance)

    def _explained(self, scores: np.ndarray) -> np.ndarray:
        y = amounts(self.outcome)
        if isinstance(self.outcome, Count):
            sizes = self.outcome.exposure
            means = sizes * np.exp(scores.clip(-50, 50)), sizes * y.sum() / sizes.sum()
            left, whole = (xlogy(y, y / mean) - y + mean for mean in means)
        else:
            left, whole = (y - scores) ** 2, (y - y.mean()) ** 2
        ratio, error = self._ratio(left, whole)
        return 1 - ratio * np.exp(Z95 * error / max(ratio, 1e-12) * np.array([0, 1, -1]))

    def _concordance(self, scores: np.ndarray) -> tuple[float, float, float]:
        """The share of comparable pairs that are in the right order, with Wilson's interval."""
        outcome, n = self.outcome, len(scores)
        if isinstance(outcome, Survival):  # a row that is censored outlives an event at its time
            rank = np.unique(outcome.values, return_inverse=True)[1]
            events, times = outcome.events[:, None], (2 * rank + 1 - outcome.events)[:, None]
        else:
            events = outcome.response()
            times = 1 - events
        right, pairs = np.zeros(n), np.zeros(n)
        for score, time, event in zip(scores.round(9).T, times.T, events.T, strict=True):
            for fold in np.unique(self.folds):
                rows = np.flatnonzero(self.folds == fold)
                first = rows[event[rows] > 0]
                for part in np.array_split(first, 1 + len(first) * len(rows) // _PART_CELLS):
                    comparable = time[part, None] < time[rows]
                    won = comparable * (1 + np.sign(score[part, None] - score[rows])) / 2
                    for total, cells in ((right, won), (pairs, comparable)):
                        total[part] += cells.sum(axis=1)
                        total[rows] += cells.sum(axis=0)
        if not pairs.any():
            return 0.5, 0.0, 1.0
        share, error = self._ratio(right, pairs)
        # z^2 over the number of trials that has this error. A pair is counted in both its rows.
        k = Z95**2 / max(1, min(events.sum(), n - events.sum()) if events.shape[1] == 1 else n / 2)
        k = (2 * error * Z95) ** 2 / (share * (1 - share)) if 0 < share < 1 else k
        half = np.sqrt(k * share * (1 - share) + k**2 / 4)
        return share, (share + k / 2 - half) / (1 + k), (share + k / 2 + half) / (1 + k)

    def _slope(self, scores: np.ndarray) -> float | None:
        """Of the outcome on the predictor. Below 1, predictions are too extreme."""
        if all(np.ptp(scores[self.folds == f], axis=0).max() < 1e-9 for f in np.unique(self.folds)):
            return None
        family = families(self.outcome)[0]
        if scores.shape[1] > 1:
            family = logistic(self.outcome.response().ravel())
            scores = logit(scores.clip(1e-9, 1 - 1e-9))
        x = np.column_stack([np.ones(scores.size), (scores.ravel() - scores.mean()) / scores.std()])
        fit = Regression(family, np.arange(len(x))).fit(x, penalty=np.full(2, 1e-3))
        return round(float(fit.beta[1] / scores.std()), 3)

    def _calibration(self, expected: np.ndarray, time: float | None) -> tuple[str, np.ndarray]:
        """In bins of the prediction: its mean, the outcome's, and the standard error of that."""
        outcome, outputs = self.outcome, expected.shape[1]
        what, y = outcome.name, amounts(outcome)
        if isinstance(outcome, Survival):
            what = f"chance of an event by {time:g}"
        elif isinstance(outcome, Multiclass):
            y = outcome.response().ravel()
            what = f"chance that {what} is {outcome.classes[-1]}"
            what = "chance of a class" if outputs > 1 else what
        elif isinstance(outcome, Count):
            expected = expected * outcome.exposure[:, None]
        count = int(np.clip(len(np.unique(self.units)) // _BIN_UNITS, 1, _BINS))
        expected, units, bins = expected.ravel(), self.units.repeat(outputs), []
        edges = np.quantile(expected, np.arange(1, count) / count)
        place = np.searchsorted(edges, expected)
        for rows in (np.flatnonzero(place == b) for b in np.unique(place)):
            if len(np.unique(units[rows])) < 5:  # it would show their own values
                continue
            if isinstance(outcome, Survival):
                mean, error = _chance_by(outcome.take(rows), time or 0)
            else:
                mean = y[rows].mean()
                error = np.linalg.norm(np.bincount(units[rows], y[rows] - mean)) / len(rows)
            bins.append((expected[rows].mean(), mean, error))
        return what, np.array(bins).reshape(-1, 3)


def _chance_by(outcome: Survival, time: float) -> tuple[float, float]:
    """Of an event, by Kaplan and Meier, with Greenwood's standard error."""
    (cox,), ones = families(outcome), np.ones(len(outcome.values))
    assert isinstance(cox, Cox)
    hazard, at_risk = (a[cox.times <= time] for a in (cox.hazard(ones), cox.at_risk(ones)))
    alive = np.prod(1 - hazard)
    return 1 - alive, alive * np.sqrt(np.sum(hazard / (at_risk * (1 - hazard)).clip(1)))
