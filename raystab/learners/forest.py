"""`learner: forest`: a random forest, scored by the mean decrease in out-of-bag accuracy.

An epoch adds a batch of trees. A survival outcome is fitted through its martingale residuals.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from raystab.base.streams import stream
from raystab.config import Search
from raystab.learners.catalogue import FAMILIES
from raystab.learners.settings import Setting
from raystab.learners.task import Epoch, Task, side_by_side
from raystab.table.outcomes import martingale_residuals

EPOCHS, TREES = FAMILIES["forest"].epochs, 20
SCORED_ROWS = 1000


def train(task: Task, settings: Sequence[Setting], search: Search, device: str) -> Iterator[Epoch]:
    return side_by_side(_grow(task, setting) for setting in settings)


def _grow(task: Task, setting: Setting) -> Iterator[tuple[float, np.ndarray]]:
    """The out-of-bag squared error, which for classes is the Brier score, and the importances."""
    (slots, d, n), target = task.x.shape, task.target
    x = task.inputs()[:-1].T
    y = (
        martingale_residuals(*target.values)[None] if target.kind == "survival" else target.values
    ).T
    rng, units = stream(task.seed, "forest", setting.index), task.units.max() + 1
    votes, voters, decrease = np.zeros(y.shape), np.zeros(n), np.zeros(x.shape[1])
    for grown in range(1, EPOCHS * TREES + 1):
        counts = np.bincount(rng.integers(units, size=units), minlength=units)[task.units]
        tree = DecisionTreeRegressor(
            max_features=float(setting.params["features"]),
            min_samples_leaf=max(setting.params["leaf"], n // 500),
            random_state=rng.integers(2**31),
        ).fit(x, y, sample_weight=counts)
        if not len(out := np.flatnonzero(counts == 0)):
            out = np.flatnonzero(task.units == 0)  # a bootstrap of few subjects can hold them all
        votes[out] += tree.predict(x[out]).reshape(len(out), -1)
        voters[out] += 1
        out = out[:SCORED_ROWS]
        _add_decrease(tree, np.ascontiguousarray(x[out]), y[out], rng, decrease)
        if grown % TREES == 0:
            seen = voters > 0
            error = np.sum((votes[seen] / voters[seen, None] - y[seen]) ** 2) / seen.sum()
            yield error, decrease[: slots * d].reshape(slots, d).clip(0) / grown


def _add_decrease(
    tree: DecisionTreeRegressor,
    x: np.ndarray,
    y: np.ndarray,
    rng: np.random.Generator,
    total: np.ndarray,
) -> None:
    """Shuffle each column that the tree uses, and add the rise in its error to `total`."""

    def error() -> float:
        return np.sum((tree.tree_.predict(x).reshape(y.shape) - y) ** 2) / len(y)

    intact, shuffle = error(), rng.permutation(len(x))
    for j in np.unique(tree.tree_.feature[tree.tree_.feature >= 0]):
        column = x[:, j].copy()
        x[:, j] = column[shuffle]
        total[j] += error() - intact
        x[:, j] = column
