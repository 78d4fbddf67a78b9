"""Losses of each outcome kind, for a whole stack of models at once.

Shapes: `out` (..., outputs, B), `y` (..., rows of Target.values, B), `weight` (..., B). The
leading axes broadcast. A row of weight 0 takes no part, which is how folds share one batch.
"""

import torch
from torch import Tensor
from torch.nn import functional

from raystab.config import OutcomeKind


def loss(kind: OutcomeKind, out: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    """The weighted sum over rows, shaped (...)."""
    if kind == "continuous":
        each = (out - y).square()[..., 0, :]
    elif kind == "binary":
        each = (functional.softplus(out) - out * y)[..., 0, :]
    elif kind == "multiclass":
        each = -(out.log_softmax(-2) * y).sum(-2)
    else:
        each = _cox(out[..., 0, :], y[..., 0, :], y[..., 1, :], weight)
    return (each * weight).sum(-1)


def slope(kind: OutcomeKind, out: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    """The derivative of `loss` by `out`."""
    if kind == "survival":
        with torch.enable_grad():
            out = out.detach().requires_grad_()
            return torch.autograd.grad(loss(kind, out, y, weight).sum(), out)[0]
    if kind == "continuous":
        return (out - y).mul_(2 * weight.unsqueeze(-2))
    fitted = out.sigmoid() if kind == "binary" else out.softmax(-2)
    return fitted.sub_(y).mul_(weight.unsqueeze(-2))


def _cox(log_hazard: Tensor, time: Tensor, event: Tensor, weight: Tensor) -> Tensor:
    """Breslow's partial likelihood: event_i (log mean_{t_j >= t_i} exp h_j - h_i).

    The mean in place of the sum adds a constant, and keeps the loss free of the number of rows.
    """
    early = (-time).contiguous()
    countdown, order = early.sort(-1)
    last = torch.searchsorted(countdown, early, right=True) - 1

    def at_risk(values: Tensor) -> Tensor:
        shape = torch.broadcast_shapes(values.shape, order.shape)
        running = values.expand(shape).gather(-1, order.expand(shape)).cumsum(-1)
        return running.gather(-1, last.expand(shape)).clamp_min(1e-30)

    centred = log_hazard - log_hazard.amax(-1, keepdim=True).detach()
    present = (weight > 0).to(log_hazard.dtype)
    mean = at_risk(centred.exp() * present).log() - at_risk(present).log()
    return event * (mean - centred + 1)


def shares(rows: Tensor) -> Tensor:
    """Weights that turn `loss` into a mean over the rows marked in each mask."""
    return rows / rows.sum(-1, keepdim=True).clamp_min(1)
