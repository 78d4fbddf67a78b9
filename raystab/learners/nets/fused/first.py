"""`FirstLayer` for a run of nets that share a batch, a tile at a time. N counts all the nets."""

from typing import NamedTuple

import numpy as np

from raystab.learners.nets.fused.elements import ZERO, adam, flat, kernel
from raystab.learners.nets.fused.lanes import LANES, load, spread, store
from raystab.learners.nets.fused.matrices import multiply, transpose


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
    turned: np.ndarray  # (T, B)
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
            transpose(first.mixed, first.turned)
            multiply(first.w[start + i, tile], first.turned, out[i], tile > 0)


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
            multiply(errors[i], first.mixed, first.d_w, False)
            if first.learn_gates:
                multiply(errors[i].T, first.w[at], first.mixed, False)
                _unmix(first.batch, first.mixed, first.d_gates)
                adam(
                    flat(first.gates[at]), flat(first.gate_means[at]),
                    flat(first.gate_squares[at]), flat(first.d_gates), ZERO, rate, epsilon,
                )  # fmt: skip
            adam(
                flat(first.w[at]), flat(first.w_means[at]), flat(first.w_squares[at]),
                flat(first.d_w), first.penalties[start + i], rate, epsilon,
            )  # fmt: skip


@kernel
def add_absolute_gradients(first: First, net: int, errors: np.ndarray, total: np.ndarray) -> None:
    """To `total` (tiles, T): the sum over rows of |d output / d mixed input|."""
    mixed = first.mixed
    for tile in range(len(total)):
        multiply(errors.T, first.w[net, tile], mixed, False)
        for t in range(0, total.shape[1], LANES):
            found = load(total, (tile, t))
            for b in range(0, len(mixed), 2):
                found += abs(load(mixed, (b, t))) + abs(load(mixed, (b + 1, t)))
            store(total, (tile, t), found)


@kernel
def _gather(
    x: np.ndarray, rows: np.ndarray, kept: np.ndarray, scale: np.float32, tile: int,
    batch: np.ndarray,
) -> None:  # fmt: skip
    for b in range(len(rows)):
        row = rows[b]
        for t in range(0, batch.shape[2], LANES):
            keep = spread(scale) * load(kept, (b, tile, t))
            for k in range(batch.shape[1]):
                store(batch, (b, k, t), load(x, (row, tile, k, t)) * keep)


@kernel
def _mix(batch: np.ndarray, gates: np.ndarray, mixed: np.ndarray) -> None:
    """Four rows at a time, whose sums do not wait for each other."""
    rows, slots, size = batch.shape
    for b in range(0, rows, 4):
        for t in range(0, size, LANES):
            p = q = r = s = spread(ZERO)
            for k in range(slots):
                gate = load(gates, (k, t))
                p += gate * load(batch, (b, k, t))
                q += gate * load(batch, (b + 1, k, t))
                r += gate * load(batch, (b + 2, k, t))
                s += gate * load(batch, (b + 3, k, t))
            for i, total in enumerate((p, q, r, s)):
                store(mixed, (b + i, t), total)


@kernel
def _unmix(batch: np.ndarray, d_mixed: np.ndarray, d_gates: np.ndarray) -> None:
    rows, slots, size = batch.shape
    for k in range(slots):
        for t in range(0, size, LANES):
            p = q = r = s = spread(ZERO)
            for b in range(0, rows, 4):
                p += load(d_mixed, (b, t)) * load(batch, (b, k, t))
                q += load(d_mixed, (b + 1, t)) * load(batch, (b + 1, k, t))
                r += load(d_mixed, (b + 2, t)) * load(batch, (b + 2, k, t))
                s += load(d_mixed, (b + 3, t)) * load(batch, (b + 3, k, t))
            store(d_gates, (k, t), (p + q) + (r + s))
