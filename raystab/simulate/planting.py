"""Outcomes with known signals, planted on a real table."""

import numpy as np

from raystab.simulate.designs import SHAPES, unit_variance
from raystab.table.columns import Columns

VARIANTS = (
    "linear, same signs",
    "linear, mixed signs",
    "non-linear, same signs",
    "non-linear, mixed signs",
)


def plant(
    features: Columns, variant: str, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """y, and which features it depends on. Alone, each signal is about six standard errors."""
    scores, owner = features.encoded()
    n, p = features.values.shape
    chosen = rng.choice(p, int(np.clip(min(p // 4, n // 12), 1, 20)), replace=False)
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
    y = 6 / np.sqrt(n) * z @ signs + rng.standard_normal(n)
    return y, np.isin(np.arange(p), chosen)
