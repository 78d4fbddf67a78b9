"""`learner: ard`: a Bayesian net with one prior precision per input, set by MacKay's evidence.

    f(x) = v . tanh(W x + b) + c,    cost = beta E_data + sum_c alpha_c |w_c|^2 / 2

An epoch fits the weights, then moves each precision toward gamma_c / |w_c|^2, where gamma_c counts
the weights of input c that the data determine. The score of an input is |w_c|^2.
Shapes: F row sets (the folds, then the refit), H hidden units, C outputs, I inputs, n rows.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from raystab.base.streams import stream
from raystab.config import Search
from raystab.learners.catalogue import FAMILIES
from raystab.learners.losses import loss, shares, slope
from raystab.learners.nets.adam import Adam
from raystab.learners.nets.products import matmul
from raystab.learners.settings import Setting
from raystab.learners.task import Epoch, Task, side_by_side

EPOCHS, STEPS, RATE = FAMILIES["ard"].epochs, 25, 0.01
EXACT_ROWS = 500  # above this, gamma comes from the diagonal of the Hessian


def train(task: Task, settings: Sequence[Setting], search: Search, device: str) -> Iterator[Epoch]:
    return side_by_side(Evidence(task, setting, device).run() for setting in settings)


class Evidence:
    """The last input is the constant 1, so the biases are a class of weights like any input's."""

    def __init__(self, task: Task, setting: Setting, device: str) -> None:
        slots, d, _ = task.x.shape
        self.task, self.kind, self.tested = task, task.target.kind, slots * d
        x = task.inputs()
        self.x, self.y = (
            torch.tensor(x, device=device),
            torch.tensor(task.target.values, device=device),
        )
        self.held_out = torch.tensor(task.held_out(), dtype=torch.float32, device=device)
        self.rows = torch.cat([1 - self.held_out, torch.ones_like(self.held_out[:1])])
        sets, width, outputs = len(self.rows), setting.params["width"], task.target.outputs
        self.adam = Adam((sets,), [(width, len(x)), (outputs, width), (outputs, 1)], device)
        self.w, self.v, self.c = self.adam.weights
        rng = stream(task.seed, "ard", setting.index)
        self.w[:] = torch.tensor(rng.normal(0, 0.3 * len(x) ** -0.5, self.w.shape[1:]))
        self.w[:, :, -1] = torch.tensor(rng.normal(0, 0.7, width))
        self.v[:] = torch.tensor(rng.normal(0, width**-0.5, self.v.shape[1:]))
        self.alpha = torch.full((sets, len(x)), float(len(x)), device=device)
        self.alpha[:, -1] = 1
        self.alpha_v, self.beta = torch.ones(2, sets, 1, device=device)

    def forward(self) -> Tensor:
        self.hidden = matmul(self.w.flatten(0, 1), self.x).unflatten(0, self.w.shape[:2]).tanh_()
        return self.v @ self.hidden + self.c

    def run(self) -> Iterator[tuple[float, np.ndarray]]:
        for epoch in range(EPOCHS):
            steps = STEPS * (1 if epoch else 3)
            for step in range(steps):
                self.step(RATE * (1 - step / steps))
            out = self.forward()
            cv_loss = loss(self.kind, out[:-1], self.y, shares(self.held_out)).mean()
            score = self.w[-1, :, : self.tested].square().sum(0).view(self.task.x.shape[:2])
            yield float(cv_loss), score.cpu().numpy()
            self.reestimate(out)

    def step(self, rate: float) -> None:
        weight = self.rows * (self.beta / 2 if self.kind == "continuous" else 1)
        errors = slope(self.kind, self.forward(), self.y, weight)
        first = torch.ops.aten.tanh_backward(self.v.mT @ errors, self.hidden)
        dw, dv, dc = self.adam.gradients
        matmul(first.flatten(0, 1), self.x.T, out=dw.flatten(0, 1))
        dw.addcmul_(self.w, self.alpha[:, None])
        torch.addcmul(errors @ self.hidden.mT, self.v, self.alpha_v[:, None], out=dv)
        torch.sum(errors, 2, keepdim=True, out=dc)
        self.adam.step(rate)

    def curvature(self, out: Tensor) -> Tensor:
        """(F, C, n): the data cost's second derivative by each output, cross terms aside."""
        if self.kind == "continuous":
            return (self.beta * self.rows)[:, None]
        if self.kind == "survival":  # a row's expected number of events
            return (
                slope(self.kind, out, self.y, self.rows) + self.y[1] * self.rows[:, None]
            ).clamp_min(0)
        fitted = out.sigmoid() if self.kind == "binary" else out.softmax(1)
        return fitted * (1 - fitted) * self.rows[:, None]

    def determined(self, out: Tensor) -> tuple[Tensor, Tensor]:
        """gamma of each input (F, I), and of the output weights (F, 1)."""
        curvature, bend = self.curvature(out), 1 - self.hidden.square()
        if out.shape[1] > 1 or out.shape[2] > EXACT_ROWS:
            first = ((self.v.square().mT @ curvature) * bend.square()) @ self.x.square().T
            second = curvature @ self.hidden.square().mT
            return (
                (first / (first + self.alpha[:, None])).sum(1)
                / self.overlap(first, bend, curvature),
                (second / (second + self.alpha_v[:, None])).sum((1, 2))[:, None],
            )
        # With J the outputs' Jacobian, gamma_c = tr J_c' (I + J diag(1/alpha) J')^-1 J_c / alpha_c.
        delta, top = (j.double() * curvature.sqrt() for j in (self.v.mT * bend, self.hidden))
        x, shared, last = self.x.double(), delta.mT @ delta, top.mT @ top / self.alpha_v[:, None]
        scaled = (x * spread[:, None] for spread in self.alpha.double().rsqrt())
        kernel = torch.stack([matmul(part.T, part) for part in scaled]) * shared + last
        kernel.diagonal(dim1=1, dim2=2).add_(1)
        inverse = torch.cholesky_inverse(torch.linalg.cholesky_ex(kernel).L)
        gamma = torch.stack([matmul(x, m).mul_(x).sum(1) for m in inverse * shared]) / self.alpha
        return gamma.float(), (inverse * last).sum((1, 2)).float()[:, None]

    def overlap(self, first: Tensor, bend: Tensor, curvature: Tensor) -> Tensor:
        """How many times the diagonal counts each direction, since hidden units act alike.

        An input's block of the Hessian is near a multiple of Delta Delta', whose eigenvalues then
        replace the diagonal entries.
        """
        delta = bend * (self.v.square().mT @ curvature).sqrt()
        spectrum = torch.linalg.eigvalsh((delta @ delta.mT).nan_to_num(0, 0, 0)).clamp_min(0)
        block = (spectrum / spectrum.sum(1, keepdim=True))[:, :, None] * first.sum(1, keepdim=True)
        counts = [(h / (h + self.alpha[:, None])).sum(1) for h in (first, block)]
        return counts[0].clamp_min(1e-12) / counts[1].clamp_min(1e-12)

    def reestimate(self, out: Tensor) -> None:
        gamma, gamma_v = self.determined(out)
        self.alpha = _damped(self.alpha, gamma / self.w.square().sum(1))
        self.alpha_v = _damped(self.alpha_v, gamma_v / self.v.square().sum((1, 2))[:, None])
        if self.kind == "continuous":
            count = self.rows.sum(1, keepdim=True)
            free = (count - gamma.sum(1, keepdim=True) - gamma_v).clamp_min(0.1 * count)
            self.beta = _damped(self.beta, free / loss(self.kind, out, self.y, self.rows)[:, None])


def _damped(old: Tensor, target: Tensor) -> Tensor:
    """Most of the way in log space, and within bounds."""
    return (old * (target / old).nan_to_num(1).clamp(0.1, 10) ** 0.7).clamp(1e-2, 1e6)
