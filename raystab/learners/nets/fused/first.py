"""`FirstLayer` for a run of nets that share a batch, a tile at a time. N counts all the nets."""

from typing import NamedTuple

import numpy as np

from raystab.learners.nets.fused.elements import ZERO, adam, kernel


class First(NamedTuple):
    x: np.ndarray  # (n, tiles, K, T)
    gates: np.ndarray  # (N, tiles, K, T)
    gate_means: np.ndarray
    gate_squares: np.ndarray
    w: np.ndarray  # (N, tiles, H, T)
    w_means: np.ndarray
    w_squares: np.ndarray
    penalties: np.ndarray  # (N,)
    learn_gates: bool
    # Scratch space.
    batch: np.ndarray  # (B, K, T)
    mixed: np.ndarray  # (B, T)
    part: np.ndarray  # (H, B)
    d_gates: np.ndarray  # (K, T)
    d_w: np.ndarray  # (H, T)


@kernel
def forward(
    first: First, start: int, rows: np.ndarray, kept: np.ndarray, scale: np.float32, out: np.ndarray
) -> None:
    """`out` (nets, H, B) of the nets from `start` on. `kept` (B, tiles, T) is 0 or 1."""
    for tile in range(first.x.shape[1]):
        _gather(first.x, rows, kept, scale, tile, first.batch)
        for i in range(len(out)):
            _mix(first.batch, first.gates[start + i, tile], first.mixed)
            np.dot(first.w[start + i, tile], first.mixed.T, first.part if tile else out[i])
            if tile:
                total, part = out[i].ravel(), first.part.ravel()
                for j in range(len(total)):
                    total[j] += part[j]


@kernel
def update(
    first: First, start: int, rows: np.ndarray, kept: np.ndarray, scale: np.float32,
    errors: np.ndarray, rate: np.float32, epsilon: np.float32,
) -> None:  # fmt: skip
    """One Adam step. It goes back over `forward`'s path, and so finds its last work at hand."""
    tiles, nets = first.x.shape[1], len(errors)
    for tile in range(tiles - 1, -1, -1):
        if tile < tiles - 1:
            _gather(first.x, rows, kept, scale, tile, first.batch)
        for i in range(nets - 1, -1, -1):
            at = start + i, tile
            if tile < tiles - 1 or i < nets - 1:
                _mix(first.batch, first.gates[at], first.mixed)
            np.dot(errors[i], first.mixed, first.d_w)
            if first.learn_gates:
                np.dot(errors[i].T, first.w[at], first.mixed)
                _unmix(first.batch, first.mixed, first.d_gates)
                adam(
                    first.gates[at].ravel(), first.gate_means[at].ravel(),
                    first.gate_squares[at].ravel(), first.d_gates.ravel(), ZERO, rate, epsilon,
                )  # fmt: skip
            adam(
                first.w[at].ravel(), first.w_means[at].ravel(), first.w_squares[at].ravel(),
                first.d_w.ravel(), first.penalties[start + i], rate, epsilon,
            )  # fmt: skip


@kernel
def add_absolute_gradients(first: First, net: int, errors: np.ndarray, total: np.ndarray) -> None:
    """To `total` (tiles, T): the sum over rows of |d output / d mixed input|."""
    mixed = first.mixed
    for tile in range(len(total)):
        np.dot(errors.T, first.w[net, tile], mixed)
        for b in range(len(mixed)):
            for t in range(total.shape[1]):
                total[tile, t] += abs(mixed[b, t])


@kernel
def _gather(
    x: np.ndarray, rows: np.ndarray, kept: np.ndarray, scale: np.float32, tile: int,
    batch: np.ndarray,
) -> None:  # fmt: skip
    for b in range(len(rows)):
        row = rows[b]
        for k in range(batch.shape[1]):
            for t in range(batch.shape[2]):
                batch[b, k, t] = x[row, tile, k, t] * (scale * np.float32(kept[b, tile, t]))


@kernel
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


@kernel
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
