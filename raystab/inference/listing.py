"""The final list: the knockoffs' discoveries, and in their place or beside them the sharpest sets.

Sets are chosen as by Spector and Janson's BLiP. A true set is worth 1 / its size, and the list's
expected errors, the knockoffs' estimate plus each set's chance to be empty, stay within q.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from raystab.base.chances import with_size
from raystab.inference.filter import FilterResult
from raystab.inference.sets import LEAST_CHANCE, Located, Signal

DOUBT = 2.5  # times q: the most that any one set may be in doubt
SLIVER = 0.2  # times q: the mean doubt that sets may have when the knockoffs have spent all of q
GRAZING = 0.1  # a signal with less of its chance in a discovery leaves that discovery alone
PRICE = 0.5  # of an error, in worth


@dataclass(frozen=True)
class Listing(FilterResult):
    """Most arrays have an entry for each group. A set's frequency is its chance."""

    groups: np.ndarray  # (p,) each feature's group
    shares: np.ndarray  # (p,) its share of the group's evidence
    found_by: np.ndarray  # "knockoffs", "posterior", "both", or "" for a group that is not selected

    @property
    def ranking(self) -> np.ndarray:
        """The features, strongest first, with each group together and led by its likeliest."""
        at = self.groups
        return np.lexsort((-self.shares, at, -self.statistic[at], ~self.selected[at]))

    def score(self, signals: np.ndarray) -> tuple[float, float]:
        """The share of true `signals` (p,) inside a discovery, and of discoveries without one."""
        false = self.selected & (np.bincount(self.groups, signals) == 0)
        inside = self.selected[self.groups] & signals
        return inside.sum() / max(1, signals.sum()), false.sum() / max(1, self.selected.sum())


class Set(NamedTuple):
    members: np.ndarray
    chance: float
    value: float
    size: float  # of its effect
    cuts: np.ndarray  # the knockoffs' discoveries that give way to it
    instead: float  # what those are worth


def listing(found: FilterResult, hypotheses: np.ndarray, located: Located, q: float) -> Listing:
    """`found` is of the knockoffs' `hypotheses` (p,). One that a set cuts into gives way to it."""
    sets, standing, errors = _chosen(found, hypotheses, located, q)
    labels = hypotheses.copy()
    for number, each in enumerate(sets, len(standing)):
        labels[each.members] = number
    chances, broken = np.array([s.chance for s in sets]), standing != found.selected
    spent = (errors + np.cumsum(1 - chances)) / (standing.sum() + 1 + np.arange(len(sets)))
    spent = np.minimum.accumulate(spent[::-1])[::-1].clip(0, q)
    sources = ["both" if found.selected[hypotheses[s.members]].any() else "posterior" for s in sets]
    groups, old = pd.factorize(labels)
    parts = (
        (standing, np.ones(len(sets), dtype=bool)),
        (np.where(broken, 1, found.q_values), spent),
        (
            np.where(broken, 0, found.statistic),
            with_size(chances, np.array([s.size for s in sets])),
        ),
        (np.where(broken, 0, found.frequency), chances),
        (np.where(standing, "knockoffs", ""), np.array(sources, dtype=str)),
    )
    selected, q_values, statistic, frequency, found_by = (np.concatenate(p)[old] for p in parts)
    weights = located.chances + 1e-6
    shares = weights / np.bincount(groups, weights)[groups]
    return Listing(selected, q_values, statistic, frequency, groups, shares, found_by)


def _chosen(
    found: FilterResult, hypotheses: np.ndarray, located: Located, q: float
) -> tuple[list[Set], np.ndarray, float]:
    """The sets, surest first; the discoveries that they leave, and the errors expected in those.

    Each starts at its best size. While the list is over its budget, one is widened or dropped:
    whichever loses least value for the doubt that it removes.
    """
    estimate = found.q_values[found.selected].max(initial=0) * found.selected.sum()
    sizes = np.bincount(hypotheses) * found.selected
    ladders = [rungs for s in located.signals if (rungs := _ladder(s, sizes, hypotheses, q))]
    if located.plain_drops:
        ladders = [[rung._replace(instead=0) for rung in ladder] for ladder in ladders]

    def budget(sets: int, standing: int) -> float:
        return q * (sets + standing) - min(estimate, standing)

    while True:
        sets, cutters = [ladder[0] for ladder in ladders], np.zeros(len(sizes), dtype=int)
        for each in sets:
            cutters[each.cuts] += 1
        standing = found.selected & (cutters == 0)
        count = int(standing.sum())
        left, sliver = budget(len(sets), count), SLIVER * q * len(sets)
        over = sum(1 - each.chance for each in sets) - max(left, sliver)
        if over < 1e-9:
            return sorted(sets, key=lambda each: -each.chance), standing, min(estimate, count)
        # What each set adds to the budget: q if it lengthens the list, and nothing if it does not.
        freed = (int(np.sum(cutters[each.cuts] == 1)) for each in sets)
        adds = np.array([left - budget(len(sets) - 1, count + more) for more in freed])
        if located.plain_drops:
            adds[:] = q * (left > sliver)
        moves = _moves(ladders, adds if left > sliver else adds.clip(SLIVER * q), over)
        _, i, k = min(moves or _moves(ladders, np.full(len(sets), SLIVER * q), over))
        ladders[i] = ladders[i][k:]
        ladders = [ladder for ladder in ladders if ladder]


def _moves(
    ladders: list[list[Set]], doubts: np.ndarray, over: float
) -> list[tuple[float, int, int]]:
    """The cost, the ladder and the rung of each. A set may go if its doubt is above `doubts`."""
    return [
        ((now.value - value) / min(chance - now.chance, over), i, k)
        for i, ((now, *wider), doubt) in enumerate(zip(ladders, doubts.tolist(), strict=True))
        for k, (chance, value) in enumerate(
            [*((s.chance, s.value) for s in wider), (1 - doubt, now.instead)], 1
        )
        if chance > now.chance
    ]


def _ladder(signal: Signal, sizes: np.ndarray, hypotheses: np.ndarray, q: float) -> list[Set]:
    """The signal's set of most value, and all wider ones. Only discoveries have `sizes` above 0."""
    members, gains = np.array(signal["members"]), np.array(signal["gains"])
    own = hypotheses[members]
    kept = (sizes[own] == 0) | (np.bincount(own, gains)[own] >= GRAZING)
    members, own, gains = members[kept], own[kept], gains[kept]
    chances, counts = np.cumsum(gains).clip(max=1), np.arange(1, len(members) + 1)
    values = chances / counts - PRICE * (1 - chances - q)
    values[chances < max(1 - DOUBT * q, LEAST_CHANCE)] = 0
    if not values.max(initial=0) > 0:
        return []
    cut = sizes[own] > 0
    worth = np.cumsum(cut * gains / sizes[own].clip(1))
    return [
        Set(members[:n], chance, value, signal["size"], np.unique(own[:n][cut[:n]]), instead)
        for n, chance, value, instead in zip(counts, chances, values, worth, strict=True)
    ][values.argmax() :]
