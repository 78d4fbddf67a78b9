"""What a learner gets and what it gives back."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import log_ndtr

from raystab.config import Search
from raystab.learners.settings import Setting
from raystab.table.target import Target
from raystab.table.whitening import Whitening


class Whole(NamedTuple):
    """The table of which a task is the working set."""

    kept: np.ndarray  # its number for each of the task's features
    features: int
    columns: int


@dataclass(frozen=True)
class Task:
    """The blinded data of one draw. Nothing in it tells which slot of a feature is real."""

    x: np.ndarray  # (K slots, d columns, n rows), float32 standard scores; `auto` may get `Coded`
    owner: np.ndarray  # (d,) the feature of each column; a category has a column per level
    groups: np.ndarray  # (d,) the hypothesis of each column; its columns were blinded together
    covariates: np.ndarray  # (c, n)
    target: Target
    folds: np.ndarray  # (n,) the fold in which each row is held out
    seed: int
    units: np.ndarray  # (n,) what is resampled whole: the row, its subject, or a stretch of time
    white: Whitening  # makes the noise of dependent rows independent
    whole: Whole | None = None

    @property
    def candidates(self) -> int:
        """The columns among which the task's were found."""
        return self.whole.columns if self.whole else len(self.owner)

    @property
    def features(self) -> int:
        return int(self.owner[-1]) + 1

    @property
    def judged(self) -> np.ndarray:
        """(n,) bool: the rows on which both families of `auto` report their loss."""
        return self.folds == 0

    def judge(self, errors: np.ndarray) -> float:
        """The loss of `auto`, from the whitened errors of the latent outcome on the judged rows.

        It is the squared error, or its like for a censored row: -2 log of the chance to lie above.
        """
        censored = self.target.censored[self.judged]
        return float(np.mean(np.where(censored, -2 * log_ndtr(-errors), errors**2)))

    def divided(self, scores: np.ndarray) -> np.ndarray:
        """(K, d) importances whose sums are the groups' `scores` (K, groups)."""
        return (scores / np.bincount(self.groups))[:, self.groups]

    def inputs(self) -> np.ndarray:
        """(K d + c + 1, n): every slot of every column, the covariates, and a row of ones."""
        ones = np.ones((1, len(self.folds)), np.float32)
        return np.vstack([self.x.reshape(-1, len(self.folds)), self.covariates, ones])

    def held_out(self) -> np.ndarray:
        """(folds, n) bool."""
        return self.folds == np.arange(self.folds.max() + 1)[:, None]


class Epoch(NamedTuple):
    losses: np.ndarray  # (settings,) CV loss; NaN marks a setting that diverged
    importances: np.ndarray  # (settings, K, d), not negative


def side_by_side(runs: Iterable[Iterator[tuple[float, np.ndarray]]]) -> Iterator[Epoch]:
    """The epochs of settings that train apart, each of which yields its loss and importances."""
    for results in zip(*runs, strict=True):
        yield Epoch(*map(np.array, zip(*results, strict=True)))


class Trainer(Protocol):
    """Trains a pack of settings. The same arguments give the same epochs."""

    def __call__(
        self, task: Task, settings: Sequence[Setting], search: Search, device: str
    ) -> Iterator[Epoch]: ...
