"""A training step as a CUDA graph, which launches all its kernels in one call."""

from collections.abc import Callable

import torch
from torch import Tensor

WARM_UP = 3


class Graphed:
    """For a step whose arguments keep their shapes and that changes its state in place."""

    def __init__(self, step: Callable[..., None]) -> None:
        self.step, self.calls = step, 0
        self.stream, self.graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def __call__(self, *arguments: Tensor) -> None:
        self.calls += 1
        if self.calls <= WARM_UP:  # real steps, on the stream that will be captured
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.step(*arguments)
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if self.calls == WARM_UP + 1:  # capturing records the step without running it
            self.arguments = [argument.clone() for argument in arguments]
            with torch.cuda.graph(
                self.graph, stream=self.stream, capture_error_mode="thread_local"
            ):
                self.step(*self.arguments)
        for fixed, argument in zip(self.arguments, arguments, strict=True):
            fixed.copy_(argument)
        self.graph.replay()
