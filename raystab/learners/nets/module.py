"""One member of a stack as an ordinary `torch.nn` module, for captum and for comparison."""

import torch
from torch import Tensor, nn

from raystab.learners.nets.stack import Stack

_ACTIVATIONS = {"elu": nn.ELU, "relu": nn.ReLU, "tanh": nn.Tanh}


class Member(nn.Module):
    def __init__(self, stack: Stack, row_set: int, setting: int, activation: str) -> None:
        super().__init__()
        at = row_set, setting
        gates = stack.untiled(stack.first.gates[at]).clone()
        self.gates = nn.Parameter(gates, requires_grad=stack.inputs.gated)
        weights = [stack.untiled(stack.first.w[at]), *(w[at] for w in stack.dense)]
        self.layers = nn.ModuleList()
        for weight, bias in zip(weights, stack.biases, strict=True):
            layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
            layer.weight, layer.bias = (
                nn.Parameter(weight.clone()),
                nn.Parameter(bias[at][:, 0].clone()),
            )
            self.layers.append(layer)
        self.activations = nn.ModuleList(_ACTIVATIONS[activation]() for _ in weights[1:])

    def forward(self, x: Tensor, covariates: Tensor, keep: Tensor | None = None) -> Tensor:
        """(B, outputs) from x (B, K, d)."""
        h = (x.reshape(-1, *self.gates.shape) * self.gates).sum(1)
        h = h if keep is None else h * keep
        for layer, activation in zip(self.layers, self.activations, strict=False):
            h = activation(layer(h))
        return self.layers[-1](torch.cat([h, covariates], dim=1) if covariates.shape[1] else h)
