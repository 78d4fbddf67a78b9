"""From samples of a posterior to the features that could each be a signal's source."""

from dataclasses import dataclass

import numpy as np
from typing_extensions import TypedDict

MOST_MEMBERS, LEAST_GAIN, LEAST_CHANCE = 60, 0.002, 0.5
EVIDENCE = 10  # a set's odds must be this many times those of as many features picked blindly
# Among many effects the posterior is too sure, as measured. Each takes this share off a chance.
CROWDING, MOST_CROWDING = 0.002, 0.05
SIMILAR, CLOSE = 0.3, 0.8  # correlations
# A stand-in is in the model when the set is not, in at least this share of its samples. One that is
# not similar to the set's leader needs more, so that unrelated weak features never add up to a set.
EXCLUSIVE, UNRELATED_EXCLUSIVE, UNRELATED_GAIN = 0.3, 0.5, 0.03


class Signal(TypedDict):
    """The chance that the first k members hold a signal is the sum of the first k gains."""

    members: list[int]
    gains: list[float]
    size: float  # of its effect, against the noise


@dataclass(frozen=True)
class Located:
    signals: list[Signal]  # no two share a member
    chances: np.ndarray  # (p,) that each feature has an effect
    # Lists of format 3 dropped each set as if it took no discovery's place, and open as they were.
    plain_drops: bool = False

    def renumbered(self, numbers: np.ndarray, count: int) -> "Located":
        """With feature j as `numbers[j]`, among `count`."""
        chances = np.zeros(count)
        chances[numbers] = self.chances
        return Located(
            [{**s, "members": numbers[s["members"]].tolist()} for s in self.signals], chances
        )


def signals(held: np.ndarray, likeness: np.ndarray, candidates: int) -> list[Signal]:
    """Each grows from the likeliest free feature, by the member that adds most to its chance.

    `held` (chains, samples, p) marks the features in the model, and `likeness` is (p, p). Members
    are picked to fit the samples, so each chance is lowered by its standard error between chains.
    """
    chances, found = held.mean(axis=(0, 1)), []
    free, rate = chances >= LEAST_GAIN, chances.sum() / candidates
    bits = np.packbits(held.reshape(-1, len(chances)).T.copy(), axis=1)
    for leader in np.argsort(-chances, kind="stable")[: np.sum(chances >= 0.02)].tolist():
        if not free[leader]:
            continue
        others = np.flatnonzero(free)
        least = _least_gains(others, leader, chances, likeness)
        members = _grown(bits, held[:, :, 0].size, leader, others, least)
        each = np.logical_or.accumulate(held[:, :, members], axis=2).mean(axis=1)
        sure = each.mean(axis=0) - each.std(axis=0, ddof=1) / np.sqrt(len(each))
        sure = np.maximum.accumulate(sure) * (1 - min(CROWDING * chances.sum(), MOST_CROWDING))
        by_chance = 1 - (1 - rate) ** np.arange(1, len(sure) + 1)
        shown = sure * (1 - by_chance) >= EVIDENCE * by_chance * (1 - sure)
        if count := np.flatnonzero(shown & (sure >= LEAST_CHANCE)).max(initial=-1) + 1:
            members, gains = members[:count], np.diff(sure[:count], prepend=0).round(4)
            found.append(Signal(members=members, gains=gains.tolist(), size=0))
            free[members] = False
    return found


def _grown(
    bits: np.ndarray, samples: int, leader: int, others: np.ndarray, least: np.ndarray
) -> list[int]:
    """`bits` has a row for each feature, and a bit for each sample that holds it."""
    members, missed = [leader], bits[others] & ~bits[leader]
    while len(members) < MOST_MEMBERS:
        gains = np.bitwise_count(missed).sum(axis=1) / samples
        best = np.argmax(gains * (gains > least))
        if gains[best] <= least[best]:
            break
        members.append(int(others[best]))
        missed &= ~missed[best]
    return members


def _least_gains(
    others: np.ndarray, leader: int, chances: np.ndarray, likeness: np.ndarray
) -> np.ndarray:
    """What each must add to join. One that is far from the leader stays with a likely twin."""
    near, own = likeness[leader, others], chances[others]
    unrelated = np.maximum(UNRELATED_EXCLUSIVE * own, UNRELATED_GAIN)
    least = np.where(near > SIMILAR, np.maximum(EXCLUSIVE * own, LEAST_GAIN), unrelated)
    twins = likeness[np.ix_(others, others[own > 0.1])] > CLOSE
    return np.where(twins.any(axis=1) & (near < 0.5), np.inf, least)
