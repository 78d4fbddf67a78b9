"""The net family of `learner: auto`, for effects that lines, curves and pairs cannot express.

A net learns the outcome's latent form from all rows but the judged ones. It is too small to gain
from a GPU. `small.py` has the model.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from raystab.base.streams import stream
from raystab.config import Search
from raystab.learners.catalogue import FAMILIES
from raystab.learners.coded import cells, column_runs
from raystab.learners.nets.small import Batch, Net, forward, step
from raystab.learners.settings import Setting
from raystab.learners.task import Epoch, Task, side_by_side

COLUMNS = 200
WHOLE, BATCH = 640, 4096  # the most rows that are one batch, and the most in any batch
EPOCHS, RATE = FAMILIES["net"].epochs, 0.05
RAMP_STEPS, SETTLING_STEPS, EPOCH_STEPS = 55, 15, 8
LINE_PENALTY = 2.0
ALIVE = 60  # inputs that are kept once the penalty has done its work
# Over sqrt(judged rows), added to the loss as a share of it. A lead over the sparse model that is
# smaller may be chance, and where the two fit alike, the sparse model ranks features better.
HANDICAP = 1.0


def train(task: Task, settings: Sequence[Setting], search: Search, device: str) -> Iterator[Epoch]:
    columns = _promising_columns(task, max(10, 2 * COLUMNS // len(task.x)))
    return side_by_side(_fit(task, columns, setting) for setting in settings)


def _fit(task: Task, columns: np.ndarray, setting: Setting) -> Iterator[tuple[float, np.ndarray]]:
    (slots, d, n), rng = task.x.shape, stream(task.seed, "net", setting.index)
    inputs = (np.arange(slots)[:, None] * d + columns).ravel()
    training = rng.permutation(np.flatnonzero(~task.judged))
    batches = max(1 + (len(training) > WHOLE), -(-len(training) // BATCH))
    rows = training[: len(training) // batches * batches].reshape(batches, -1)
    net = Net.start(len(inputs), len(task.covariates) + 1, len(task.target.latent), rng)
    unit = math.sqrt(math.log(slots * task.candidates + 1) / n)
    hidden, line = unit * setting.params["lambda"], unit * LINE_PENALTY
    # The penalty comes in slowly: a product is invisible until hidden units have found it.
    ramp = hidden * np.minimum(1, np.arange(RAMP_STEPS + SETTLING_STEPS) / RAMP_STEPS)
    batch = _batches(task, inputs, rows[: len(ramp)])
    for count, penalty in enumerate(ramp.tolist(), 1):
        step(net, batch(count), count, RATE, penalty, line)
    net, alive = net.pruned(ALIVE)
    inputs = inputs[alive]
    batch = _batches(task, inputs, rows[-EPOCHS * EPOCH_STEPS :])
    scored, judged = batch(0), _batches(task, inputs, np.flatnonzero(task.judged)[None])(0)
    handicap = 1 + HANDICAP / math.sqrt(task.judged.sum())
    errors = np.zeros(task.target.latent.shape, np.float32)
    for rates in np.split(np.linspace(RATE, 0, EPOCHS * EPOCH_STEPS, endpoint=False), EPOCHS):
        for rate in rates.tolist():
            count += 1
            step(net, batch(count), count, rate, hidden, line)
        squares = np.zeros((slots, task.groups.max() + 1), np.float32)
        np.add.at(squares, (inputs // d, task.groups[inputs % d]), net.squared_gradients(scored.x))
        errors[:, task.judged] = judged.y - forward(net, judged.x)[0]
        loss = task.judge(task.white(errors)[:, task.judged])
        # On the scale of a chance: one half for a slope of about four standard errors.
        yield handicap * loss, task.divided(squares / (squares + 16 / n))


def _batches(task: Task, inputs: np.ndarray, rows: np.ndarray) -> Callable[[int], Batch]:
    """The batch of each step, which goes round `rows` (batches, B). Only the last two are held."""

    @lru_cache(2)
    def batch(number: int) -> Batch:
        at, target = rows[number], task.target
        given = task.covariates[:, at], np.ones(len(at), np.float32)
        x = np.vstack([cells(task.x, inputs, at, 5), *given])
        return Batch(x, target.latent[:, at].astype(np.float32, "C"), target.censored[at])

    return lambda count: batch(count % len(rows))


def _promising_columns(task: Task, count: int) -> np.ndarray:
    """The columns that most move the outcome's level or its spread, in the training rows."""
    if task.x.shape[1] <= count:
        return np.arange(task.x.shape[1])

    def unit(y: np.ndarray) -> np.ndarray:
        centred = (y - y[:, ~task.judged].mean(axis=1, keepdims=True)) * ~task.judged
        return (centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-3)).astype("f")

    y = task.target.latent
    level, spread = unit(y), unit(np.abs(y - y.mean(axis=1, keepdims=True)))
    best = np.zeros(task.x.shape[1])
    for run in column_runs(task.x.shape):
        for x in task.x[:, run]:
            far = np.abs(x).clip(max=4) / 0.6  # the spread of |z| for a normal z
            energy = (level @ x.T) ** 2 + (level @ far.T) ** 2 + (spread @ far.T) ** 2
            best[run] = np.maximum(best[run], energy.sum(axis=0))
    return np.sort(np.argsort(-best, kind="stable")[:count])
