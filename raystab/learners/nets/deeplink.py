"""`learner: deeplink`, the net of Gyawali et al., and `learner: mlp`, the same without gates.

Each setting trains one net per fold for the CV loss, and one on all rows for the importances.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from raystab.base.streams import stream
from raystab.config import Importance, Search
from raystab.learners.losses import loss
from raystab.learners.nets.fused.stack import FusedStack
from raystab.learners.nets.graphs import GraphedStack
from raystab.learners.nets.stack import Batches, Inputs, Stack, padded
from raystab.learners.settings import Setting
from raystab.learners.task import Epoch, Task

SCORED_ROWS = 4096


def train(task: Task, settings: Sequence[Setting], search: Search, device: str) -> Iterator[Epoch]:
    inputs = Inputs.place(task, settings[0].family == "deeplink", search.batch_size, device)
    held_out, n = task.held_out(), len(task.folds)
    kind = FusedStack if device == "cpu" else GraphedStack if search.cuda_graphs else Stack
    folds, refit = kind(inputs, settings, len(held_out)), kind(inputs, settings, 1)
    training = [np.flatnonzero(~rows) for rows in held_out]
    validation, weight = (a[0] for a in padded([np.flatnonzero(r) for r in held_out], 1, device))
    y = inputs.y[validation].mT[:, None]
    rng, dropout = stream(task.seed, "batches"), settings[0].params["dropout"]
    scored = torch.tensor(np.sort(rng.permutation(n)[:SCORED_ROWS]), device=device)[None]
    upcoming = (
        [Batches.draw(inputs, sets, dropout, rng) for sets in (training, [np.arange(n)])]
        for _ in range(search.epochs)
    )
    drawn = next(upcoming)
    while drawn:
        with folds.aside():
            folds.epoch(drawn[0])
            losses = loss(task.target.kind, folds.predict(validation), y, weight[:, None]).mean(0)
        with refit.aside():
            refit.epoch(drawn[1])
            importances = _importances(refit, settings, scored, search.importance)
        following = next(upcoming, [])  # while a GPU works
        folds.wait()
        refit.wait()
        drawn = following
        yield Epoch(losses.cpu().numpy(), importances.cpu().numpy())


def _importances(
    stack: Stack, settings: Sequence[Setting], rows: Tensor, method: Importance
) -> Tensor:
    if method != "builtin":
        from raystab.learners.nets.attribution import attribute_stack

        return attribute_stack(stack, settings, rows[0], method)
    return stack.gradient_importances(rows) if stack.inputs.gated else stack.norm_importances()
