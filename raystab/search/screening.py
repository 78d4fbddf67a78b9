"""The working set of a wide table: the columns that show most sign of an effect in any slot.

No step tells one slot from another, so a draw's working set is as blind as its learners are.
"""

from collections.abc import Callable

import numpy as np

from raystab.base.regression import forward_fit
from raystab.learners.task import Task

FEWEST_COLUMNS, CELLS = 1200, 1_500_000  # of a working set
ROUNDS, RIVALLED, _PART_CELLS = 2, 20, 2**18


def room(rows: int) -> int:
    return max(FEWEST_COLUMNS, CELLS // rows)


class Coarse:
    """(K, d, n) standard scores in a byte each, with a scale for each slot of each column."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        self.codes, self.scales = np.empty(shape, np.int8), np.empty((*shape[:2], 1), np.float32)

    def __setitem__(self, at: tuple[slice, np.ndarray], x: np.ndarray) -> None:
        scales = np.maximum(x.max(axis=2), -x.min(axis=2))[:, :, None].clip(1e-3) / 127
        self.codes[at], self.scales[at] = np.rint(x / scales), scales

    def take(self, columns: np.ndarray | slice) -> np.ndarray:
        return np.multiply(self.codes[:, columns], self.scales[:, columns], order="C")


def screened(x: Coarse, count: int, task_on: Callable[[np.ndarray], Task]) -> Task:
    """Each round judges all columns by what a quick fit of the last round's set leaves."""
    task = task_on(np.arange(count))
    for _ in range(ROUNDS):
        task = task_on(np.sort(np.argsort(_places(x, task), kind="stable")[:count]))
    return task


def _places(x: Coarse, task: Task) -> np.ndarray:
    """Each column's best place in several rankings, of which some count for more."""
    slots, d, n = x.codes.shape
    views, fits = _views(task), []
    for start in range(0, d, step := max(1, _PART_CELLS // (slots * n))):
        part = x.take(slice(start, start + step)).reshape(-1, n)
        far = np.abs(part).clip(max=4)
        task.white.keep_size(part)
        task.white.keep_size(far)
        lines, curves = (
            np.sum((v.reshape(-1, n) @ z.T).reshape(*v.shape[:2], slots, -1) ** 2, axis=1).max(
                axis=1
            )
            for v, z in ((views, part), (views[:3], far))
        )
        curves /= 0.6**2  # the spread of |z| for a normal z
        alone, left = np.maximum(lines[:2], curves[:2])
        rivals = lines[3:].max(axis=0, initial=0)
        fits.append(np.stack([np.maximum(left, rivals), left, alone, curves[2]]))
    ranks = np.argsort(-np.hstack(fits).round(2), axis=1, kind="stable").argsort(axis=1)
    return np.min(ranks * np.array([[1], [2], [2], [4]]), axis=0)


def _views(task: Task) -> np.ndarray:
    """(views, C, n): y, what the fit leaves, the size of that, and it with each effect put back."""
    n = task.x.shape[2]
    x, y = task.white(task.x.reshape(-1, n)), task.white(task.target.uncensored().latent)
    given = task.white(np.vstack([np.ones((1, n), np.float32), task.covariates]))
    chosen, slopes = forward_fit(x, y, given)
    effects = np.einsum("ci,in->icn", slopes[:, len(given) :], x[chosen])
    left = y - slopes[:, : len(given)] @ given - effects.sum(axis=0)
    views = np.stack([y, left, np.abs(left), *(left + effects[:RIVALLED])]).reshape(-1, n)
    views -= np.linalg.lstsq(given.T, views.T, rcond=1e-5)[0].T @ given
    views /= np.linalg.norm(views, axis=1, keepdims=True).clip(1e-6)
    return views.reshape(-1, len(y), n).astype(np.float32)
