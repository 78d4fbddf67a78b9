"""A training step as a CUDA graph, which launches all its kernels in one call."""

from collections.abc import Sequence

import torch
from torch import Tensor

from raystab.learners.nets.stack import Inputs, Stack
from raystab.learners.settings import Setting

WARM_UP = 3


class GraphedStack(Stack):
    """A step's arguments keep their shapes, and it changes its state in place."""

    def __init__(self, inputs: Inputs, settings: Sequence[Setting], sets: int) -> None:
        super().__init__(inputs, settings, sets)
        self.calls = 0
        self.stream, self.graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def step(self, *arguments: Tensor) -> None:
        self.calls += 1
        if self.calls <= WARM_UP:  # real steps, on the stream that will be captured
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                super().step(*arguments)
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if self.calls == WARM_UP + 1:  # capturing records the step without running it
            self.arguments = [argument.clone() for argument in arguments]
            with torch.cuda.graph(
                self.graph, stream=self.stream, capture_error_mode="thread_local"
            ):
                super().step(*self.arguments)
        for fixed, argument in zip(self.arguments, arguments, strict=True):
            fixed.copy_(argument)
        self.graph.replay()
