"""Hiding which slot is real. Whatever is then computed from the slots keeps the guarantee."""

import hashlib
from dataclasses import dataclass

import numpy as np

from raystab.base.streams import stream
from raystab.hypotheses.groups import Hypotheses


@dataclass(frozen=True)
class Keys:
    """The shuffle of each draw. A group's members share one."""

    seed: int
    hypotheses: Hypotheses
    slots: int

    def places(self, draw: int) -> np.ndarray:
        """(K, hypotheses): where the real slot is hidden, then each copy."""
        slots = np.tile(np.arange(self.slots), (self.hypotheses.count, 1))
        return stream(self.seed, "key", draw).permuted(slots, axis=1).argsort(axis=1).T

    def unblind(self, scores: np.ndarray, draw: int) -> np.ndarray:
        """Of (..., K, hypotheses), so that the real slot comes first."""
        return scores[..., self.places(draw), np.arange(self.hypotheses.count)]

    def digest(self, draw: int) -> str:
        key = np.append(self.hypotheses.groups, self.places(draw)).astype("<i8")
        return hashlib.sha256(key.tobytes()).hexdigest()[:16]
