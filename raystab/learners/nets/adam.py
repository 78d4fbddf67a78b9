"""Adam over one flat buffer, for stacks of nets whose gradients are written by hand."""

from collections.abc import Sequence
from math import prod

import numpy as np
import torch
from torch import Tensor

BETAS, EPSILON = (0.9, 0.999), 1e-8


def zeros(shape: tuple[int, ...], device: str = "cpu") -> Tensor:
    """On a CPU: aligned to the cache's lines, in huge pages that cost nothing until used."""
    if device != "cpu":
        return torch.zeros(shape, device=device)
    flat = np.zeros(prod(shape) + 16, np.float32)
    return torch.from_numpy(flat[-flat.ctypes.data % 64 // 4 :][: prod(shape)]).view(shape)


class Adam:
    """`weights[i]` and `gradients[i]` are contiguous views of the shape (*stack, *shapes[i])."""

    def __init__(
        self, stack: tuple[int, ...], shapes: Sequence[tuple[int, ...]], device: str
    ) -> None:
        sizes = [prod(stack + shape) for shape in shapes]
        self.state = zeros((4, sum(sizes)), device)
        self.flat, self.slope, self.mean, self.square = self.state
        self.count = torch.zeros((), device=device)

        def views(buffer: Tensor) -> list[Tensor]:
            return [v.view(stack + s) for v, s in zip(buffer.split(sizes), shapes, strict=True)]

        self.weights, self.gradients = views(self.flat), views(self.slope)
        self.means, self.squares = views(self.mean), views(self.square)

    def step(self, rate: float) -> None:
        # The kernel behind torch.optim.Adam(fused=True). Importing torch.optim takes a second.
        self.count += 1
        torch._fused_adam_(
            [self.flat], [self.slope], [self.mean], [self.square], [], [self.count],
            lr=rate, beta1=BETAS[0], beta2=BETAS[1], eps=EPSILON,
            weight_decay=0.0, amsgrad=False, maximize=False,
        )  # fmt: skip
