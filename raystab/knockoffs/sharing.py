"""One model of a table for several searches: of other outcomes, or of some of its rows.

Copies that are exchangeable with the whole table are so with any rows that were not chosen by
looking at the features.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtri

from raystab.knockoffs.modelled import Modelled
from raystab.knockoffs.samplers import Fitted, Sampler
from raystab.table.columns import Columns, standardised
from raystab.table.order import Order
from raystab.table.rows import beside

REMEMBERED_CELLS = 25_000_000


@dataclass(frozen=True)
class Remembered:
    """Makes each draw once, as far as there is room. A stream is known by its seed."""

    sampler: Sampler
    drawn: dict[str, np.ndarray] = field(default_factory=dict)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        key = repr(rng.bit_generator.seed_seq)
        if (copies := self.drawn.get(key)) is None:
            copies = self.sampler.draw(rng)
            if copies.size * (len(self.drawn) + 1) <= REMEMBERED_CELLS:
                self.drawn[key] = copies
        return copies


@dataclass(frozen=True)
class SomeRows:
    sampler: Sampler
    places: np.ndarray

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.sampler.draw(rng).swapaxes(1, 2).take(self.places, axis=2).swapaxes(1, 2)


def remembering(whole: Modelled) -> Modelled:
    """A table of many blocks is too large for that."""
    first, *others = whole.knockoffs.fitted
    if others or isinstance(getattr(first.sampler, "sampler", None), Remembered):
        return whole
    fitted = [replace(first, sampler=Remembered(first.sampler))]
    return _preset(replace(whole), whole.order, replace(whole.knockoffs, fitted=fitted))


def on_rows(whole: Modelled, kept: np.ndarray, covariates: Columns, *ties: np.ndarray) -> Modelled:
    """For the rows in the mask, with `covariates` the first of the whole's, on those rows.

    `ties` tell equal rows apart, so that their order in the table does not decide their copies.
    """
    at, order = np.flatnonzero(kept), whole.order
    rows = whole.rows.take(at)
    given = order.covariates[order.covariates < len(covariates.names)]
    own = Order(order.marks[at], order.features, given, rows)
    places = order.rows(*ties, kept).argsort()[at][own.rows(*(tie[at] for tie in ties))]
    fitted = [
        Fitted(
            SomeRows(f.sampler, places), f.detail, None if f.fills is None else f.fills[:, places]
        )
        for f in whole.knockoffs.fitted
    ]
    supplied = None if whole.supplied is None else whole.supplied[:, at]
    part = replace(
        whole, features=whole.features.on(at), covariates=covariates, rows=rows, supplied=supplied
    )
    return _preset(part, own, replace(whole.knockoffs, fitted=fitted))


def _preset(modelled: Modelled, order: Order, knockoffs: object) -> Modelled:
    vars(modelled).update(order=order, knockoffs=knockoffs)  # its cached properties
    return modelled


def with_gaps(features: Columns, covariates: Columns, masks: list[np.ndarray]) -> Columns:
    """The covariates, and each mask of rows that goes with the features, for copies to follow."""
    scores = features.scores(np.arange(len(features.values)))
    cut = -ndtri(0.025 / scores.shape[1]) * np.sqrt(len(scores))
    for i, mask in enumerate(np.unique(masks, axis=0)):
        if np.abs(standardised(1.0 * mask).astype(np.float32) @ scores).max() > cut:
            covariates = beside(covariates, ("gaps", i), 1.0 * mask, "binary", [])
    return covariates
