"""What the columns tell without the others held fixed. It explains a short or empty list."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from raystab.inference.signal import bh, marginal_p, signal_p
from raystab.table.columns import Columns
from raystab.table.dataset import Dataset
from raystab.table.rows import STRETCHES, Rows
from raystab.table.whitening import Whitening

_ROWS, _LEADERS = 20_000, 300
_GONE = 0.05  # the p-value above which the discoveries have accounted for an association


@dataclass(frozen=True)
class Associations:
    signal_p: float
    marginal_q: np.ndarray  # (p,)
    explained_by: np.ndarray  # (p,) the discovery that accounts for a feature's association, or -1


def associations(
    data: Dataset, every: Rows, order: np.ndarray, chosen: np.ndarray, fdr: float
) -> Associations:
    """`order` is the rows' by content, and `chosen` the selected features, strongest first."""
    rows = every.take(order)
    sample = rows.sample(_ROWS)
    rows, order = rows.take(sample), order[sample]
    features, y = data.features, data.outcome.response()[order]
    given = np.column_stack(
        [np.ones(len(y)), every.with_trend(data.covariates).encoded()[0][order]]
    )
    given = np.hstack([given, given[:, 1:] ** 2]) if 10 * given.shape[1] < len(y) else given
    white = Whitening() if rows.independent else Whitening.fit(rows.turning, y.T, given.T, given.T)
    basis = white(given.T).T
    basis = linalg.orth(basis[:, np.linalg.norm(basis, axis=0) > 1e-6], 1e-6)

    def left(columns: np.ndarray) -> np.ndarray:
        columns = white(columns.T).T
        return columns - basis @ (basis.T @ columns)

    def scores(some: Columns) -> np.ndarray:
        return some.encoded()[0].T.take(order, axis=1).T.clip(-5, 5)

    errors, free, marginal = left(y), len(y) * white.share - basis.shape[1], []

    def terms() -> Iterator[np.ndarray]:
        """A curve shows in a column's size."""
        for part in features.parts():
            z, curved = scores(part), np.array(part.kinds)[part.owner] == "continuous"
            marginal.append(marginal_p(x := left(z), part.owner, errors, free))
            yield from (x, left(np.abs(z[:, curved])))

    # A product shows in the size of the errors too.
    sizes = [left(np.abs(errors))] if rows.independent and data.outcome.kind == "continuous" else []
    width = len(features.owner) + features.kinds.count("continuous")
    units = None if rows.independent else rows.units(STRETCHES)
    anything = signal_p(terms(), width, np.hstack([errors, *sizes]), basis, units)
    marginal_q = bh(np.concatenate(marginal))
    explained_by = np.full(len(marginal_q), -1)
    waiting = (marginal_q <= fdr) & ~np.isin(np.arange(len(marginal_q)), chosen)
    leaders = np.sort(chosen[:_LEADERS])
    found = features.take(leaders)
    if waiting.any() and 0 < len(found.owner) < free / 2:
        x, by = left(scores(found)), []
        span, slopes = linalg.orth(x, 1e-4), np.linalg.lstsq(x, errors, rcond=1e-2)[0]
        for part in features.parts(np.flatnonzero(waiting)):
            columns = left(scores(part))
            rest, errors_left = (a - span @ (span.T @ a) for a in (columns, errors))
            gone = marginal_p(rest, part.owner, errors_left, free - span.shape[1]) > _GONE
            # The part of a column's covariance with y that passes through each discovery.
            through = (columns.T @ x) * (columns.T @ errors @ slopes.T)
            through = np.add.reduceat(through, np.unique(part.owner, return_index=True)[1])
            by.append(np.where(gone, leaders[found.owner[through.argmax(axis=1)]], -1))
        explained_by[waiting] = np.concatenate(by)
    return Associations(anything, marginal_q, explained_by)
