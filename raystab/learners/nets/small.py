"""A small sparse net, with its Adam step compiled.

    f(x) = B x + V bend(W x),    penalty = sum_j line rho(|B_j|) + hidden rho(|W_j|)

bend(z) = sqrt(1 + z^2) - 1 is even, so from its first step a unit feels the curvature that a
product leaves. rho(r) = KNEE log(1 + r / KNEE) is concave, so an input that has earned its place
is hardly shrunk and the rest die. Shapes: H hidden units, C outputs, I inputs, B rows.
"""

from typing import NamedTuple

import numpy as np

from raystab.learners.vectors import inner, kernel, lean

HIDDEN, KNEE, DECAY = 12, 0.3, 0.05  # DECAY: of V, as a share of the hidden penalty
BETAS = (0.9, 0.99)
SCORED_ROWS = 200


class Batch(NamedTuple):
    x: np.ndarray  # (I, B): the tested inputs, the covariates and the constant 1
    y: np.ndarray  # (C, B)
    censored: np.ndarray  # (B,)


class Net(NamedTuple):
    """The first axis holds the weights, then Adam's two moments."""

    w: np.ndarray  # (3, H + C, I): W above B
    v: np.ndarray  # (3, C, H)
    tested: int  # the inputs after these have no penalty

    @classmethod
    def start(cls, tested: int, given: int, outputs: int, rng: np.random.Generator) -> "Net":
        w = np.zeros((3, HIDDEN + outputs, tested + given), np.float32)
        v = np.zeros((3, outputs, HIDDEN), np.float32)
        w[0, :HIDDEN] = rng.normal(0, 0.5 * tested**-0.5, (HIDDEN, tested + given))
        w[0, :HIDDEN, -1], v[0] = rng.normal(0, 0.2, HIDDEN), rng.normal(0, 0.2, v[0].shape)
        return cls(w, v, tested)

    def pruned(self, most: int) -> tuple["Net", np.ndarray]:
        """With only the tested inputs that have the largest weights, and which those are."""
        sizes = np.linalg.norm(self.w[0, :, : self.tested], axis=0)
        alive = np.sort(np.argsort(-sizes, kind="stable")[:most])
        kept = np.append(alive, np.arange(self.tested, self.w.shape[2]))
        return Net(self.w.take(kept, axis=2), self.v, len(alive)), alive

    def squared_gradients(self, x: np.ndarray) -> np.ndarray:
        """Of each tested input: the mean over rows, summed over outputs."""
        w, z = self.w[0, :, : self.tested], self.w[0, :HIDDEN] @ x[:, :SCORED_ROWS]
        through = w[:HIDDEN].T @ (self.v[0, :, :, None] * (z / np.sqrt(1 + z * z)))
        return np.mean((through + w[HIDDEN:, :, None]) ** 2, axis=2).sum(axis=0)


@kernel
def forward(net: Net, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """f(x) (C, B), with bend(z) and its slope (H, B)."""
    z, one = np.dot(net.w[0], x), np.float32(1)
    hidden = np.empty_like(z[:HIDDEN])
    for h in range(HIDDEN):
        for b in range(z.shape[1]):
            root = np.sqrt(one + z[h, b] * z[h, b])
            hidden[h, b], z[h, b] = root - one, z[h, b] / root
    out = np.dot(net.v[0], hidden)
    for c in range(len(out)):
        for b in range(z.shape[1]):
            out[c, b] += z[HIDDEN + c, b]
    return out, hidden, z[:HIDDEN]


@inner
def gradients(net: Net, batch: Batch, hidden: float, line: float) -> tuple[np.ndarray, np.ndarray]:
    """By w and v, of the penalties and the mean squared error, summed over outputs / sqrt(C)."""
    error, bent, slope = forward(net, batch.x)
    outputs, rows = error.shape
    for c in range(outputs):
        for b in range(rows):
            error[c, b] -= batch.y[c, b]
            if batch.censored[b] and error[c, b] > 0:  # above a censored y there is no error
                error[c, b] = 0
    first, scale = (
        np.empty((HIDDEN + outputs, rows), np.float32),
        np.float32(2 / rows / outputs**0.5),
    )
    back = np.dot(net.v[0].T, error)
    for h in range(len(first)):
        for b in range(rows):
            first[h, b] = scale * (back[h, b] * slope[h, b] if h < HIDDEN else error[h - HIDDEN, b])
    dw, dv = np.dot(first, batch.x.T), np.dot(error, bent.T)
    _penalise(net.w[0, :HIDDEN], dw[:HIDDEN], net.tested, hidden)
    _penalise(net.w[0, HIDDEN:], dw[HIDDEN:], net.tested, line)
    for c in range(outputs):
        for h in range(HIDDEN):
            dv[c, h] = scale * dv[c, h] + DECAY * hidden * net.v[0, c, h]
    return dw, dv


@inner
def _penalise(w: np.ndarray, dw: np.ndarray, tested: int, strength: float) -> None:
    pull = np.zeros(tested, np.float32)
    for h in range(len(w)):
        for j in range(tested):
            pull[j] += w[h, j] * w[h, j]
    for j in range(tested):
        norm = np.sqrt(pull[j] + 1e-6)
        pull[j] = strength / (norm * (1 + norm / KNEE))
    for h in range(len(w)):
        for j in range(tested):
            dw[h, j] += pull[j] * w[h, j]


@kernel
def step(net: Net, batch: Batch, count: int, rate: float, hidden: float, line: float) -> None:
    """The `count`-th, from 1."""
    dw, dv = gradients(net, batch, hidden, line)
    unbiased = np.float32(rate * np.sqrt(1 - BETAS[1] ** count) / (1 - BETAS[0] ** count))
    _adam(net.w.reshape(3, -1), dw.ravel(), unbiased)
    _adam(net.v.reshape(3, -1), dv.ravel(), unbiased)


@lean
def _adam(state: np.ndarray, gradient: np.ndarray, rate: np.float32) -> None:
    weights, mean, square = state[0], state[1], state[2]
    for j in range(len(gradient)):
        mean[j] += np.float32(1 - BETAS[0]) * (gradient[j] - mean[j])
        square[j] += np.float32(1 - BETAS[1]) * (gradient[j] * gradient[j] - square[j])
        weights[j] -= rate * mean[j] / (np.sqrt(square[j]) + np.float32(1e-8))
