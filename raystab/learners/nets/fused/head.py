"""The layers above the first, for one net at a time."""

from typing import NamedTuple

import numpy as np
from numba import njit

from raystab.learners.nets.fused.elements import ZERO, activate, adam, deactivate, flat, kernel
from raystab.learners.nets.fused.lanes import LANES, load, spread, store, total, view
from raystab.learners.nets.fused.matrices import multiply, transpose


class Head(NamedTuple):
    state: np.ndarray  # (4, total): the weights, gradients, means and squares of `Stack.adam`
    parts: np.ndarray  # start, rows and columns of each dense layer, and then of each bias
    activation: int
    covariates: np.ndarray  # (n, c)
    # Scratch space.
    hidden: np.ndarray  # (depth, I, B), with I = H + c in whole vectors
    errors: np.ndarray  # (2, I, B)
    turned: np.ndarray  # (B, I)
    wide: np.ndarray  # (max(H, C), I)
    gradient: np.ndarray  # as long as the largest part, and a vector more
    out: np.ndarray  # (C, B)


@njit(inline="always")
def _part(buffer: np.ndarray, parts: np.ndarray, index: int, net: int) -> np.ndarray:
    size = parts[index, 1] * parts[index, 2]
    first = parts[index, 0] + net * size
    return buffer[first : first + size]


@njit(inline="always")
def _dense(head: Head, layer: int, net: int) -> np.ndarray:
    weights = _part(head.state[0], head.parts, layer, net)
    return view(weights, (head.parts[layer, 1], head.parts[layer, 2]))


@kernel
def _add_bias(h: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(h)):
        for b in range(0, h.shape[1], LANES):
            store(out, (i, b), load(h, (i, b)) + spread(bias[i]))


@kernel
def take_covariates(head: Head, rows: np.ndarray) -> None:
    given, top = head.covariates, head.hidden[-1][: head.parts[len(head.hidden) - 1, 2]]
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
        activate(head.activation, flat(hidden[:width]))
        h = head.errors[0][: len(weights)]
        multiply(weights, hidden, h, False)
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
        weights, hidden = _dense(head, layer, net), head.hidden[layer]
        below = head.errors[layer % 2] if layer else first
        multiply(weights.T[:width], errors, below, False)
        if rate > 0:
            _learn_bias(head, depth + layer + 1, net, errors, rate, epsilon)
            _learn_dense(head, layer, net, errors, rate, epsilon)
        errors = below[:width]
        deactivate(head.activation, flat(errors), flat(hidden[:width]))
    if rate > 0:
        _learn_bias(head, depth, net, errors, rate, epsilon)


@kernel
def _learn_dense(
    head: Head, layer: int, net: int, errors: np.ndarray, rate: np.float32, epsilon: np.float32
) -> None:
    transpose(head.hidden[layer], head.turned)
    multiply(errors, head.turned, head.wide, False)
    inputs = head.parts[layer, 2]
    for i in range(len(errors)):  # each row overwrites the padding of the one before
        for j in range(0, inputs, LANES):
            store(head.gradient, (i * inputs + j,), load(head.wide, (i, j)))
    _learn(head, layer, net, rate, epsilon)


@kernel
def _learn_bias(
    head: Head, index: int, net: int, errors: np.ndarray, rate: np.float32, epsilon: np.float32
) -> None:
    for i in range(len(errors)):
        found = load(errors, (i, 0))
        for b in range(LANES, errors.shape[1], LANES):
            found += load(errors, (i, b))
        head.gradient[i] = total(found)
    _learn(head, index, net, rate, epsilon)


@kernel
def _learn(head: Head, index: int, net: int, rate: np.float32, epsilon: np.float32) -> None:
    state, parts = head.state, head.parts
    adam(
        _part(state[0], parts, index, net), _part(state[2], parts, index, net),
        _part(state[3], parts, index, net), head.gradient, ZERO, rate, epsilon,
    )  # fmt: skip
