"""Columns that are the outcome in disguise. They are named, and tested like any other."""

import numpy as np
import pandas as pd

from raystab.base.streams import stream
from raystab.table.columns import Columns
from raystab.table.notes import some
from raystab.table.outcomes import Outcome

_FEWEST_ROWS, _SCREENED_ROWS, _MOST = 20, 100, 20


def leak_notes(features: Columns, outcome: Outcome) -> list[str]:
    """A rank correlation of nearly 1 is looked for in the columns that move with y in some rows."""
    y = outcome.values.astype(float)
    if len(y) < _FEWEST_ROWS:
        return []
    rows = stream(0, "rows").permutation(len(y))[:_SCREENED_ROWS]
    moves = np.nan_to_num(np.sign(np.diff(features.values[rows].astype(float), axis=0)))
    steps = np.sign(np.diff(y[rows]))
    alike = np.abs(steps @ moves) / np.sqrt(np.abs(moves).sum(axis=0) * (steps @ steps)).clip(1)
    suspects = np.argsort(-alike, kind="stable")[: min(_MOST, np.sum(alike > 0.8))]
    leaks = [
        features.names[j]
        for j in sorted(suspects)
        if abs(pd.Series(features.values[:, j], dtype=float).corr(pd.Series(y), "spearman")) > 0.995
    ]
    if not leaks:
        return []
    return [
        f"A likely leak: the rows have the same order by {some(leaks)} as by the outcome. A column "
        "that is derived from the outcome hides the others; leave it out with --ignore."
    ]
