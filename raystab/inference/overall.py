"""One false discovery rate for the lists of several outcomes together.

A list at level t has about t R false members, and one that is empty had the chance t of having one:

    FDP(t) = t sum_k max(1, R_k(t)) / sum_k R_k(t)

The joint list is the lists at the largest t with FDP(t) <= q. If every outcome has discoveries, t
is q. If none has signal, it is about q over their number. Its FDR is measured, and not proved.
"""

import numpy as np


def overall_q(q_values: list[np.ndarray]) -> list[np.ndarray]:
    """From each outcome's q-values, one for each of its hypotheses."""
    t = np.unique(np.concatenate(q_values))
    found = np.array([np.searchsorted(np.sort(q), t, side="right") for q in q_values])
    fdp = t * (found.clip(1).sum(axis=0) / found.sum(axis=0))
    least = np.minimum.accumulate(fdp[::-1])[::-1].clip(max=1)
    return [least[np.searchsorted(t, q)] for q in q_values]
