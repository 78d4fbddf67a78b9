"""The knockoff filter for one or several copies."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from raystab.base.errors import InputError


@dataclass(frozen=True)
class FilterResult:
    selected: np.ndarray
    q_values: np.ndarray
    statistic: np.ndarray  # tau where the real slot wins, and -tau where a copy does
    frequency: np.ndarray  # the share of draws in which it would be selected


def signed_tau(scores: np.ndarray) -> np.ndarray:
    """The largest score less the median of the rest; positive if the real slot alone has it."""
    ranked = np.sort(scores, axis=0)
    tau = ranked[-1] - np.median(ranked[:-1], axis=0)
    return np.where(scores[0] > scores[1:].max(axis=0), tau, 0.0 - tau)


class Path(NamedTuple):
    t: np.ndarray  # the distinct positive tau, ascending
    real: np.ndarray  # R(t)
    lost: np.ndarray  # N(t)
    fdp: np.ndarray  # (1 + N) / (M max(1, R))

    @classmethod
    def of(cls, statistic: np.ndarray, copies: int, weights: np.ndarray | None = None) -> "Path":
        """`weights` say how much each win of a copy counts; by default, 1."""
        t, at = np.unique(np.abs(statistic), return_inverse=True)
        losses = (statistic < 0) * (1 if weights is None else weights)
        real, lost = (
            np.bincount(at, w)[::-1].cumsum()[::-1][t > 0] for w in (statistic > 0, losses)
        )
        t = t[t > 0]
        return cls(t, real, lost, (1 + lost) / (copies * np.maximum(1, real)))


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
    return FilterResult(q <= fdr, q, statistic, 1.0 * (q <= fdr))


def q_values(statistic: np.ndarray, copies: int) -> np.ndarray:
    """The least FDP(t) over 0 < t <= tau_j where the real slot wins, and otherwise 1."""
    t, _, _, fdp = Path.of(statistic, copies)
    won = statistic > 0
    q = np.ones(len(statistic))
    q[won] = np.minimum.accumulate(fdp)[np.searchsorted(t, statistic[won])].clip(max=1)
    return q


def plausible(statistic: np.ndarray, floor: float = 0.5) -> np.ndarray:
    """For scores that are chances: drop those far below the chance of a draw's typical signal.

    The filter would spend its allowance on them, and they change from run to run. The cut depends
    on tau alone, and not on who won, so the guarantee holds.
    """
    chance = np.abs(statistic).clip(max=1)
    typical = np.sum(chance**2, -1, keepdims=True) / chance.sum(-1, keepdims=True).clip(1e-12)
    return np.where(chance >= floor * typical**2, statistic, 0)
