"""The knockoff filter for one or several copies, and e-values for several draws."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from raystab.errors import InputError


@dataclass(frozen=True)
class FilterResult:
    selected: np.ndarray
    q_values: np.ndarray
    statistic: np.ndarray  # tau where the real slot wins, and -tau where a copy does


def signed_tau(scores: np.ndarray) -> np.ndarray:
    """The largest score less the median of the rest; positive if the real slot alone has it."""
    ranked = np.sort(scores, axis=0)
    tau = ranked[-1] - np.median(ranked[:-1], axis=0)
    return np.where(scores[0] > scores[1:].max(axis=0), tau, 0.0 - tau)


def _path(statistic: np.ndarray, copies: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct positive t, ascending, with N(t) and FDP(t) = (1 + N) / (M max(1, R))."""
    t = np.unique(np.abs(statistic[statistic != 0]))
    real, lost = (
        len(statistic) - np.searchsorted(np.sort(side), t) for side in (statistic, -statistic)
    )
    return t, lost, (1 + lost) / (copies * np.maximum(1, real))


def knockoff_filter(scores: ArrayLike, fdr: float) -> FilterResult:
    """Select at the target FDR from scores of shape (1 + copies, p), with row 0 the real one."""
    table = np.asarray(scores, dtype=float)
    if table.ndim != 2 or len(table) < 2:
        raise InputError(f"scores must have the shape (1 + copies, p), not {table.shape}.")
    if not np.isfinite(table).all():
        raise InputError("scores holds NaN or infinity. Give every slot a finite score.")
    if not 0 < fdr < 1:
        raise InputError(f"fdr cannot be {fdr!r}: it is a share between 0 and 1, such as 0.1.")
    statistic = signed_tau(table)
    t, _, fdp = _path(statistic, len(table) - 1)
    won = statistic > 0
    q_values = np.ones(len(statistic))
    q_values[won] = np.minimum.accumulate(fdp)[np.searchsorted(t, statistic[won])].clip(max=1)
    return FilterResult(q_values <= fdr, q_values, statistic)


def e_values(statistic: np.ndarray, copies: int, fdr: float) -> np.ndarray:
    """e_j = p M 1{j wins, tau_j >= T} / (1 + N(T)), T the least t with FDP <= q/2 or N = 0."""
    t, lost, fdp = _path(statistic, copies)
    stops = np.flatnonzero((fdp <= fdr / 2) | (lost == 0))
    if not len(stops):
        return np.zeros(len(statistic))
    return len(statistic) * copies * (statistic >= t[stops[0]]) / (1 + lost[stops[0]])


def e_bh(e: np.ndarray, fdr: float) -> np.ndarray:
    """The k largest e-values, for the largest k with e_(k) >= p / (q k)."""
    ranked = np.sort(e)[::-1]
    passing = ranked[ranked * np.arange(1, len(e) + 1) * fdr >= len(e) * (1 - 1e-12)]
    return e >= passing[-1] if len(passing) else np.zeros(len(e), dtype=bool)
