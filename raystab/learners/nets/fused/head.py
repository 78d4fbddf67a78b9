"""The layers above the first, for one net at a time."""

from typing import NamedTuple

import numpy as np

from raystab.learners.nets.fused.elements import ZERO, activate, adam, deactivate, kernel


class Head(NamedTuple):
    state: np.ndarray  # (4, total): the weights, gradients, means and squares of `Stack.adam`
    parts: np.ndarray  # start, rows and columns of each dense layer, and then of each bias
    activation: int
    covariates: np.ndarray  # (n, c)
    # Scratch space.
    hidden: np.ndarray  # (depth, H + c, B)
    errors: np.ndarray  # (2, H + c, B)
    gradient: np.ndarray  # as long as the largest part
    out: np.ndarray  # (C, B)


@kernel
def _part(buffer: np.ndarray, parts: np.ndarray, index: int, net: int) -> np.ndarray:
    size = parts[index, 1] * parts[index, 2]
    start = parts[index, 0] + net * size
    return buffer[start : start + size]


@kernel
def _dense(head: Head, layer: int, net: int) -> np.ndarray:
    flat = _part(head.state[0], head.parts, layer, net)
    return flat.reshape(head.parts[layer, 1], head.parts[layer, 2])


@kernel
def _add_bias(h: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(h)):
        value = bias[i]
        for b in range(h.shape[1]):
            out[i, b] = h[i, b] + value


@kernel
def take_covariates(head: Head, rows: np.ndarray) -> None:
    given, top = head.covariates, head.hidden[-1]
    for b in range(len(rows)):
        for c in range(given.shape[1]):
            top[len(top) - given.shape[1] + c, b] = given[rows[b], c]


@kernel
def forward(head: Head, net: int, h: np.ndarray) -> None:
    """From the first layer's output (H, B) to `head.out`."""
    depth, width = len(head.hidden), len(h)
    for layer in range(depth):
        hidden, weights = head.hidden[layer], _dense(head, layer, net)
        _add_bias(h, _part(head.state[0], head.parts, depth + layer, net), hidden)
        activate(head.activation, hidden[:width].ravel())
        h = head.errors[0][: len(weights)]
        np.dot(weights, hidden[: weights.shape[1]], h)
    _add_bias(h, _part(head.state[0], head.parts, 2 * depth, net), head.out)


@kernel
def backward(
    head: Head, net: int, first: np.ndarray, rate: np.float32, epsilon: np.float32
) -> None:
    """From a derivative in `head.out` to that by the first layer's output, put in `first`.

    With a rate above 0, each layer takes its Adam step on the way.
    """
    depth, width = len(head.hidden), len(first)
    errors = head.out
    for layer in range(depth - 1, -1, -1):
        weights = _dense(head, layer, net)
        hidden = head.hidden[layer][: weights.shape[1]]
        below = head.errors[layer % 2][: weights.shape[1]]
        np.dot(weights.T, errors, below)
        if rate > 0:
            _learn_bias(head, depth + layer + 1, net, errors, rate, epsilon)
            np.dot(errors, hidden.T, head.gradient[: weights.size].reshape(weights.shape))
            _learn(head, layer, net, rate, epsilon)
        errors = below[:width]
        deactivate(head.activation, errors.ravel(), hidden[:width].ravel())
    if rate > 0:
        _learn_bias(head, depth, net, errors, rate, epsilon)
    for i in range(width):
        for b in range(first.shape[1]):
            first[i, b] = errors[i, b]


@kernel
def _learn_bias(
    head: Head, index: int, net: int, errors: np.ndarray, rate: np.float32, epsilon: np.float32
) -> None:
    for i in range(len(errors)):
        total = ZERO
        for b in range(errors.shape[1]):
            total += errors[i, b]
        head.gradient[i] = total
    _learn(head, index, net, rate, epsilon)


@kernel
def _learn(head: Head, index: int, net: int, rate: np.float32, epsilon: np.float32) -> None:
    state, parts = head.state, head.parts
    adam(
        _part(state[0], parts, index, net), _part(state[2], parts, index, net),
        _part(state[3], parts, index, net), head.gradient, ZERO, rate, epsilon,
    )  # fmt: skip
