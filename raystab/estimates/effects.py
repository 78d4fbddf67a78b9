"""The direction and shape of each effect, given the covariates and the other discoveries.

These describe the data after the selection. They carry no guarantee and never feed back into it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from raystab.estimates.directions import by_class, by_level, in_words, own_signs
from raystab.estimates.records import Ways
from raystab.estimates.shapes import Shape, action, shape
from raystab.hypotheses.groups import leaders
from raystab.table.dataset import Dataset
from raystab.table.rows import Rows
from raystab.table.whitening import Whitening

SHAPED = 60  # how many of the strongest features get a shape
_ROWS, _LEADERS, _PARTNERS = 20_000, 300, 40


@dataclass(frozen=True)
class Effects:
    directions: list[str]
    meanings: list[str]
    actions: dict[int, str]
    shapes: dict[int, Shape]


class Adjusted:
    """The outcome's linear fit on the covariates and on the leading member of each discovery."""

    def __init__(self, data: Dataset, every: Rows, groups: np.ndarray, chosen: np.ndarray) -> None:
        sample = every.sample(_ROWS)
        self.rows = sample[every.take(sample).sorting(np.arange(len(sample)))]
        self.scores, self.groups = data.features.scores(self.rows), groups
        self.scores.clip(-5, 5, out=self.scores)
        self.first = np.searchsorted(data.features.owner, np.arange(len(groups)))
        self.units = every.take(self.rows).units(2)
        self.leaders = leaders(groups, chosen)[: min(_LEADERS, len(self.rows) // 5)]
        self.place = {group: i for i, group in enumerate(groups[self.leaders])}
        y, given = (
            data.outcome.response()[self.rows],
            every.with_trend(data.covariates).encoded()[0],
        )
        self.covariates = given[self.rows]
        given = np.column_stack([np.ones(len(y)), self.covariates])
        self.white = Whitening()
        if not every.independent:
            self.white = Whitening.fit(every.take(self.rows).turning, y.T, given.T, self.scores.T)
        white = self.whitened(given)
        self.basis = linalg.orth(white, 1e-6) if white.any() else white
        self.others = self._given(self.scores[:, self.first[self.leaders]])
        self.inverse = np.linalg.inv(self.others.T @ self.others + 1e-3 * np.eye(len(self.leaders)))
        response = self._given(y)
        self.weights = self.inverse @ (self.others.T @ response)
        self.left = response - self.others @ self.weights
        # Plots show rows as they are, so the same slopes are taken from the outcome unwhitened.
        plain = linalg.orth(given, 1e-6)
        y, self._terms = (
            a - plain @ (plain.T @ a) for a in (y, self.scores[:, self.first[self.leaders]])
        )
        self._plain = y - self._terms @ self.weights

    def whitened(self, columns: np.ndarray) -> np.ndarray:
        return self.white(columns.T).T

    def _given(self, columns: np.ndarray) -> np.ndarray:
        columns = self.whitened(columns.astype(float))
        return columns - self.basis @ (self.basis.T @ columns)

    def slopes(self) -> np.ndarray:
        """(p, outputs), of which only the sign counts."""
        return self._slopes(self.left)

    def plain_slopes(self) -> np.ndarray:
        """The same, given the covariates alone."""
        return self._slopes(self.left + self.others @ self.weights)

    def _slopes(self, y: np.ndarray) -> np.ndarray:
        return (self.scores.T @ self.whitened(y).astype(np.float32))[self.first]

    def partial(self, j: int) -> np.ndarray:
        """What the covariates and all discoveries but feature j's leave of the outcome."""
        i = self.place.get(self.groups[j])
        return (
            self._plain if i is None else self._plain + np.outer(self._terms[:, i], self.weights[i])
        )

    def apart(self, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A group's columns and y, whitened, less the covariates and the other discoveries."""
        x, y = self._given(self.scores[:, self.first[members]]), self.left
        slopes = self.inverse @ (self.others.T @ x)
        x = x - self.others @ slopes
        if (i := self.place.get(self.groups[members[0]])) is not None:
            own = self.others @ self.inverse[i] / self.inverse[i, i]
            x, y = x + np.outer(own, slopes[i]), y + np.outer(own, self.weights[i])
        return x, y


def describe_effects(
    data: Dataset,
    rows: Rows,
    groups: np.ndarray,
    ranking: np.ndarray,
    selected: np.ndarray,
    ways: dict[int, Ways],
) -> Effects:
    """`ranking` lists the features, strongest first. `ways` has what the refit found."""
    features, outcome = data.features, data.outcome
    fit = Adjusted(data, rows, groups, ranking[selected[ranking]])
    classes, share = fit.left.shape[1] > 1, fit.white.share
    signs, together = np.where(fit.slopes()[:, 0] > 0, 1, -1), np.zeros(len(groups), dtype=int)
    signs[np.bincount(groups)[groups] > 1] = 0
    described = np.union1d(groups[ranking[:SHAPED]], groups[fit.leaders])
    sampled = outcome.take(fit.rows)
    meanings: dict[int, str] = {}
    for members in (np.flatnonzero(groups == group) for group in described):
        x, y = fit.apart(members)
        signs[members], together[members] = own_signs(x, y[:, 0], share)
        for j in members.tolist():
            if features.kinds[j] == "categorical":
                values = features.values[fit.rows, j]
                meanings[j] = by_level(values, features.levels[j], fit.partial(j), outcome)
            elif classes:
                meanings[j] = by_class(fit.scores[:, fit.first[j]], sampled, features.levels[j])
    directions = [("unclear", "positive", "negative")[sign] for sign in signs]
    plain = fit.plain_slopes()[:, 0]
    for j, kind in enumerate(features.kinds):
        if kind == "categorical" or classes:
            directions[j] = "mixed"
        elif signs[j] or together[j]:
            words = in_words(signs[j] or together[j], features.levels[j], outcome)
            if (signs[j] or together[j]) * plain[j] < 0:  # alone it goes the other way
                words += ", other things equal"
            meanings[j] = words if signs[j] else f"with its group, {words}"
    actions, shapes = {}, {}
    for j in ranking[:SHAPED].tolist():
        values = features.values[fit.rows, j].astype(float)
        shapes[j] = shape(values, features.levels[j], fit.partial(j), fit.units)
        if features.kinds[j] == "categorical":
            actions[j] = "by level"
            continue
        actions[j], instead = _acts(data, fit, j, ways.get(j))
        if instead is not None and not classes:
            directions[j], meanings[j] = "mixed", instead
    return Effects(directions, [meanings.get(j, "") for j in range(len(groups))], actions, shapes)


def _acts(data: Dataset, fit: Adjusted, j: int, known: Ways | None) -> tuple[str, str | None]:
    """The ways in which feature j acts and, if it has no one direction, the words for that."""
    others = [k for k in fit.leaders if fit.groups[k] != fit.groups[j]][:_PARTNERS]
    given = [data.covariates.names[c] for c in data.covariates.owner[:_PARTNERS]]
    partners = np.hstack([fit.covariates[:, : len(given)], fit.scores[:, fit.first[others]]])
    column = fit.scores[:, fit.first[j]].clip(-4, 4).astype(float)
    column[np.isnan(data.features.values[fit.rows, j])] = np.nan
    names = [*given, *(data.features.names[k] for k in others)]
    if known:
        partners = partners * np.isin(list(map(str, names)), known.partners)
    found = action(column, partners.clip(-4, 4), fit.partial(j), fit.white, tested=bool(known))
    found = found._replace(curved=known.curved) if known else found
    linear = not found.reverses and (found.straight or found.partner is None)
    ways = ["non-linear"] if found.curved else ["linear"] if linear else []
    if found.partner is None:
        return ways[0], None if found.straight or not found.curved else "rises and falls"
    name = names[found.partner]
    ways.append(f"depends on {name}" if found.partner < len(given) else "with other features")
    if found.reverses:
        return ", ".join(ways), f"reverses with {name}"
    return ", ".join(ways), None if found.straight else f"depends on {name}"
