"""The pairwise layer, dropout and the first dense layer of a stack, in plain tensor code.

Shapes: F row sets, S settings, H hidden units, K slots, B rows. The d columns are cut into
`tiles` runs of T, padded with zeros, so that a CPU can keep one run in its cache.
"""

import numpy as np
import torch
from torch import Tensor

from raystab.learners.nets.adam import Adam
from raystab.learners.nets.products import matmul


def tiled(array: np.ndarray, tiles: int) -> np.ndarray:
    """From (..., A, d) to (..., tiles, A, T), with T a multiple of 16."""
    d = array.shape[-1]
    size = -(-d // (16 * tiles)) * 16
    padded = np.zeros((*array.shape[:-1], tiles * size), np.float32)
    padded[..., :d] = array
    return np.ascontiguousarray(padded.reshape(*array.shape[:-1], tiles, size).swapaxes(-2, -3))


class FirstLayer:
    """h = W (keep * sum_k gate_k x_k), with the penalty lambda |W|_1."""

    def __init__(
        self, x: Tensor, stack: tuple[int, int], width: int, penalties: Tensor, learn_gates: bool
    ) -> None:
        _, tiles, slots, size = x.shape
        self.x, self.penalties, self.learn_gates = x, penalties, learn_gates
        self.adam = Adam(stack, [(tiles, slots, size), (tiles, width, size)], str(x.device))
        self.gates, self.w = self.adam.weights

    def forward(self, rows: Tensor, keep: Tensor) -> Tensor:
        """(F, S, H, B) from rows (F, B). `keep` (B, tiles, T) is the scaled dropout mask."""
        self.batch = (self.x[rows] * keep[:, :, None]).permute(3, 0, 2, 1, 4)[:, :, None]
        gates = self.gates[:, :, :, :, None].unbind(3)
        self.mixed = gates[0] * self.batch[0]  # (F, S, tiles, B, T)
        for gate, slot in zip(gates[1:], self.batch[1:], strict=True):
            self.mixed.addcmul_(gate, slot)
        return (self.w @ self.mixed.mT).sum(2)

    def update(self, errors: Tensor, rate: float) -> None:
        """One Adam step, from the loss's derivative by the last `forward`."""
        d_gates, d_w = self.adam.gradients
        errors = errors[:, :, None]
        torch.addcmul(
            errors @ self.mixed, self.w.sign(), self.penalties[:, None, None, None], out=d_w
        )
        if self.learn_gates:
            d_mixed = errors.mT @ self.w
            for k, slot in enumerate(self.batch):
                d_gates[:, :, :, k] = (d_mixed * slot).sum(3)
        self.adam.step(rate)

    def absolute_gradients(self, errors: Tensor) -> Tensor:
        """(F, S, tiles, K, T): the sum over rows of |d output / d x|."""
        by_column = matmul(errors[:, :, None].mT, self.w).abs_().sum(3)
        return self.gates.abs() * by_column[:, :, :, None]
