"""The unblinded statistics of every draw. Each way of joining draws reads these alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from raystab.base.streams import stream
from raystab.config import Combine
from raystab.inference.evalues import e_bh, e_values
from raystab.inference.filter import FilterResult, plausible, q_values, signed_tau
from raystab.inference.pooling import Pooled

RESAMPLES = 50


@dataclass(frozen=True)
class Evidence:
    statistics: np.ndarray  # (draws, hypotheses): tau, signed by whether the real slot won
    copies: int
    chances: bool  # whether the scores were on the scale of a probability

    @classmethod
    def of(cls, scores: np.ndarray, chances: bool) -> "Evidence":
        """From scores (draws, K, hypotheses), with slot 0 real."""
        return cls(signed_tau(scores.swapaxes(0, 1)), scores.shape[1] - 1, chances)

    @cached_property
    def _pooled(self) -> Pooled:
        return Pooled.of(self.statistics, self.copies, self.chances)

    def select(self, fdr: float, combine: Combine) -> FilterResult:
        if combine == "pooled" and len(self.statistics) > 1:
            q, frequency = self._pooled.q_values, self._pooled.frequency(fdr)
        else:
            q, frequency = self._exact(fdr)
        return FilterResult(q <= fdr, q, self.statistics.mean(axis=0), frequency)

    def _exact(self, fdr: float) -> tuple[np.ndarray, np.ndarray]:
        """The knockoff filter for one draw, and e-BH for several."""
        counted = plausible(self.statistics) if self.chances else self.statistics
        if len(counted) == 1:
            q = q_values(counted[0], self.copies)
            return q, 1.0 * (q <= fdr)
        e = np.array([e_values(draw, self.copies, fdr) for draw in counted])
        return e_bh(e.mean(axis=0)), np.mean(e > 0, axis=0)

    def resampled(self, fdr: float) -> Iterator[FilterResult]:
        """The pooled results of bootstrap samples of the draws."""
        draws = len(self.statistics)
        for i in range(RESAMPLES):
            sample = self.statistics[stream(i, "bootstrap").integers(draws, size=draws)]
            yield replace(self, statistics=sample).select(fdr, "pooled")
