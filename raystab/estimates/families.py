"""The likelihood of each kind of outcome, as a function of one linear predictor eta (n,)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from raystab.table.outcomes import Count, Multiclass, Ordered, Outcome, Survival


@dataclass(frozen=True)
class Local:
    """The log likelihood around some eta. Columns v are (n, m)."""

    value: float
    residual: np.ndarray  # its derivative by eta
    weight: np.ndarray

    def weigh(self, v: np.ndarray) -> np.ndarray:
        """Times minus the second derivative."""
        return self.weight[:, None] * v

    def shares(self, v: np.ndarray) -> np.ndarray:
        """Each row's part in the score of each column."""
        return self.residual[:, None] * v


@dataclass(frozen=True)
class Family(ABC):
    ridge: ClassVar[float] = 1 / 5**2  # keeps a fit finite where classes separate
    y: np.ndarray
    offset: np.ndarray | float = 0.0
    base: float = 0.0  # the intercept of the model without columns, which eta is counted from

    @abstractmethod
    def at(self, eta: np.ndarray) -> Local: ...

    @property
    def size(self) -> int:
        """The observations that tell of effects: rows, events, or the rarer class."""
        return len(self.y)

    def dispersion(self, local: Local, free: float) -> float:
        return 1.0


class Gaussian(Family):
    ridge = 1e-4

    def at(self, eta: np.ndarray) -> Local:
        residual = self.y - eta
        return Local(-residual @ residual / 2, residual, np.ones(len(eta)))

    def dispersion(self, local: Local, free: float) -> float:
        return max(-2 * local.value / free, 1e-12 * float(self.y.var()), 1e-300)


class Logistic(Family):
    def at(self, eta: np.ndarray) -> Local:
        eta = eta + self.offset + self.base
        chance = expit(eta)
        value = np.sum(self.y * eta - np.logaddexp(0, eta))
        return Local(value, self.y - chance, chance * (1 - chance))

    @property
    def size(self) -> int:
        return int(min(self.y.sum(), np.sum(1 - self.y)))


class Poisson(Family):
    def at(self, eta: np.ndarray) -> Local:
        eta = (eta + self.offset + self.base).clip(-50, 50)
        mean = np.exp(eta)
        return Local(np.sum(self.y * eta - mean), self.y - mean, mean)

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.y))

    def dispersion(self, local: Local, free: float) -> float:
        return max(1.0, np.sum(local.residual**2 / local.weight) / free)


@dataclass(frozen=True, kw_only=True)
class Cox(Family):
    """Breslow's partial likelihood. y is the event."""

    times: np.ndarray  # distinct, ascending
    rank: np.ndarray  # of each row's time

    @cached_property
    def _ties(self) -> sparse.csr_array:
        return sparse.csr_array((np.ones(len(self.y)), (self.rank, np.arange(len(self.y)))))

    def at_risk(self, v: np.ndarray) -> np.ndarray:
        """At each time, the sum over the rows that are still at risk."""
        return (self._ties @ v)[::-1].cumsum(axis=0)[::-1]

    def hazard(self, risk: np.ndarray) -> np.ndarray:
        return self._ties @ self.y / self.at_risk(risk)

    def at(self, eta: np.ndarray) -> Local:
        eta = (eta - eta.max()).clip(-200)
        risk = np.exp(eta)
        value = self.y @ (eta - np.log(self.at_risk(risk))[self.rank])
        expected = risk * self.hazard(risk).cumsum()[self.rank]
        return _AtRisk(value, self.y - expected, expected, self, risk)

    @property
    def size(self) -> int:
        return int(self.y.sum())


@dataclass(frozen=True)
class _AtRisk(Local):
    cox: Cox
    risk: np.ndarray

    def _means(self, v: np.ndarray) -> np.ndarray:
        return self.cox.at_risk(self.risk[:, None] * v) / self.cox.at_risk(self.risk)[:, None]

    def weigh(self, v: np.ndarray) -> np.ndarray:
        passed = np.cumsum(self.cox.hazard(self.risk)[:, None] * self._means(v), axis=0)
        return super().weigh(v) - self.risk[:, None] * passed[self.cox.rank]

    def shares(self, v: np.ndarray) -> np.ndarray:
        """Lin and Wei's score residuals."""
        return self.cox.y[:, None] * (v - self._means(v)[self.cox.rank]) - self.weigh(v)


def amounts(outcome: Outcome) -> np.ndarray:
    """In the outcome's own units. Ordered labels count in steps."""
    if isinstance(outcome, Ordered):
        try:
            return np.array(outcome.classes, dtype=float)[outcome.values.astype(int)]
        except ValueError:
            pass
    return outcome.values.astype(float)


def logistic(y: np.ndarray) -> Logistic:
    return Logistic(1.0 * y, base=logit((y.sum() + 0.5) / (len(y) + 1)))


def families(outcome: Outcome) -> list[Family]:
    """One, or with several classes, each class against the rest."""
    if isinstance(outcome, Multiclass):
        return [logistic(y) for y in outcome.response().T]
    if isinstance(outcome, Survival):
        times, rank = np.unique(outcome.values, return_inverse=True)
        return [Cox(outcome.events, times=times, rank=rank)]
    y = amounts(outcome)
    if isinstance(outcome, Count):
        rate = max(y.sum(), 0.5) / outcome.exposure.sum()
        return [Poisson(y, np.log(outcome.exposure), np.log(rate))]
    return [Gaussian(y - y.mean(), base=y.mean())]
