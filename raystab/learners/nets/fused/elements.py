"""The elementwise parts of a step: activations, the slopes of the losses, and Adam."""

from typing import get_args

import numpy as np
from numba import njit

from raystab.base.kernels import compiled
from raystab.config import Activation, OutcomeKind
from raystab.learners.nets.adam import BETAS
from raystab.learners.nets.fused.lanes import view

kernel = compiled(
    error_model="numpy",
    fastmath={"contract", "reassoc", "arcp", "nsz", "afn"},
    _nrt=False,  # no kernel allocates, and counting the references to small views is slow
)
ACTIVATIONS, KINDS = get_args(Activation), get_args(OutcomeKind)
_ELU, _RELU = map(ACTIVATIONS.index, ("elu", "relu"))
_CONTINUOUS, _BINARY, _SURVIVAL = map(KINDS.index, ("continuous", "binary", "survival"))
_B1, _B2 = map(np.float32, BETAS)
_A1, _A2 = (np.float32(1 - beta) for beta in BETAS)
_SERIES = tuple(np.float32(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1))
ZERO, ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)


@njit(inline="always")
def flat(array: np.ndarray) -> np.ndarray:
    return view(array, (array.size,))


@kernel
def _expm1(x: np.float32) -> np.float32:
    """For x <= 0, in arithmetic that vectorises: a series at x / 16, then four doublings."""
    x = max(x, np.float32(-17)) * np.float32(1 / 16)
    u = ZERO
    for coefficient in _SERIES:
        u = (u + coefficient) * x
    for _ in range(4):
        u *= u + _TWO
    return u


@kernel
def activate(activation: int, h: np.ndarray) -> None:
    if activation == _ELU:
        for i in range(len(h)):
            h[i] = max(h[i], ZERO) + _expm1(min(h[i], ZERO))
    elif activation == _RELU:
        for i in range(len(h)):
            h[i] = max(h[i], ZERO)
    else:
        for i in range(len(h)):
            u = _expm1(-_TWO * abs(h[i]))
            h[i] = np.copysign(u / (u + _TWO), h[i])


@kernel
def deactivate(activation: int, errors: np.ndarray, h: np.ndarray) -> None:
    """From the derivative by an activation's output `h` to that by its input."""
    if activation == _ELU:
        for i in range(len(h)):
            errors[i] += errors[i] * min(h[i], ZERO)
    elif activation == _RELU:
        for i in range(len(h)):
            errors[i] *= np.float32(h[i] > 0)
    else:
        for i in range(len(h)):
            errors[i] *= ONE - h[i] * h[i]


@kernel
def slope(
    kind: int, out: np.ndarray, y: np.ndarray, weight: np.ndarray, scratch: np.ndarray
) -> None:
    """`losses.slope` of one net, written over `out` (C, B). `y` is (B, rows of Target.values)."""
    if kind == _SURVIVAL:
        _cox_slope(out[0], y, weight, scratch[0], scratch[1])
        return
    outputs, count = out.shape
    for b in range(count):
        if kind == _CONTINUOUS:
            out[0, b] = _TWO * (out[0, b] - y[b, 0]) * weight[b]
        elif kind == _BINARY:
            out[0, b] = (ONE / (ONE + np.exp(-out[0, b])) - y[b, 0]) * weight[b]
        else:
            top, total = out[0, b], ZERO
            for c in range(outputs):
                top = max(top, out[c, b])
            for c in range(outputs):
                out[c, b] = np.exp(out[c, b] - top)
                total += out[c, b]
            for c in range(outputs):
                out[c, b] = (out[c, b] / total - y[b, c]) * weight[b]


@kernel
def _cox_slope(
    h: np.ndarray, y: np.ndarray, weight: np.ndarray, hazard: np.ndarray, jump: np.ndarray
) -> None:
    """exp(h_k) sum_{t_i <= t_k} w_i e_i / R_i - w_k e_k, with R_i the hazard at risk at t_i.

    Times are ranks within the batch, so both sums are running totals over the ranks.
    """
    count, top = len(h), h[0]
    for k in range(count):
        top, hazard[k], jump[k] = max(top, h[k]), ZERO, ZERO
    for k in range(count):
        h[k] = np.exp(h[k] - top) * np.float32(weight[k] > 0)
        hazard[int(y[k, 0])] += h[k]
        jump[int(y[k, 0])] += weight[k] * y[k, 1]
    at_risk = np.float32(1e-30)
    for t in range(count - 1, -1, -1):
        at_risk += hazard[t]
        jump[t] /= at_risk
    for t in range(1, count):
        jump[t] += jump[t - 1]
    for k in range(count):
        h[k] = h[k] * jump[int(y[k, 0])] - weight[k] * y[k, 1]


@kernel
def adam(
    w: np.ndarray, mean: np.ndarray, square: np.ndarray, gradient: np.ndarray,
    penalty: np.float32, rate: np.float32, epsilon: np.float32,
) -> None:  # fmt: skip
    """With an L1 penalty. `rate` and `epsilon` include the step's bias corrections."""
    for i in range(len(w)):
        g = gradient[i] + penalty * np.float32(np.float32(w[i] > 0) - np.float32(w[i] < 0))
        m, v = _B1 * mean[i] + _A1 * g, _B2 * square[i] + _A2 * g * g
        mean[i], square[i] = m, v
        w[i] -= rate * m / (np.sqrt(v) + epsilon)
