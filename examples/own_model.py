"""Your own PyTorch model, pooled, ensembled and filtered like ours."""

from collections.abc import Iterator

import numpy as np
import torch
from ray import tune

import raystab
from raystab.learners.task import Task


def ridge(data: Task, params: dict) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    slots, columns, rows = data.x.shape  # which slot of a column is real is hidden
    x, y = torch.tensor(data.x).reshape(-1, rows).T, torch.tensor(data.target.values[0])
    held_out = torch.tensor(data.folds == 0)
    net = torch.nn.Linear(slots * columns, 1)
    optimiser = torch.optim.Adam(net.parameters(), 0.03, weight_decay=params["decay"])
    for _ in range(40):
        errors = (net(x)[:, 0] - y).square()
        optimiser.zero_grad()
        errors[~held_out].mean().backward()
        optimiser.step()
        yield errors[held_out].mean(), net.weight.abs().reshape(slots, columns)


rng = np.random.default_rng(0)
X = rng.standard_normal((300, 12))
y = X[:, :3].sum(axis=1) + rng.standard_normal(300)

space = {"decay": tune.grid_search([0.1, 1.0])}
selection, results = raystab.cluster.run(raystab.Study(X, y), space, model=ridge)
print(selection.selected)
