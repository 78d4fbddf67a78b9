"""The net family of `learner: auto`, for effects that lines, curves and pairs cannot express.

A net learns the outcome's latent form from all rows but the judged ones. It is too small to gain
from a GPU. `small.py` has the model.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from raystab.base.streams import stream
from raystab.config import Search
from raystab.learners.catalogue import FAMILIES
from raystab.learners.nets.small import Batches, Net, forward, steps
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
    count = max(1 + (len(training) > WHOLE), -(-len(training) // BATCH))
    rows = training[: len(training) // count * count].reshape(count, -1)
    net = Net.start(len(inputs), len(task.covariates) + 1, len(task.target.latent), rng)
    unit = math.sqrt(math.log(slots * task.candidates + 1) / n)
    hidden, line = unit * setting.params["lambda"], unit * LINE_PENALTY
    # The penalty comes in slowly: a product is invisible until hidden units have found it.
    ramp = hidden * np.minimum(1, np.arange(RAMP_STEPS + SETTLING_STEPS) / RAMP_STEPS)
    steps(net, _batches(task, inputs, rows[: len(ramp)]), 0, np.full(len(ramp), RATE), ramp, line)
    net, alive = net.pruned(ALIVE)
    inputs, done = inputs[alive], len(ramp)
    batches = _batches(task, inputs, rows[-EPOCHS * EPOCH_STEPS :])
    judged = _batches(task, inputs, np.flatnonzero(task.judged)[None])
    handicap = 1 + HANDICAP / math.sqrt(task.judged.sum())
    errors = np.zeros(task.target.latent.shape, np.float32)
    for rates in np.split(np.linspace(RATE, 0, EPOCHS * EPOCH_STEPS, endpoint=False), EPOCHS):
        steps(net, batches, done, rates, np.full(len(rates), hidden), line)
        done += len(rates)
        squares = np.zeros((slots, task.groups.max() + 1), np.float32)
        np.add.at(
            squares, (inputs // d, task.groups[inputs % d]), net.squared_gradients(batches.x[0])
        )
        errors[:, task.judged] = judged.y[0] - forward(net, judged.x[0])[0]
        loss = task.judge(task.white(errors)[:, task.judged])
        # On the scale of a chance: one half for a slope of about four standard errors.
        yield handicap * loss, task.divided(squares / (squares + 16 / n))


def _batches(task: Task, inputs: np.ndarray, rows: np.ndarray) -> Batches:
    """`rows` is (batches, B). The covariates and a constant follow the tested inputs."""
    n = len(task.folds)
    x = np.vstack([task.x.reshape(-1, n)[inputs].clip(-5, 5), task.covariates, np.ones(n, "f")])
    x, y = (np.stack([a.take(r, axis=1) for r in rows]) for a in (x, task.target.latent))
    return Batches(x, y.astype(np.float32), task.target.censored[rows])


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
    for x in task.x:
        far = np.abs(x).clip(max=4) / 0.6  # the spread of |z| for a normal z
        energy = (level @ x.T) ** 2 + (level @ far.T) ** 2 + (spread @ far.T) ** 2
        best = np.maximum(best, energy.sum(axis=0))
    return np.sort(np.argsort(-best, kind="stable")[:count])
