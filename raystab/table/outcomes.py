"""The outcome: a class per kind, which knows how learners and reports see it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from raystab.config import OutcomeKind
from raystab.table.columns import standardised
from raystab.table.target import Target


@dataclass(frozen=True)
class Outcome(ABC):
    kind: ClassVar[OutcomeKind]
    name: str
    values: np.ndarray  # numbers, codes into `classes`, or times
    classes: list[str] = field(default_factory=list)

    @abstractmethod
    def target(self, marks: np.ndarray) -> Target:
        """`marks`, an arbitrary number per row, settles y's sign and the order of its classes."""

    @abstractmethod
    def response(self) -> np.ndarray:
        """(n, 1 or classes), rising with y, with the last class, or with the hazard."""

    @property
    def columns(self) -> list[str]:
        """The names under which a table holds it."""
        return [self.name]

    def take(self, rows: np.ndarray) -> Self:
        arrays = {name: v for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **{name: v[rows] for name, v in arrays.items()})

    def describe(self) -> str:
        return self.kind

    def content(self) -> bytes:
        return self.values.astype(float).tobytes()


class Continuous(Outcome):
    kind: ClassVar[OutcomeKind] = "continuous"

    def target(self, marks: np.ndarray) -> Target:
        scores = self.response().T
        scores = scores * np.copysign(1, scores @ marks) + 0.0
        none = np.zeros(len(marks), dtype=bool)
        return Target("continuous", scores.astype(np.float32), 1, none, scores, none)

    def response(self) -> np.ndarray:
        """Standard scores, or normal scores where heavy tails would rule a squared loss."""
        scores = standardised(amounts := self._amounts())
        if np.mean(scores**4) > 5:
            ranks = pd.Series(amounts).rank().to_numpy()
            scores = standardised(ndtri(ranks / (len(ranks) + 1)))
        return scores[:, None]

    def _amounts(self) -> np.ndarray:
        return self.values


@dataclass(frozen=True, kw_only=True)
class Count(Continuous):
    kind = "count"
    exposure: np.ndarray  # the time or size to which each count is proportional
    per: str = ""  # the exposure's column; without one, it is 1 in every row

    def _amounts(self) -> np.ndarray:
        """Anscombe's root, which steadies the variance, less that of the count at the mean rate."""
        expected = self.exposure * self.values.sum() / self.exposure.sum()
        return (np.sqrt(self.values + 3 / 8) - np.sqrt(expected + 3 / 8)).round(9)

    def describe(self) -> str:
        return f"count per {self.per}" if self.per else "count"


class Ordered(Continuous):
    """A rating, a grade or a very small count. `values` are codes into `classes`, lowest first."""

    kind = "ordered"

    def describe(self) -> str:
        return f"ordered ({' < '.join(self.classes)})"


class Multiclass(Outcome):
    kind: ClassVar[OutcomeKind] = "multiclass"

    def indicators(self, codes: np.ndarray) -> np.ndarray:
        return np.eye(len(self.classes))[:, codes]

    def target(self, marks: np.ndarray) -> Target:
        """C classes are C - 1 contrasts, which mix better than a probit when classes separate."""
        codes = self.values.astype(int)
        codes = np.bincount(codes, marks).argsort().argsort()[codes]
        values = self.indicators(codes)
        free = standardised(values[: len(self.classes) - 1].T).T  # the last follows from the rest
        latent = np.linalg.solve(np.linalg.cholesky(free @ free.T / len(codes)), free)
        none = np.zeros(len(codes), dtype=bool)
        return Target(self.kind, values.astype(np.float32), len(values), codes, latent, none)

    def response(self) -> np.ndarray:
        return self.indicators(self.values.astype(int)).T

    def describe(self) -> str:
        counts = np.bincount(self.values.astype(int))
        sizes = [f"{name}: {count}" for name, count in zip(self.classes, counts, strict=True)]
        return f"{self.kind} ({', '.join(sizes)})"


class Binary(Multiclass):
    kind = "binary"

    def indicators(self, codes: np.ndarray) -> np.ndarray:
        return super().indicators(codes)[1:]


@dataclass(frozen=True, kw_only=True)
class Survival(Outcome):
    kind = "survival"
    events: np.ndarray  # 1 where the time ends in the event
    event_name: str = "event"

    @property
    def columns(self) -> list[str]:
        return [self.name, self.event_name]

    def target(self, marks: np.ndarray) -> Target:
        """A time's latent form is its normal score on the Kaplan-Meier curve."""
        rank, hazard = _hazard(self.values, self.events)
        after, edge = np.cumprod(1 - hazard), 0.25 / len(rank)
        midway = (after + np.append(1, after[:-1])) / 2
        alive = np.where(self.events > 0, midway[rank], after[rank]).clip(edge, 1 - edge)
        values = np.stack([rank, self.events]).astype(np.float32)
        return Target(self.kind, values, 1, self.events, -ndtri(alive)[None], self.events == 0)

    def response(self) -> np.ndarray:
        return martingale_residuals(self.values, self.events)[:, None]

    def describe(self) -> str:
        return f"survival, {int(self.events.sum())} events"

    def content(self) -> bytes:
        return super().content() + self.events.astype(float).tobytes()


def martingale_residuals(time: np.ndarray, event: np.ndarray) -> np.ndarray:
    """The event less the Nelson-Aalen cumulative hazard: positive for an early event."""
    rank, hazard = _hazard(time, event)
    return event - np.cumsum(hazard)[rank]


def _hazard(time: np.ndarray, event: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each time's rank, and at each rank the share of those at risk who have the event."""
    rank = np.unique(time, return_inverse=True)[1]
    return rank, np.bincount(rank, event) / np.bincount(rank)[::-1].cumsum()[::-1]
