"""`Stack` with an epoch in one call. The nets of a row set share each batch, gathered once."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from raystab.learners.nets.adam import BETAS, EPSILON, zeros
from raystab.learners.nets.fused import first as first_layer
from raystab.learners.nets.fused import head as head_layers
from raystab.learners.nets.fused.elements import ACTIVATIONS, KINDS, ONE, ZERO, kernel, slope
from raystab.learners.nets.fused.first import First
from raystab.learners.nets.fused.head import Head
from raystab.learners.nets.fused.lanes import LANES
from raystab.learners.nets.stack import Batches, Inputs, Stack, padded
from raystab.learners.settings import Setting


class FusedStack(Stack):
    def __init__(self, inputs: Inputs, settings: Sequence[Setting], sets: int) -> None:
        super().__init__(inputs, settings, sets)
        self.activation, self.steps = ACTIVATIONS.index(settings[0].params["activation"]), 0
        self._known: dict[int, tuple[First, Head, np.ndarray]] = {}

    def _layers(self, count: int) -> tuple[First, Head, np.ndarray]:
        if count not in self._known:
            self._known[count] = self._arrays(count)
        return self._known[count]

    def _arrays(self, count: int) -> tuple[First, Head, np.ndarray]:
        """Views of the state, and scratch space for batches of `count` rows."""

        def scratch(*shape: int) -> np.ndarray:
            return zeros(shape).numpy()

        layer, adam, x = self.first, self.first.adam, self.inputs.x
        (sets, settings, _, width, size), slots = layer.w.shape, x.shape[2]
        gates, w = (
            [t.flatten(0, 1).numpy() for t in state]
            for state in zip(adam.weights, adam.means, adam.squares, strict=True)
        )
        first = First(
            x.numpy(), gates[0], gates[1], gates[2], w[0], w[1], w[2],
            layer.penalties.repeat(sets).numpy(), layer.learn_gates,
            scratch(count, slots, size), scratch(count, size), scratch(size, count),
            scratch(slots, size), scratch(width, size),
        )  # fmt: skip
        parts = np.array([(t.storage_offset(), *t.shape[2:]) for t in self.adam.weights])
        outputs, inputs = self.dense[-1].shape[2:]
        inputs, most = _whole(inputs), max(width, outputs)
        head = Head(
            self.adam.state.numpy(), parts, self.activation, self.inputs.covariates.numpy(),
            scratch(len(self.dense), inputs, count), scratch(2, max(inputs, outputs), count),
            scratch(count, inputs), scratch(most, inputs), scratch(most * inputs + LANES),
            scratch(outputs, count),
        )  # fmt: skip
        return first, head, scratch(settings, width, count)

    def epoch(self, batches: Batches) -> None:
        steps = self.steps + 1 + np.arange(len(batches.rows))
        self.steps += len(steps)
        root = np.sqrt(1 - BETAS[1] ** steps)
        rates = np.array([self.rate * root / (1 - BETAS[0] ** steps), EPSILON * root], np.float32)
        rows, weights = map(_filled, (batches.rows, batches.weights))
        kept = functional.pad(batches.kept, (0, 0, 0, 0, 0, rows.shape[2] - batches.rows.shape[2]))
        kind, y = self.inputs.task.target.kind, self.inputs.y[rows]
        if kind == "survival":
            time = y[..., 0].contiguous()
            y[..., 0] = torch.searchsorted(time.sort().values, time)
        _train(
            *self._layers(rows.shape[2]), KINDS.index(kind), y.numpy(),
            rows.numpy(), weights.numpy(), kept.numpy(), np.float32(batches.scale), *rates,
        )  # fmt: skip

    def predict(self, rows: Tensor) -> Tensor:
        return self._evaluate(rows, explain=False)[0]

    def gradient_importances(self, rows: Tensor) -> Tensor:
        by_column = self._evaluate(rows, explain=True)[1]
        return self._by_slot(self.first.gates.abs() * by_column[:, :, :, None])

    def _evaluate(self, rows: Tensor, explain: bool) -> tuple[Tensor, Tensor]:
        """The outputs (F, S, C, rows), and each column's mean absolute gradient if `explain`."""
        sets, settings, tiles, _, size = self.first.w.shape
        steps = -(-rows.shape[1] // _whole(self.inputs.batch))
        chunks, weights = map(_filled, padded(list(rows.numpy()), steps, "cpu"))
        count = chunks.shape[2]
        weights = (weights > 0) / rows.shape[1]
        out = torch.empty(sets, settings, self.dense[-1].shape[2], count, steps)
        gradients = torch.zeros(sets, settings, tiles, size)
        _evaluate(
            *self._layers(count), chunks.numpy(), weights.numpy(),
            np.ones((count, tiles, size), np.uint8), explain,
            out.flatten(0, 1).numpy(), gradients.flatten(0, 1).numpy(),
        )  # fmt: skip
        return out.flatten(3)[..., : rows.shape[1]], gradients


def _whole(count: int) -> int:
    return -(-count // LANES) * LANES


def _filled(batches: Tensor) -> Tensor:
    """(steps, F, B) with B in whole vectors. The added rows have the weight 0."""
    return functional.pad(batches, (0, -batches.shape[2] % LANES))


@kernel
def _train(
    first: First, head: Head, h: np.ndarray, kind: int, y: np.ndarray, rows: np.ndarray,
    weights: np.ndarray, kept: np.ndarray, scale: np.float32, rates: np.ndarray,
    epsilons: np.ndarray,
) -> None:  # fmt: skip
    """`h` (S, H, B) holds the first layer's outputs, and then the derivatives by them."""
    steps, sets, _ = rows.shape
    for f in range(sets):
        start = f * len(h)
        for step in range(steps):
            batch, rate, epsilon = rows[step, f], rates[step], epsilons[step]
            head_layers.take_covariates(head, batch)
            first_layer.forward(first, start, batch, kept[step], scale, h)
            for i in range(len(h)):
                head_layers.forward(head, start + i, h[i])
                slope(kind, head.out, y[step, f], weights[step, f], head.errors[0])
                head_layers.backward(head, start + i, h[i], rate, epsilon)
            first_layer.update(first, start, batch, kept[step], scale, h, rate, epsilon)


@kernel
def _evaluate(
    first: First, head: Head, h: np.ndarray, rows: np.ndarray, weights: np.ndarray,
    kept: np.ndarray, explain: bool, out: np.ndarray, gradients: np.ndarray,
) -> None:  # fmt: skip
    (steps, sets, count), outputs = rows.shape, len(head.out)
    for f in range(sets):
        for step in range(steps):
            head_layers.take_covariates(head, rows[step, f])
            first_layer.forward(first, f * len(h), rows[step, f], kept, ONE, h)
            for i in range(len(h)):
                net = f * len(h) + i
                head_layers.forward(head, net, h[i])
                for c in range(outputs):
                    for b in range(count):
                        out[net, c, b, step] = head.out[c, b]
                for unit in range(outputs if explain else 0):
                    for c in range(outputs):
                        for b in range(count):
                            head.out[c, b] = weights[step, f, b] * np.float32(c == unit)
                    head_layers.backward(head, net, h[i], ZERO, ZERO)
                    first_layer.add_absolute_gradients(first, net, h[i], gradients[net])
