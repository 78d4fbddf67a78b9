"""A table with its model. Runs, checks and `make_knockoffs` all get their knockoffs here."""

from collections.abc import Hashable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from raystab import config
from raystab.base.threads import threads_for
from raystab.hypotheses import named
from raystab.hypotheses.groups import Hypotheses
from raystab.knockoffs.blocks import DENSE_COLUMNS
from raystab.knockoffs.choice import Knockoffs, choose
from raystab.knockoffs.diagnostics import diagnose
from raystab.knockoffs.samplers import Drawn, Fitted, in_parts, with_streams
from raystab.table.columns import Columns
from raystab.table.order import Order, Sorted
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
    def sorted(self) -> tuple[Sorted, Columns, Rows]:
        """The features, the covariates with the time among them, and the rows."""
        order, places = self.order, self.order.rows()
        rows = self.rows.take(places)
        covariates = rows.with_trend(self.covariates.take(order.covariates, places))
        return Sorted(self.features, order.features, places), covariates, rows

    @cached_property
    def knockoffs(self) -> Knockoffs:
        table, covariates, rows = self.sorted
        fixed = self.fixed and self.fixed.reordered(self.order.features)
        with self._threads():
            if self.supplied is None:
                return choose(table, covariates, rows, fixed, self.settings)
            copies = self.supplied[:, self.order.rows()[:, None], self.order.features]
            every, said = Hypotheses.alone(len(table.features)), "the user's own"
            found = diagnose(table.take(every.groups), Drawn(copies), (fixed or every).groups, rows)
        return Knockoffs(
            "supplied", said, fixed or every, [every.groups], [Fitted(Drawn(copies), said)], found
        )

    def _threads(self) -> AbstractContextManager[None]:
        return threads_for(len(self.features.values) * min(len(self.features.names), DENSE_COLUMNS))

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
        knockoffs, (n, p), back = (
            self.knockoffs,
            self.features.values.shape,
            self.order.rows().argsort(),
        )
        columns = np.empty((int(self.settings.copies), p, n))
        blocks = list(zip(knockoffs.blocks, knockoffs.fitted, strict=True))
        with self._threads():
            for (block, fitted), own in with_streams(blocks, rng):
                for run, drawn in in_parts(fitted.sampler, own):
                    at = self.order.features[block[run]]
                    columns[:, at] = drawn.swapaxes(1, 2).take(back, axis=2)
        return columns.swapaxes(1, 2)
