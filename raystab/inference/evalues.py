"""Several draws joined by e-values, after Ren and Barber, which keeps the finite-sample theorem."""

import numpy as np

from raystab.inference.filter import Path
from raystab.inference.signal import bh


def e_values(statistic: np.ndarray, copies: int, fdr: float) -> np.ndarray:
    """e_j = p M 1{j wins, tau_j >= T} / (1 + N(T)), T the least t with FDP <= q/2 or N = 0."""
    t, _, lost, fdp = Path.of(statistic, copies)
    stops = np.flatnonzero((fdp <= fdr / 2) | (lost == 0))
    if not len(stops):
        return np.zeros(len(statistic))
    return len(statistic) * copies * (statistic >= t[stops[0]]) / (1 + lost[stops[0]])


def e_bh(e: np.ndarray) -> np.ndarray:
    """The least q at which e-BH, max{k : e_(k) >= p / (q k)}, takes each feature."""
    return bh(1 / e.clip(1)).round(12)
