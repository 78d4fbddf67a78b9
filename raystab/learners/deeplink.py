"""`learner: deeplink`, the net of Gyawali et al., and `learner: mlp`, the same without gates.

Each setting trains one net per fold for the CV loss, and one on all rows for the importances.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from raystab.config import Search
from raystab.learners.graphs import Graphed
from raystab.learners.losses import loss
from raystab.learners.stack import Inputs, Stack, padded
from raystab.learners.task import Epoch, Task
from raystab.settings import Setting
from raystab.streams import stream

SCORED_ROWS = 4096


def train(task: Task, settings: Sequence[Setting], search: Search, device: str) -> Iterator[Epoch]:
    inputs = Inputs.place(task, settings[0].family == "deeplink", search.batch_size, device)
    held_out, n = task.held_out(), len(task.folds)
    folds, refit = Stack(inputs, settings, len(held_out)), Stack(inputs, settings, 1)
    training = [np.flatnonzero(~rows) for rows in held_out]
    validation, weight = (a[0] for a in padded([np.flatnonzero(r) for r in held_out], 1, device))
    y = inputs.y[validation].mT[:, None]
    rng = stream(task.seed, "batches")
    scored = torch.tensor(np.sort(rng.permutation(n)[:SCORED_ROWS]), device=device)[None]
    graphed = search.cuda_graphs and device == "cuda"
    steps = [Graphed(stack.step) if graphed else stack.step for stack in (folds, refit)]
    for _ in range(search.epochs):
        for step, row_sets in zip(steps, (training, [np.arange(n)]), strict=True):
            for batch in batches(
                inputs, row_sets, search.batch_size, settings[0].params["dropout"], rng
            ):
                step(*batch)
        losses = loss(task.target.kind, folds.predict(validation), y, weight[:, None]).mean(0)
        if search.importance != "builtin":
            from raystab.learners.attribution import attribute_stack

            importances = attribute_stack(refit, settings, scored[0], search.importance)
        else:
            importances = (
                refit.gradient_importances(scored) if inputs.gated else refit.norm_importances()
            )
        yield Epoch(losses.cpu().numpy(), importances.cpu().numpy())


def batches(
    inputs: Inputs,
    row_sets: Sequence[np.ndarray],
    batch_size: int,
    dropout: float,
    rng: np.random.Generator,
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """One epoch of rows, weights and dropout masks, drawn on the host so that devices agree."""
    device = str(inputs.x.device)
    steps = -(-max(map(len, row_sets)) // batch_size)
    rows, weights = padded([rng.permutation(r) for r in row_sets], steps, device)
    _, tiles, _, size = inputs.x.shape
    shape = steps, rows.shape[2], inputs.columns
    count = int(np.prod(shape))
    dice = rng.bit_generator.random_raw(count // 8 + 1).view(np.uint8)[:count].reshape(shape)
    cut = min(255, round(256 * dropout))
    kept = torch.from_numpy(dice >= cut).to(device)
    keep = torch.zeros(rows.shape[2], tiles * size, device=device)
    for step in range(steps):
        keep[:, : inputs.columns].copy_(kept[step].view(torch.uint8)).mul_(256 / (256 - cut))
        yield rows[step], weights[step], keep.view(-1, tiles, size)
