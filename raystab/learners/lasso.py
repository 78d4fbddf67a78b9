"""`learner: lasso`: a path of L1-penalised linear models, with the loss of the outcome's kind.

All penalties, folds and the refit are solved together by accelerated proximal gradient steps.
Shapes: F row sets, S settings, C outputs, I inputs.
"""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from raystab.config import OutcomeKind, Search
from raystab.learners.losses import loss, shares, slope
from raystab.learners.settings import Setting
from raystab.learners.task import Epoch, Task

MAX_ROUNDS, MAX_STEPS, TOLERANCE = 12, 300, 2e-3
_CURVATURE = {"continuous": 2.0, "binary": 0.25, "multiclass": 0.5, "survival": 1.0}


def train(task: Task, settings: Sequence[Setting], search: Search, device: str) -> Iterator[Epoch]:
    """Each setting's lambda is a share of the least penalty that keeps every weight at zero."""
    (slots, d, _), kind = task.x.shape, task.target.kind
    tested = slots * d
    x, y = (torch.tensor(a, device=device) for a in (task.inputs(), task.target.values))
    held_out = torch.tensor(task.held_out(), dtype=torch.float32, device=device)
    training = shares(torch.cat([1 - held_out, torch.ones_like(held_out[:1])]))[:, None]
    w = torch.zeros(len(training), len(settings), task.target.outputs, len(x), device=device)
    largest = (slope(kind, w[-1, 0] @ x, y, training[-1, 0]) @ x[:tested].T).norm(dim=0).max()
    penalties = torch.tensor([float(s.params["lambda"]) for s in settings], device=device) * largest
    penalties = penalties[:, None, None] * (torch.arange(len(x), device=device) < tested)
    # Solve on a working set of inputs, and grow it while any input outside would move.
    working = torch.arange(len(x), device=device) >= tested
    for _ in range(MAX_ROUNDS):
        pull = (slope(kind, w[..., working] @ x[working], y, training) @ x.T).norm(
            dim=2, keepdim=True
        )
        excess = ((pull - penalties).amax((0, 1, 2)) - TOLERANCE * largest) * ~working
        if excess.max() <= 0 and w.any():
            break
        joining = excess.topk(min(len(x), max(100, int(working.sum()))))
        working[joining.indices[joining.values > 0]] = True
        w[..., working] = _solve(
            kind,
            w[..., working],
            x[working],
            y,
            training,
            penalties[..., working],
            TOLERANCE * largest,
        )
    losses = loss(kind, w[:-1] @ x, y, shares(held_out)[:, None]).mean(0)
    importances = w[-1, :, :, :tested].norm(dim=1).view(-1, slots, d)
    yield Epoch(losses.cpu().numpy(), importances.cpu().numpy())


def _solve(
    kind: OutcomeKind,
    w: Tensor,
    x: Tensor,
    y: Tensor,
    weight: Tensor,
    penalties: Tensor,
    tolerance: Tensor,
) -> Tensor:
    step = 1 / (_CURVATURE[kind] * _top_eigenvalue(x, weight[:, 0]))
    cut, ahead, age = step * penalties, w, torch.zeros(*w.shape[:2], 1, 1, device=w.device)
    for count in range(MAX_STEPS):
        new = ahead - step * (slope(kind, ahead @ x, y, weight) @ x.T)
        new *= (1 - cut / new.square().sum(2, keepdim=True).sqrt_().clamp_min_(1e-20)).clamp_min_(0)
        if count % 10 == 9 and (new - ahead).abs().max() < step * tolerance:
            return new
        # Momentum restarts for a model as soon as it points uphill.
        age = (age + 1) * (((ahead - new) * (new - w)).sum((2, 3), keepdim=True) <= 0)
        ahead, w = new + age / (age + 3) * (new - w), new
    return w


def _top_eigenvalue(x: Tensor, weights: Tensor) -> float:
    """The largest over the row sets' weighted Gram matrices, by power iteration, with a margin."""
    vectors = torch.arange(len(x), device=x.device).square().cos().expand(len(weights), -1)
    for _ in range(30):
        vectors = ((vectors / vectors.norm(dim=1, keepdim=True)) @ x * weights) @ x.T
    return 1.1 * float(vectors.norm(dim=1).max())
