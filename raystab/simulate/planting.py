"""Outcomes with known signals, planted on a real table."""

import numpy as np
from scipy.signal import lfilter

from raystab.simulate.designs import SHAPES, unit_variance
from raystab.table.columns import Columns
from raystab.table.rows import Rows

LINGERING = 0.8
VARIANTS = (
    "linear, same signs",
    "linear, mixed signs",
    "non-linear, same signs",
    "non-linear, mixed signs",
)


def plant(
    features: Columns, rows: Rows, variant: str, rng: np.random.Generator, by_subject: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """y, and which features it depends on. Alone, each signal is about six standard errors.

    With subjects, those are of a size between the number of rows and the number of subjects.
    `by_subject` gives each subject one outcome, from the means of its rows.
    """
    scores, owner = features.encoded()
    n, p = features.values.shape
    count = rows.series.max() + 1 if by_subject else n
    chosen = rng.choice(p, int(np.clip(min(p // 4, count // 12), 1, 20)), replace=False)
    terms = []
    for j in chosen:
        column = scores[:, owner == j]
        terms.append(
            column[:, 0] if column.shape[1] == 1 else column @ rng.standard_normal(column.shape[1])
        )
    z = unit_variance(np.column_stack(terms))
    if variant.startswith("non-linear"):
        clipped = z.clip(-3, 3)
        curved = np.column_stack([SHAPES[k % len(SHAPES)](c) for k, c in enumerate(clipped.T)])
        z = np.where(curved.std(axis=0) > 1e-6, unit_variance(curved), z)
        for k in range(0, len(chosen) - 1, 5):
            z[:, k] += 0.7 * unit_variance(clipped[:, k] * clipped[:, k + 1])
    signs = (
        rng.choice([-1, 1], len(chosen))
        if variant.endswith("mixed signs")
        else np.ones(len(chosen))
    )
    sizes = np.bincount(rows.series)
    if by_subject:
        means = np.bincount(rows.series, z @ signs) / sizes
        y = (6 / np.sqrt(len(sizes)) * means + rng.standard_normal(len(sizes)))[rows.series]
    else:
        size = n if rows.subjects is None else np.sqrt(n * len(sizes))
        y = 6 / np.sqrt(size) * z @ signs + noise(rows, rng)
    return y, np.isin(np.arange(p), chosen)


def noise(rows: Rows, rng: np.random.Generator) -> np.ndarray:
    """Of variance 1. It lingers in time, and half of it is the subject's."""
    own = rng.standard_normal(rows.count)
    if rows.time is not None:
        order = rows.sorting(np.arange(rows.count))
        own[order] = lfilter([np.sqrt(1 - LINGERING**2)], [1, -LINGERING], own)
    if rows.subjects is None:
        return own
    return (own + rng.standard_normal(rows.subjects.max() + 1)[rows.subjects]) / np.sqrt(2)
