"""What the columns tell without the others held fixed. It explains a short or empty list."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from raystab.inference.signal import bh, marginal_p, signal_p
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
    scores, owner = data.features.encoded()
    scores, y = scores[order].clip(-5, 5), data.outcome.response()[order]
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

    x, errors, free = left(scores), left(y), len(y) * white.share - basis.shape[1]
    # A curve shows in a column's size, and a product in the size of the errors too.
    curved = np.array(data.features.kinds)[owner] == "continuous"
    sizes = [left(np.abs(errors))] if rows.independent and data.outcome.kind == "continuous" else []
    anything = signal_p(
        np.hstack([x, left(np.abs(scores[:, curved]))]),
        np.hstack([errors, *sizes]),
        basis,
        None if rows.independent else rows.units(STRETCHES),
    )
    marginal_q = bh(marginal_p(x, owner, errors, free))
    explained_by = np.full(len(marginal_q), -1)
    waiting = (marginal_q <= fdr) & ~np.isin(np.arange(len(marginal_q)), chosen)
    found = np.flatnonzero(np.isin(owner, chosen[:_LEADERS]))
    if waiting.any() and 0 < len(found) < free / 2:
        features, own = np.unique(owner[waiting[owner]], return_inverse=True)
        columns, span = x[:, waiting[owner]], linalg.orth(x[:, found], 1e-4)
        rest, errors_left = (a - span @ (span.T @ a) for a in (columns, errors))
        gone = marginal_p(rest, own, errors_left, free - span.shape[1]) > _GONE
        # The part of a column's covariance with y that passes through each discovery.
        slopes = np.linalg.lstsq(x[:, found], errors, rcond=1e-2)[0]
        through = (columns.T @ x[:, found]) * (columns.T @ errors @ slopes.T)
        through = np.add.reduceat(through, np.searchsorted(own, np.arange(len(features))))
        explained_by[features[gone]] = owner[found[through.argmax(axis=1)]][gone]
    return Associations(anything, marginal_q, explained_by)
