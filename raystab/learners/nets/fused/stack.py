"""`Stack` with its loops turned inside out: nets outside, and the steps of an epoch inside."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from raystab.learners.nets.adam import BETAS, EPSILON, zeros
from raystab.learners.nets.fused import first as first_layer
from raystab.learners.nets.fused import head as head_layers
from raystab.learners.nets.fused.elements import ACTIVATIONS, KINDS, ONE, ZERO, kernel, slope
from raystab.learners.nets.fused.first import First
from raystab.learners.nets.fused.head import Head
from raystab.learners.nets.stack import Batches, Inputs, Stack, padded
from raystab.learners.settings import Setting

RESIDENT_BYTES = 2**19  # of weights and moments that stay in a core's own cache


class FusedStack(Stack):
    def __init__(self, inputs: Inputs, settings: Sequence[Setting], sets: int) -> None:
        super().__init__(inputs, settings, sets)
        self.activation, self.steps = ACTIVATIONS.index(settings[0].params["activation"]), 0
        each = 12 * (len(self.first.adam.flat) + len(self.adam.flat)) // (sets * len(settings))
        # Nets that are too large to stay all take a step together, which gathers its batch once.
        self.together = RESIDENT_BYTES // each if 2 * each <= RESIDENT_BYTES else len(settings)
        self._known: dict[int, tuple[First, Head]] = {}

    def _layers(self, count: int) -> tuple[First, Head]:
        if count not in self._known:
            self._known[count] = self._arrays(count)
        return self._known[count]

    def _arrays(self, count: int) -> tuple[First, Head]:
        """Views of the state, and scratch space for batches of `count` rows."""

        def scratch(*shape: int) -> np.ndarray:
            return zeros(shape).numpy()

        layer, adam, x = self.first, self.first.adam, self.inputs.x
        (sets, _, _, width, size), slots = layer.w.shape, x.shape[2]
        gates, w = (
            [t.flatten(0, 1).numpy() for t in state]
            for state in zip(adam.weights, adam.means, adam.squares, strict=True)
        )
        first = First(
            x.numpy(), gates[0], gates[1], gates[2], w[0], w[1], w[2],
            layer.penalties.repeat(sets).numpy(), layer.learn_gates,
            scratch(count, slots, size), scratch(count, size), scratch(width, count),
            scratch(slots, size), scratch(width, size),
        )  # fmt: skip
        parts = np.array([(t.storage_offset(), *t.shape[2:]) for t in self.adam.weights])
        outputs, inputs = self.dense[-1].shape[2:]
        head = Head(
            self.adam.state.numpy(), parts, self.activation, self.inputs.covariates.numpy(),
            scratch(len(self.dense), inputs, count), scratch(2, max(inputs, outputs), count),
            scratch(max(width, outputs) * inputs), scratch(outputs, count),
        )  # fmt: skip
        return first, head

    def epoch(self, batches: Batches) -> None:
        steps = self.steps + 1 + np.arange(len(batches.rows))
        self.steps += len(steps)
        root = np.sqrt(1 - BETAS[1] ** steps)
        rates = np.array([self.rate * root / (1 - BETAS[0] ** steps), EPSILON * root], np.float32)
        kind, y = self.inputs.task.target.kind, self.inputs.y[batches.rows]
        if kind == "survival":
            time = y[..., 0].contiguous()
            y[..., 0] = torch.searchsorted(time.sort().values, time)
        _train(
            *self._layers(batches.rows.shape[2]), self.together, KINDS.index(kind), y.numpy(),
            batches.rows.numpy(), batches.weights.numpy(), batches.kept.numpy(),
            np.float32(batches.scale), *rates,
        )  # fmt: skip

    def predict(self, rows: Tensor) -> Tensor:
        return self._evaluate(rows, explain=False)[0]

    def gradient_importances(self, rows: Tensor) -> Tensor:
        by_column = self._evaluate(rows, explain=True)[1]
        return self._by_slot(self.first.gates.abs() * by_column[:, :, :, None])

    def _evaluate(self, rows: Tensor, explain: bool) -> tuple[Tensor, Tensor]:
        """The outputs (F, S, C, rows), and each column's mean absolute gradient if `explain`."""
        sets, settings, tiles, _, size = self.first.w.shape
        chunks, weights = padded(list(rows.numpy()), -(-rows.shape[1] // self.inputs.batch), "cpu")
        steps, _, count = chunks.shape
        weights = (weights > 0) / rows.shape[1]
        out = torch.empty(sets, settings, self.dense[-1].shape[2], count, steps)
        gradients = torch.zeros(sets, settings, tiles, size)
        _evaluate(
            *self._layers(count), self.together, chunks.numpy(), weights.numpy(),
            np.ones((count, tiles, size), np.uint8), explain,
            out.flatten(0, 1).numpy(), gradients.flatten(0, 1).numpy(),
        )  # fmt: skip
        return out.flatten(3)[..., : rows.shape[1]], gradients


@kernel
def _train(
    first: First, head: Head, together: int, kind: int, y: np.ndarray, rows: np.ndarray,
    weights: np.ndarray, kept: np.ndarray, scale: np.float32, rates: np.ndarray,
    epsilons: np.ndarray,
) -> None:  # fmt: skip
    steps, sets, count = rows.shape
    settings = len(first.w) // sets
    for f in range(sets):
        for s in range(0, settings, together):
            start = f * settings + s
            h = np.empty((min(together, settings - s), len(first.part), count), np.float32)
            for step in range(steps):
                batch, rate, epsilon = rows[step, f], rates[step], epsilons[step]
                head_layers.take_covariates(head, batch)
                first_layer.forward(first, start, batch, kept[step], scale, h)
                for i in range(len(h)):
                    head_layers.forward(head, start + i, h[i])
                    slope(kind, head.out, y[step, f], weights[step, f])
                    head_layers.backward(head, start + i, h[i], rate, epsilon)
                first_layer.update(first, start, batch, kept[step], scale, h, rate, epsilon)


@kernel
def _evaluate(
    first: First, head: Head, together: int, rows: np.ndarray, weights: np.ndarray,
    kept: np.ndarray, explain: bool, out: np.ndarray, gradients: np.ndarray,
) -> None:  # fmt: skip
    steps, sets, count = rows.shape
    settings, outputs = len(first.w) // sets, len(head.out)
    together *= 3  # the moments are not needed
    for f in range(sets):
        for s in range(0, settings, together):
            start = f * settings + s
            h = np.empty((min(together, settings - s), len(first.part), count), np.float32)
            for step in range(steps):
                head_layers.take_covariates(head, rows[step, f])
                first_layer.forward(first, start, rows[step, f], kept, ONE, h)
                for i in range(len(h)):
                    net = start + i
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
