"""The covariates and the discoveries, as the regressions after a selection see them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from raystab.estimates.families import Gaussian, amounts, families, logistic
from raystab.estimates.fitting import Regression
from raystab.estimates.terms import Blocks, Term
from raystab.hypotheses.groups import leaders
from raystab.table.columns import Columns, standardised, tamed
from raystab.table.dataset import Dataset
from raystab.table.outcomes import Outcome
from raystab.table.rows import Rows
from raystab.table.whitening import Whitening

MOST_COLUMNS, MOST_KNOTS, FEWEST_UNITS = 300, 4, 8
_FEWEST_ROWS, _WORK = 5000, 5e8  # rows times squared columns, above which rows are sampled
_CONTRASTS, _GUESTS, _PROMISING = 5, 3, 3.0


@dataclass(frozen=True)
class Panel:
    """Columns go by their names as text."""

    blocks: Blocks
    outcome: Outcome
    rows: Rows
    given: list[str]  # the covariates
    local: list[str]  # those that mean nothing in another table: sites that were found, and time
    leaders: dict[str, int]  # each discovery's leading member, strongest first, with its feature
    members: list[str]  # the leaders, then the others
    guests: list[str]  # not selected, but they may change the effect of a covariate

    @classmethod
    def of(
        cls, data: Dataset, every: Rows, order: np.ndarray, groups: np.ndarray, chosen: np.ndarray
    ) -> "Panel":
        """`order` is the rows' by content, and `chosen` the selected features, strongest first."""
        leading = np.isin(chosen, leaders(groups, chosen))
        chosen = np.append(chosen[leading], chosen[~leading])[:MOST_COLUMNS]
        covariates = every.with_trend(data.covariates)
        guests = _guests(data, order[every.take(order).sample(_FEWEST_ROWS)], chosen)
        columns = covariates.beside(data.features.take(np.append(chosen, guests)))
        width = (len(columns.owner) + 20) ** 2 * len(families(data.outcome))
        order = order[every.take(order).sample(int(max(_FEWEST_ROWS, _WORK / width)))]
        outcome = data.outcome.take(order)
        if outcome.kind == "continuous":
            outcome = replace(outcome, values=tamed(outcome.values))
        size = min(family.size for family in families(outcome))
        smooth = sum(kind not in ("binary", "categorical") for kind in columns.kinds)
        knots = int(np.clip(size // (5 * max(1, smooth)) - 1, 0, MOST_KNOTS))
        names, count = list(map(str, columns.names)), len(covariates.names)
        local = [*map(str, data.sites), *names[len(data.covariates.names) : count]]
        given = [name for name in names[: len(data.covariates.names)] if name not in data.sites]
        named = list(zip(names[count:], chosen.tolist(), strict=False))
        return cls(
            blocks_of(columns.on(order), knots),
            outcome,
            every.take(order),
            [name for name in given if name != getattr(outcome, "per", None)],
            [name for name in local if name not in given],
            dict(named[: min(leading.sum(), len(order) // 3)]),
            names[count : count + len(chosen)],
            names[count + len(chosen) :],
        )

    def sampled(self, most: int) -> "Panel":
        if self.blocks.count <= most:
            return self
        at = self.rows.sample(most)
        blocks = Blocks(
            len(at), self.blocks.terms, {n: v[at] for n, v in self.blocks.values.items()}
        )
        return replace(self, blocks=blocks, outcome=self.outcome.take(at), rows=self.rows.take(at))

    @property
    def adjusted(self) -> list[str]:
        """The columns of the model of the effects."""
        return [*self.given, *self.local, *self.leaders]

    @cached_property
    def regressions(self) -> list[Regression]:
        return regressions(
            self.outcome, self.rows, self.blocks.design(self.blocks.lines(self.adjusted))
        )

    def contrasts(self) -> list[tuple[np.ndarray | slice, Regression]]:
        """Regressions in which a model of all classes stays additive, with their rows.

        That is so for each class against the largest, and not for a class against the rest.
        """
        if self.outcome.kind != "multiclass":
            return [(slice(None), self.regressions[0])]
        codes, units = self.outcome.values.astype(int), self.regressions[0].units
        largest, *others = np.argsort(-np.bincount(codes), kind="stable")[: 1 + _CONTRASTS]
        masks = [np.isin(codes, (largest, other)) for other in others]
        return [(m, Regression(logistic(codes[m] != largest), units[m])) for m in masks]


def regressions(outcome: Outcome, rows: Rows, x: np.ndarray) -> list[Regression]:
    """One for each of `families`, for rows in their sorting.

    Dependent amounts get generalised least squares, for the noise that the columns of x leave.
    """
    found, units = families(outcome), rows.units(FEWEST_UNITS)
    if rows.independent or not isinstance(found[0], Gaussian):
        return [Regression(family, units) for family in found]
    white = Whitening.fit(rows.turning, standardised(amounts(outcome))[None], x.T, x.T)
    return [Regression(replace(found[0], y=white(found[0].y)), units, white)]


def _guests(data: Dataset, rows: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The other features whose product with a covariate best fits what the lines leave of y."""
    if not set(data.covariates.names) - set(data.sites):
        return np.empty(0, dtype=int)
    given, owner = data.covariates.on(rows).encoded()[0], data.features.owner
    x = data.features.scores(rows)
    lines = np.column_stack([np.ones(len(rows)), given, x[:, np.isin(owner, chosen)]])
    y, x = data.outcome.take(rows).response(), x.clip(-4, 4, out=x)
    left = y - lines @ np.linalg.lstsq(lines, y, rcond=1e-6)[0]
    along = (given[:, :20, None] * left[:, None, :_CONTRASTS]).reshape(len(rows), -1)
    along = along.astype(np.float32)
    z = np.abs(x.T @ along) / np.sqrt(np.square(x, out=x).T @ along**2).clip(1e-9)
    best = np.maximum.reduceat(z.max(axis=1), np.unique(owner, return_index=True)[1])
    best[chosen] = 0
    return np.argsort(-best, kind="stable")[: min(_GUESTS, np.sum(best > _PROMISING))]


def blocks_of(columns: Columns, knots: int) -> Blocks:
    terms, values = {}, {}
    for j, name in enumerate(map(str, columns.names)):
        column, levels = columns.values[:, j], columns.levels[j]
        column = column if levels else tamed(column)
        terms[name] = Term.of(column, levels, columns.kinds[j] == "categorical", knots)
        values[name] = terms[name].recoded(column, levels)
    return Blocks(len(columns.values), terms, values)
