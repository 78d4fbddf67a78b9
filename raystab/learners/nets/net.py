"""The net family of `learner: auto`, for effects that lines, curves and pairs cannot express.

    f(x) = x . beta + v . silu(W x + b),   penalty = sum_j 2 rho(|beta_j|) + lambda rho(|W_j|)

rho is concave, so an input that has earned its place is hardly shrunk and the rest die.
Shapes: F folds, S settings, H hidden units, C outputs, I inputs, B rows.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from raystab.base.streams import stream
from raystab.config import Search
from raystab.learners.losses import loss, shares, slope
from raystab.learners.nets.adam import Adam
from raystab.learners.nets.products import matmul
from raystab.learners.settings import Setting
from raystab.learners.sparse.screening import promising_columns
from raystab.learners.task import Epoch, Task

INPUTS, HIDDEN, BATCH = 500, 16, 600
EPOCHS, STEPS, RATE = 10, 15, 0.03
SCORED_ROWS = 200


def train(task: Task, settings: Sequence[Setting], search: Search, device: str) -> Iterator[Epoch]:
    (slots, d, n), kind = task.x.shape, task.target.kind
    held_out = task.held_out()
    columns = promising_columns(task, ~held_out, max(10, INPUTS // slots))
    tested = slots * columns.shape[1]
    inputs = [
        np.vstack([task.x[:, c].reshape(-1, n).clip(-5, 5), task.covariates]).T for c in columns
    ]
    x = torch.tensor(np.stack(inputs), device=device)  # (F, n, I)
    y = torch.tensor(task.target.values.T, device=device)
    fold = torch.arange(len(x), device=device)[:, None]
    rng = stream(task.seed, "net")
    training = [np.flatnonzero(~rows) for rows in held_out]
    count = -(-min(map(len, training)) // BATCH)
    size = min(map(len, training)) // count
    order = np.stack(
        [rng.permutation(rows)[: count * size].reshape(count, size) for rows in training], axis=1
    )
    batches = [(x[fold, rows], y[rows].mT[:, None]) for rows in torch.tensor(order, device=device)]
    validation = shares(torch.tensor(held_out, dtype=torch.float32, device=device))
    even = torch.full((size,), 1 / size, device=device)
    nets = Nets(task, settings, len(x), x.shape[2], device)
    noise = (
        0.4 if kind in ("binary", "multiclass") else 1
    )  # the spread of the loss's slope, relative to MSE
    unit = (
        noise
        * (math.log(slots * d + 1) / n) ** 0.5
        * (torch.arange(x.shape[2], device=device) < tested)
    )
    hidden = (
        torch.tensor([s.params["lambda"] for s in settings], device=device)[:, None, None] * unit
    )
    for epoch in range(EPOCHS):
        for step in range(epoch * STEPS, (epoch + 1) * STEPS):
            progress = step / (EPOCHS * STEPS)
            batch, wanted = batches[step % count]
            errors = slope(kind, nets.forward(batch), wanted, even)
            # The penalty comes in slowly: a product is invisible until hidden units have found it.
            rate = RATE * min(1, 2.5 * (1 - progress))
            nets.update(batch, errors, hidden * min(1, 2 * progress), 2 * unit, rate)
        losses = loss(kind, nets.forward(x), y.T, validation[:, None]).mean(0)
        squares = nets.squared_gradients(batches[0][0][:, :SCORED_ROWS])[..., :tested].cpu().numpy()
        # On the scale of a chance: one half for a slope of about four standard errors.
        chances = squares / (squares + 16 / (noise**2 * n))
        importances = np.zeros((len(settings), slots, d))
        for chosen, chance in zip(columns, chances, strict=True):
            importances[:, :, chosen] += chance.reshape(len(settings), slots, -1) / len(columns)
        yield Epoch(losses.cpu().numpy(), importances)


class Nets:
    """One net per fold and setting. The linear path is C more rows of the first layer."""

    def __init__(
        self, task: Task, settings: Sequence[Setting], folds: int, inputs: int, device: str
    ) -> None:
        c = task.target.outputs
        shapes = [(HIDDEN + c, inputs), (HIDDEN + c, 1), (c, HIDDEN)]
        self.adam = Adam((folds, len(settings)), shapes, device)
        self.w, self.b, self.v = self.adam.weights
        for s, setting in enumerate(settings):
            rng = stream(task.seed, "net", setting.index)
            for weights, spread in zip(
                self.adam.weights, (0.5 * inputs**-0.5, 0.7, 0.2), strict=True
            ):
                weights[:, s] = torch.tensor(rng.normal(0, spread, weights[:, s].shape))
        self.w[:, :, HIDDEN:] = self.b[:, :, HIDDEN:] = 0

    def forward(self, x: Tensor) -> Tensor:
        first = matmul(self.w.flatten(1, 2), x.mT).unflatten(1, self.w.shape[1:3]).add_(self.b)
        self.before = first[:, :, :HIDDEN]
        self.hidden = functional.silu(self.before)
        return self.v @ self.hidden + first[:, :, HIDDEN:]

    def _backward(self, errors: Tensor) -> Tensor:
        through = torch.ops.aten.silu_backward(self.v.mT @ errors, self.before)
        return torch.cat([through, errors], dim=2)

    def update(
        self, x: Tensor, errors: Tensor, hidden: Tensor, linear: Tensor, rate: float
    ) -> None:
        first = self._backward(errors)
        dw, db, dv = self.adam.gradients
        matmul(first.flatten(1, 2), x, out=dw.flatten(1, 2))
        for path, strength in ((slice(HIDDEN), hidden), (slice(HIDDEN, None), linear)):
            norms = self.w[:, :, path].square().sum(2, keepdim=True).add_(1e-6).sqrt_()
            # rho(r) = 0.3 log(1 + r / 0.3)
            dw[:, :, path].addcmul_(self.w[:, :, path], strength / (norms * (1 + norms / 0.3)))
        torch.sum(first, 3, keepdim=True, out=db)
        torch.addcmul(errors @ self.hidden.mT, self.v, hidden[..., :1], value=0.05, out=dv)
        self.adam.step(rate)

    def squared_gradients(self, x: Tensor) -> Tensor:
        """(F, S, I): the mean over rows, summed over outputs."""
        out = self.forward(x)
        units = torch.eye(out.shape[2], device=out.device)[..., None]
        return sum((self.w.mT @ self._backward(u.expand_as(out))).square().mean(3) for u in units)  # type: ignore[return-value]
