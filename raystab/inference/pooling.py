"""One list from many draws: the knockoffs decide how many, and the ensemble decides which.

    FDP(t) = (1 + sum_d N_d(t)) / (M max(1, sum_d R_d(t)));   T = the least t with FDP <= q
    k = sum_d R_d(T) / D, rounded;   select the k hypotheses of largest mean statistic

Its FDR is measured, and not proved.
"""

from dataclasses import dataclass

import numpy as np

from raystab.inference.filter import Path, plausible

FLOOR = 0.65  # above a single draw's, since pooling leaves none of the slack of the "1 +"
CLEAR_LEAD = 0.2  # a mean chance at which a hypothesis no longer passes for a null


@dataclass(frozen=True)
class Pooled:
    statistics: np.ndarray  # (draws, hypotheses)
    path: Path
    q_values: np.ndarray

    @classmethod
    def of(cls, statistics: np.ndarray, copies: int, chances: bool) -> "Pooled":
        ranking, weights = statistics.mean(axis=0), None
        if chances:
            statistics, weights = plausible(statistics, FLOOR), _null_weights(statistics).ravel()
        path = Path.of(statistics.ravel(), copies, weights)
        sizes = np.floor(path.real / len(statistics) + 0.5)  # k at each t, descending
        ranks = len(ranking) - np.searchsorted(np.sort(ranking), ranking)  # ties go in together
        reaching = np.searchsorted(-sizes, -ranks, side="right")  # how many t have k >= the rank
        least = np.minimum.accumulate(np.append(1.0, path.fdp))
        return cls(statistics, path, np.where(ranking > 0, least[reaching], 1.0))

    def frequency(self, fdr: float) -> np.ndarray:
        """The share of draws in which each hypothesis passes T."""
        threshold = self.path.t[self.path.fdp <= fdr].min(initial=np.inf)
        return np.mean(self.statistics >= threshold, axis=0)


def _null_weights(statistics: np.ndarray) -> np.ndarray:
    """N stands for the wins of nulls, but a weak signal's copy is like it and wins often too.

    So a copy's win counts less as the real slot's mean lead in the other draws grows.
    """
    others = (statistics.sum(axis=0) - statistics) / (len(statistics) - 1)
    return 1 - (others / CLEAR_LEAD).clip(0, 1)
