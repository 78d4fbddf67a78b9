"""Importances by captum: gradients, DeepLift, Lime and integrated gradients."""

import warnings
from collections.abc import Sequence

import torch
from captum import attr
from captum._utils.models.linear_model import SkLearnRidge
from torch import Tensor, nn

from raystab.base.streams import substream_seed
from raystab.config import Importance
from raystab.learners.nets.module import Member
from raystab.learners.nets.stack import Stack
from raystab.learners.settings import Setting

LIME_ROWS, LIME_SAMPLES = 10, 200


def attribute(
    model: nn.Module,
    x: Tensor,
    target: int | Tensor | None,
    method: Importance,
    others: tuple[Tensor, ...] = (),
    seed: int = 0,
) -> Tensor:
    """The mean absolute attribution of each input over the rows of `x`, against a zero baseline."""
    with warnings.catch_warnings(action="ignore"), torch.enable_grad():
        if method == "lime":
            scores = _lime(model, x, target, others, seed)
        else:
            explainer = {
                "deeplift": attr.DeepLift,
                "integrated_gradients": attr.IntegratedGradients,
            }.get(method, attr.Saliency)(model)
            options = {"n_steps": 16} if method == "integrated_gradients" else {}
            scores = explainer.attribute(
                x.detach().requires_grad_(),
                target=target,
                additional_forward_args=others or None,
                **options,
            )
    return scores.detach().abs().mean(0)


def _lime(
    model: nn.Module, x: Tensor, target: int | Tensor | None, others: tuple[Tensor, ...], seed: int
) -> Tensor:
    """Lime fits a model per row, so it sees only a few. A ridge keeps the small effects."""
    generator = torch.Generator().manual_seed(seed)

    def perturb(row: Tensor, **options: int) -> Tensor:
        return (torch.rand(1, row.numel(), generator=generator) < 0.5).long().to(row.device)

    lime = attr.Lime(model, SkLearnRidge(alpha=1.0), perturb_func=perturb)
    return torch.cat([
        lime.attribute(
            x[i : i + 1],
            target=int(target[i]) if isinstance(target, Tensor) else target,
            additional_forward_args=tuple(other[i : i + 1] for other in others) or None,
            n_samples=LIME_SAMPLES,
            perturbations_per_eval=LIME_SAMPLES,
        )
        for i in torch.linspace(0, len(x) - 1, min(len(x), LIME_ROWS)).long().tolist()
    ])  # fmt: skip


def attribute_stack(
    stack: Stack, settings: Sequence[Setting], rows: Tensor, method: Importance
) -> Tensor:
    """(S, K, d), summed over the outputs."""
    task = stack.inputs.task
    x = stack.untiled(stack.inputs.x[rows]).reshape(-1, *task.x.shape[:2])
    given, seed = (stack.inputs.covariates[rows],), substream_seed(task.seed, "lime")
    scores = torch.zeros(len(settings), *x.shape[1:], device=x.device)
    for s, setting in enumerate(settings):
        member = Member(stack, 0, s, setting.params["activation"])
        if not all(weights.isfinite().all() for weights in member.parameters()):
            scores[s] = torch.nan
            continue
        for output in range(task.target.outputs):
            scores[s] += attribute(member, x, output, method, given, seed)
    return scores
