"""How a table's rows may be split and sampled. They are taken to be independent."""

from dataclasses import dataclass

import numpy as np

from raystab.base.streams import stream


@dataclass(frozen=True)
class Rows:
    count: int

    def sample(self, most: int) -> np.ndarray:
        """Ascending, and at random: every k-th row would follow a pattern in the file."""
        return np.flatnonzero(self.held_out(most))

    def held_out(self, count: int) -> np.ndarray:
        """A mask of `count` rows, the same for every seed."""
        return stream(0, "rows").permutation(self.count) < count

    def folds(self, folds: int, strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each row's fold, with every stratum spread evenly."""
        return np.argsort(np.lexsort((rng.random(self.count), strata))) % folds
