"""`FirstLayer` as two CPU kernels, which take one net at a time while it is in the cache."""

import numpy as np
import torch
from numba import njit
from torch import Tensor

from raystab.learners.adam import BETAS, EPSILON
from raystab.learners.first_layer import FirstLayer

_B1, _B2 = map(np.float32, BETAS)
_A1, _A2 = (np.float32(1 - beta) for beta in BETAS)
_kernel = njit(
    nogil=True,
    cache=True,
    error_model="numpy",
    fastmath={"contract", "reassoc", "arcp", "nsz", "afn"},
)


class FusedFirstLayer(FirstLayer):
    steps = 0

    def forward(self, rows: Tensor, keep: Tensor) -> Tensor:
        self.inputs = self.x.numpy(), rows.contiguous().numpy(), keep.numpy()
        return torch.from_numpy(_forward(*self.inputs, self.gates.numpy(), self.w.numpy()))

    def update(self, errors: Tensor, rate: float) -> None:
        self.steps += 1
        root = (1 - BETAS[1] ** self.steps) ** 0.5
        rate *= root / (1 - BETAS[0] ** self.steps)
        state = [t.numpy() for t in (*self.adam.weights, *self.adam.means, *self.adam.squares)]
        _update(
            *self.inputs, errors.numpy(), self.penalties.numpy(), self.learn_gates,
            np.float32(rate), np.float32(EPSILON * root), *state,
        )  # fmt: skip


@_kernel
def _gather(
    x: np.ndarray, rows: np.ndarray, keep: np.ndarray, tile: int, batch: np.ndarray
) -> None:
    for b in range(len(rows)):
        row = rows[b]
        for k in range(batch.shape[1]):
            for t in range(batch.shape[2]):
                batch[b, k, t] = x[row, tile, k, t] * keep[b, tile, t]


@_kernel
def _mix(batch: np.ndarray, gates: np.ndarray, mixed: np.ndarray) -> None:
    rows, slots, size = batch.shape
    for b in range(rows):
        if slots % 2:
            for t in range(size):
                mixed[b, t] = gates[0, t] * batch[b, 0, t]
        else:
            for t in range(size):
                mixed[b, t] = gates[0, t] * batch[b, 0, t] + gates[1, t] * batch[b, 1, t]
        for pair in range((slots - 1) // 2):
            k = slots - 2 - 2 * pair
            for t in range(size):
                mixed[b, t] += gates[k, t] * batch[b, k, t] + gates[k + 1, t] * batch[b, k + 1, t]


@_kernel
def _adam(
    w: np.ndarray, mean: np.ndarray, square: np.ndarray, slope: np.ndarray,
    penalty: np.float32, rate: np.float32, epsilon: np.float32,
) -> None:  # fmt: skip
    for i in range(len(w)):
        g = slope[i] + penalty * np.float32(np.float32(w[i] > 0) - np.float32(w[i] < 0))
        m, v = _B1 * mean[i] + _A1 * g, _B2 * square[i] + _A2 * g * g
        mean[i], square[i] = m, v
        w[i] -= rate * m / (np.sqrt(v) + epsilon)


@_kernel
def _forward(
    x: np.ndarray, rows: np.ndarray, keep: np.ndarray, gates: np.ndarray, w: np.ndarray
) -> np.ndarray:
    sets, settings, tiles, width, size = w.shape
    count = rows.shape[1]
    batch = np.empty((count, x.shape[2], size), np.float32)
    mixed, part = np.empty((count, size), np.float32), np.empty((width, count), np.float32)
    out = np.empty((sets, settings, width, count), np.float32)
    for f in range(sets):
        for c in range(tiles):
            _gather(x, rows[f], keep, c, batch)
            for s in range(settings):
                _mix(batch, gates[f, s, c], mixed)
                np.dot(w[f, s, c], mixed.T, part if c else out[f, s])
                for h in range(width if c else 0):
                    for b in range(count):
                        out[f, s, h, b] += part[h, b]
    return out


@_kernel
def _update(
    x: np.ndarray, rows: np.ndarray, keep: np.ndarray, errors: np.ndarray,
    penalties: np.ndarray, learn_gates: bool, rate: np.float32, epsilon: np.float32,
    gates: np.ndarray, w: np.ndarray, gate_means: np.ndarray, w_means: np.ndarray,
    gate_squares: np.ndarray, w_squares: np.ndarray,
) -> None:  # fmt: skip
    sets, settings, tiles, width, size = w.shape
    count, slots = rows.shape[1], x.shape[2]
    batch, mixed = np.empty((count, slots, size), np.float32), np.empty((count, size), np.float32)
    d_w, d_gates = np.empty((width, size), np.float32), np.empty((slots, size), np.float32)
    for f in range(sets):
        for c in range(tiles):
            _gather(x, rows[f], keep, c, batch)
            for s in range(settings):
                _mix(batch, gates[f, s, c], mixed)
                np.dot(errors[f, s], mixed, d_w)
                if learn_gates:
                    np.dot(errors[f, s].T, w[f, s, c], mixed)
                    _unmix(batch, mixed, d_gates)
                    _adam(
                        gates[f, s, c].ravel(), gate_means[f, s, c].ravel(),
                        gate_squares[f, s, c].ravel(), d_gates.ravel(),
                        np.float32(0), rate, epsilon,
                    )  # fmt: skip
                _adam(
                    w[f, s, c].ravel(), w_means[f, s, c].ravel(), w_squares[f, s, c].ravel(),
                    d_w.ravel(), penalties[s], rate, epsilon,
                )  # fmt: skip


@_kernel
def _unmix(batch: np.ndarray, d_mixed: np.ndarray, d_gates: np.ndarray) -> None:
    rows, slots, size = batch.shape
    for k in range(slots):
        for t in range(size):
            d_gates[k, t] = d_mixed[rows - 1, t] * batch[rows - 1, k, t] * np.float32(rows % 2)
    for pair in range(rows // 2):
        b = 2 * pair
        for k in range(slots):
            for t in range(size):
                d_gates[k, t] += (
                    d_mixed[b, t] * batch[b, k, t] + d_mixed[b + 1, t] * batch[b + 1, k, t]
                )
