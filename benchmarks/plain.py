"""The paper's search as a plain PyTorch loop: one net at a time, autograd and torch.optim.Adam."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from raystab.config import Search
from raystab.learners.settings import Setting
from raystab.learners.task import Task


class Net(nn.Module):
    def __init__(self, slots: int, columns: int, params: dict) -> None:
        super().__init__()
        width = params["width"]
        self.gates = nn.Parameter(torch.full((slots, columns), 0.1))
        self.dropout, self.first = nn.Dropout(params["dropout"]), nn.Linear(columns, width)
        hidden = [
            m for _ in range(params["depth"] - 1) for m in (nn.Linear(width, width), nn.ELU())
        ]
        self.rest = nn.Sequential(nn.ELU(), *hidden, nn.Linear(width, 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.rest(self.first(self.dropout((x * self.gates).sum(1))))[:, 0]


def train(task: Task, setting: Setting, search: Search) -> list:
    """Five folds and a refit, with the validation loss or the importances after each epoch."""
    x, y = torch.tensor(task.x.transpose(2, 0, 1).copy()), torch.tensor(task.target.values[0])
    binary = task.target.kind == "binary"
    loss = functional.binary_cross_entropy_with_logits if binary else functional.mse_loss
    scores = []
    for held_out in [*task.held_out(), np.zeros(len(y), dtype=bool)]:
        net, rows = Net(*x.shape[1:], setting.params), torch.tensor(np.flatnonzero(~held_out))
        optimiser = torch.optim.Adam(net.parameters(), setting.params["learning_rate"])
        for _ in range(search.epochs):
            net.train()
            for batch in rows[torch.randperm(len(rows))].split(search.batch_size):
                optimiser.zero_grad()
                penalty = setting.params["lambda"] * net.first.weight.abs().sum()
                (loss(net(x[batch]), y[batch]) + penalty).backward()
                optimiser.step()
            net.eval()
            if held_out.any():
                with torch.no_grad():
                    scores.append(loss(net(x[held_out]), y[held_out]))
            else:
                inputs = x.detach().requires_grad_()
                scores.append(torch.autograd.grad(net(inputs).sum(), inputs)[0].abs().mean(0))
    return scores
