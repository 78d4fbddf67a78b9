"""A table with its model. Runs, checks and `make_knockoffs` all get their knockoffs here."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from raystab import config
from raystab.base.threads import threads_for
from raystab.hypotheses import named
from raystab.hypotheses.groups import Hypotheses
from raystab.knockoffs.choice import Knockoffs, choose
from raystab.knockoffs.diagnostics import diagnose
from raystab.knockoffs.samplers import Drawn, Fitted
from raystab.table.columns import Columns
from raystab.table.order import Order
from raystab.table.rows import Rows

CROWDED = 0.35  # 1 - the correlation with its copy


@dataclass(frozen=True)
class Modelled:
    """The fields are in the user's order. `sorted` and `knockoffs` are in the order of content."""

    features: Columns
    covariates: Columns
    rows: Rows
    settings: config.Knockoffs  # with its number of copies settled
    fixed: Hypotheses | None = None  # None: groups are to be found
    supplied: np.ndarray | None = None  # (copies, n, p), the user's own

    @classmethod
    def of(
        cls,
        features: Columns,
        covariates: Columns,
        rows: Rows,
        left_out: Iterable[Hashable],
        settings: config.Knockoffs,
        supplied: np.ndarray | None = None,
    ) -> "Modelled":
        fixed = named.fixed(settings.groups, features, [*left_out, *covariates.names])
        return cls(features, covariates, rows, settings, fixed, supplied)

    @cached_property
    def order(self) -> Order:
        return Order.of(self.features, self.covariates, self.rows)

    @cached_property
    def sorted(self) -> tuple[Columns, Columns, Rows]:
        """The features, the covariates with the time among them, and the rows."""
        order, places = self.order, self.order.rows()
        rows = self.rows.take(places)
        covariates = rows.with_trend(self.covariates.take(order.covariates, places))
        return self.features.take(order.features, places), covariates, rows

    @cached_property
    def knockoffs(self) -> Knockoffs:
        features, covariates, rows = self.sorted
        fixed = self.fixed and self.fixed.reordered(self.order.features)
        with threads_for(features.values.size):
            if self.supplied is None:
                return choose(features, covariates, rows, fixed, self.settings)
            copies = self.supplied[:, self.order.rows()[:, None], self.order.features]
            fixed = fixed or Hypotheses.alone(len(features.names))
            found = diagnose(features, copies[0], fixed.groups, np.zeros_like(fixed.groups), rows)
        return Knockoffs("supplied", fixed, Fitted(Drawn(copies), "the user's own"), found)

    @property
    def hypotheses(self) -> Hypotheses:
        """In the user's order."""
        return self.knockoffs.hypotheses.reordered(self.order.features.argsort())

    @property
    def unresolved(self) -> np.ndarray:
        """In the user's order: the features that are too like their copies."""
        found = self.knockoffs.diagnostics.unresolved(self.knockoffs.hypotheses.groups)
        return found[self.order.features.argsort()]

    @property
    def crowded(self) -> bool:
        """Whether many features are so like their copies that the knockoffs could miss them."""
        return bool(np.quantile(self.knockoffs.diagnostics.separation, 0.1) < CROWDED)

    def copies(self, rng: np.random.Generator) -> np.ndarray:
        """One draw (copies, n, p), in the user's order."""
        with threads_for(self.features.values.size):
            columns = self.knockoffs.fitted.sampler.draw(rng).swapaxes(1, 2)
        columns = columns[:, self.order.features.argsort()]
        return columns.take(self.order.rows().argsort(), axis=2).swapaxes(1, 2)
