"""Many of the paper's nets as batched tensors, with the backward pass written out.

    slots -> pairwise layer -> dropout -> dense with L1 -> `depth - 1` dense -> + covariates -> out

Shapes: F row sets (the folds, or the one refit), S settings, H hidden units, C outputs, B rows.
The settings of a stack differ in lambda alone, and share each batch and dropout mask.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from raystab.base.streams import stream
from raystab.learners.losses import shares, slope
from raystab.learners.nets.adam import Adam
from raystab.learners.nets.first_layer import FirstLayer, tiled
from raystab.learners.nets.products import matmul
from raystab.learners.settings import Setting
from raystab.learners.task import Task

GATE = 0.1
TILE_CELLS = 2**13  # of a batch in one tile, which a core's first cache holds
CHUNK = 128  # rows at a time when a stack only predicts
_aten = torch.ops.aten
# Each activation, and its backward pass from the derivative by its output and that output.
ACTIVATIONS: dict[str, tuple[Callable[[Tensor], Tensor], Callable[[Tensor, Tensor], Tensor]]] = {
    "elu": (functional.elu_, lambda g, a: _aten.elu_backward(g, 1, 1, 1, True, a)),
    "relu": (functional.relu_, lambda g, a: _aten.threshold_backward(g, a, 0)),
    "tanh": (torch.tanh_, _aten.tanh_backward),
}


@dataclass(frozen=True)
class Inputs:
    """A task on a device. Without gates, every slot of a column is an input of its own."""

    task: Task
    gated: bool
    batch: int
    x: Tensor  # (n, tiles, K, T)
    covariates: Tensor  # (n, c)
    y: Tensor  # (n, rows of Target.values)

    @classmethod
    def place(cls, task: Task, gated: bool, batch_size: int, device: str) -> "Inputs":
        x = task.x.transpose(2, 0, 1)
        x = x if gated else x.reshape(len(x), 1, -1)
        size = max(32, TILE_CELLS // (x.shape[1] * min(batch_size, len(x))) // 32 * 32)
        tiles = -(-x.shape[2] // size) if device == "cpu" else 1
        arrays = tiled(x, tiles), task.covariates.T, task.target.values.T
        return cls(
            task, gated, batch_size, *(torch.tensor(a, device=device).contiguous() for a in arrays)
        )

    @property
    def columns(self) -> int:
        return self.task.x.shape[1] * (1 if self.gated else len(self.task.x))


@dataclass(frozen=True)
class Batches:
    """One epoch, drawn on the host so that devices agree."""

    rows: Tensor  # (steps, F, B)
    weights: Tensor  # the same, and 0 for padding
    kept: Tensor  # (steps, B, tiles, T): 1 for the inputs that dropout keeps
    scale: float

    @classmethod
    def draw(
        cls,
        inputs: Inputs,
        row_sets: Sequence[np.ndarray],
        dropout: float,
        rng: np.random.Generator,
    ) -> "Batches":
        device = str(inputs.x.device)
        steps = -(-max(map(len, row_sets)) // inputs.batch)
        rows, weights = padded([rng.permutation(r) for r in row_sets], steps, device)
        _, tiles, _, size = inputs.x.shape
        shape = steps, rows.shape[2], inputs.columns
        count = int(np.prod(shape))
        dice = rng.bit_generator.random_raw(count // 8 + 1).view(np.uint8)[:count].reshape(shape)
        cut = min(255, round(256 * dropout))
        kept = np.zeros((*shape[:2], tiles * size), np.uint8)
        np.greater_equal(dice, cut, out=kept[..., : inputs.columns].view(bool))
        masks = torch.from_numpy(kept).to(device).unflatten(2, (tiles, size))
        return cls(rows, weights, masks, 256 / (256 - cut))

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """The arguments of each `Stack.step`."""
        for rows, weight, kept in zip(self.rows, self.weights, self.kept, strict=True):
            yield rows, weight, kept * self.scale


class Stack:
    def __init__(self, inputs: Inputs, settings: Sequence[Setting], sets: int) -> None:
        x, params = inputs.x, settings[0].params
        self.inputs, self.rate = inputs, params["learning_rate"]
        self.activate, self.deactivate = ACTIVATIONS[params["activation"]]
        width, stack = params["width"], (sets, len(settings))
        penalties = torch.tensor([float(s.params["lambda"]) for s in settings], device=x.device)
        self.first = FirstLayer(x, stack, width, penalties, inputs.gated)
        outputs, given = inputs.task.target.outputs, inputs.covariates.shape[1]
        dense = [(width, width)] * (params["depth"] - 1) + [(outputs, width + given)]
        biases = [(width, 1)] * params["depth"] + [(outputs, 1)]
        self.adam = Adam(stack, dense + biases, str(x.device))
        self.dense, self.biases = self.adam.weights[: len(dense)], self.adam.weights[len(dense) :]
        self.no_dropout = torch.ones(CHUNK, x.shape[1], x.shape[3], device=x.device)
        self._initialise(settings)

    def _initialise(self, settings: Sequence[Setting]) -> None:
        """As `torch.nn.Linear` does, from a stream per setting, so that packing changes nothing."""
        inputs = self.inputs
        self.first.gates.fill_(GATE if inputs.gated else 1)
        for s, setting in enumerate(settings):
            rng = stream(inputs.task.seed, "weights", setting.index)
            d = inputs.columns
            first = rng.uniform(-(d**-0.5), d**-0.5, (self.first.w.shape[3], d))
            self.first.w[:, s] = torch.from_numpy(tiled(first, inputs.x.shape[1]))
            for weights in self.dense:
                bound = weights.shape[3] ** -0.5
                weights[:, s] = torch.from_numpy(rng.uniform(-bound, bound, weights.shape[2:]))

    def aside(self) -> AbstractContextManager[None]:
        """A device may do the work that is asked for in here later, beside another stack's."""
        return nullcontext()

    def wait(self) -> None:
        """Until the work that was set aside is done."""

    def forward(self, rows: Tensor, keep: Tensor | None = None) -> Tensor:
        """(F, S, C, B) from rows (F, B)."""
        h = self.first.forward(rows, self.no_dropout[: rows.shape[1]] if keep is None else keep)
        self.hidden = []
        for weights, bias in zip(self.dense, self.biases, strict=False):
            h = self.activate(h.add_(bias))
            if weights.shape[3] > h.shape[2]:
                given = self.inputs.covariates[rows].mT[:, None]
                h = torch.cat([h, given.expand(-1, h.shape[1], -1, -1)], dim=2)
            self.hidden.append(h)
            h = matmul(weights, h)
        return h.add_(self.biases[-1])

    def backward(self, errors: Tensor, learn: bool) -> Tensor:
        """From a derivative by the last output to the derivative by the first layer's."""
        depth, width, gradients = len(self.dense), self.first.w.shape[3], self.adam.gradients
        for layer in reversed(range(depth)):
            h, weights = self.hidden[layer], self.dense[layer][..., :width].mT
            if learn:
                torch.sum(errors, 3, keepdim=True, out=gradients[depth + layer + 1])
                matmul(errors, h.mT, out=gradients[layer])
            errors = weights * errors if errors.shape[2] == 1 else matmul(weights, errors)
            errors = self.deactivate(errors, h[:, :, :width])
        if learn:
            torch.sum(errors, 3, keepdim=True, out=gradients[depth])
        return errors

    def step(self, rows: Tensor, weight: Tensor, keep: Tensor) -> None:
        y = self.inputs.y[rows].mT[:, None]
        errors = slope(self.inputs.task.target.kind, self.forward(rows, keep), y, weight[:, None])
        self.first.update(self.backward(errors, learn=True), self.rate)
        self.adam.step(self.rate)

    def epoch(self, batches: Batches) -> None:
        for batch in batches:
            self.step(*batch)

    def predict(self, rows: Tensor) -> Tensor:
        return torch.cat([self.forward(chunk) for chunk in rows.split(CHUNK, dim=1)], dim=3)

    def gradient_importances(self, rows: Tensor) -> Tensor:
        """(S, K, d): the mean of |d output / d x| over rows, summed over the outputs."""
        total = torch.zeros_like(self.first.gates)
        for chunk in rows.split(CHUNK, dim=1):
            out = self.forward(chunk)
            for unit in torch.eye(out.shape[2], device=out.device)[..., None]:
                total += self.first.absolute_gradients(self.backward(unit.expand_as(out), False))
        return self._by_slot(total / rows.shape[1])

    def norm_importances(self) -> Tensor:
        """(S, K, d): the sum of the squared weights that leave each input."""
        return self._by_slot(self.first.w.square().sum(3, keepdim=True))

    def _by_slot(self, scores: Tensor) -> Tensor:
        return self.untiled(scores[0]).reshape(-1, *self.inputs.task.x.shape[:2])

    def untiled(self, array: Tensor) -> Tensor:
        """From (..., tiles, A, T) to (..., A, d)."""
        return array.transpose(-2, -3).flatten(-2)[..., : self.inputs.columns]


def padded(row_sets: Sequence[np.ndarray], steps: int, device: str) -> tuple[Tensor, Tensor]:
    """Each set of rows as `steps` even batches: rows and their weights, both (steps, F, B)."""
    size = -(-max(map(len, row_sets)) // steps)
    rows = np.zeros((len(row_sets), size * steps), dtype=np.int64)
    present = np.arange(size * steps) < np.array([len(r) for r in row_sets])[:, None]
    rows[present] = np.concatenate(row_sets)
    dealt, mask = (a.reshape(-1, size, steps).transpose(2, 0, 1).copy() for a in (rows, present))
    return torch.from_numpy(dealt).to(device), shares(torch.from_numpy(mask).float()).to(device)
