"""The knockoff filter for one or several copies, and e-values for several draws."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from raystab.base.errors import InputError

FLOOR = 0.5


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
    q = q_values(statistic, len(table) - 1)
    return FilterResult(q <= fdr, q, statistic)


def q_values(statistic: np.ndarray, copies: int) -> np.ndarray:
    """The least FDP(t) over 0 < t <= tau_j where the real slot wins, and otherwise 1."""
    t, _, fdp = _path(statistic, copies)
    won = statistic > 0
    q = np.ones(len(statistic))
    q[won] = np.minimum.accumulate(fdp)[np.searchsorted(t, statistic[won])].clip(max=1)
    return q


def e_values(statistic: np.ndarray, copies: int, fdr: float) -> np.ndarray:
    """e_j = p M 1{j wins, tau_j >= T} / (1 + N(T)), T the least t with FDP <= q/2 or N = 0."""
    t, lost, fdp = _path(statistic, copies)
    stops = np.flatnonzero((fdp <= fdr / 2) | (lost == 0))
    if not len(stops):
        return np.zeros(len(statistic))
    return len(statistic) * copies * (statistic >= t[stops[0]]) / (1 + lost[stops[0]])


def e_bh(e: np.ndarray) -> np.ndarray:
    """The least q at which e-BH, max{k : e_(k) >= p / (q k)}, takes each feature."""
    order = np.argsort(e)
    q = np.ones(len(e))
    q[order] = np.minimum.accumulate(len(e) / (np.arange(len(e), 0, -1) * e[order]).clip(len(e)))
    return q.round(12)


def plausible(statistic: np.ndarray) -> np.ndarray:
    """For scores that are chances: drop those far below the chance of a typical signal.

    The filter would spend its allowance on them, and they change from run to run. The cut depends
    on tau alone, and not on who won, so the guarantee holds.
    """
    chance = np.abs(statistic).clip(max=1)
    typical = chance @ chance / max(chance.sum(), 1e-12)
    return np.where(chance >= FLOOR * typical**2, statistic, 0)


def filter_draws(scores: np.ndarray, fdr: float, chances: bool) -> FilterResult:
    """From scores (draws, K, p): the filter for one draw, and e-BH for several."""
    copies = scores.shape[1] - 1
    statistics = [signed_tau(draw) for draw in scores]
    counted = [plausible(s) for s in statistics] if chances else statistics
    if len(scores) == 1:
        q = q_values(counted[0], copies)
    else:
        q = e_bh(np.mean([e_values(s, copies, fdr) for s in counted], axis=0))
    return FilterResult(q <= fdr, q, np.mean(statistics, axis=0))
