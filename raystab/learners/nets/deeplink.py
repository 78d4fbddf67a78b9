"""`learner: deeplink`, the net of Gyawali et al., and `learner: mlp`, the same without gates.

Each setting trains one net per fold for the CV loss, and one on all rows for the importances.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from raystab.base.streams import stream
from raystab.config import Search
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
    for _ in range(search.epochs):
        # Both are drawn first, since a copy to a GPU waits for the steps before it.
        drawn = [Batches.draw(inputs, sets, dropout, rng) for sets in (training, [np.arange(n)])]
        for stack, batches in zip((folds, refit), drawn, strict=True):
            stack.epoch(batches)
        losses = loss(task.target.kind, folds.predict(validation), y, weight[:, None]).mean(0)
        if search.importance != "builtin":
            from raystab.learners.nets.attribution import attribute_stack

            importances = attribute_stack(refit, settings, scored[0], search.importance)
        else:
            importances = (
                refit.gradient_importances(scored) if inputs.gated else refit.norm_importances()
            )
        yield Epoch(losses.cpu().numpy(), importances.cpu().numpy())
