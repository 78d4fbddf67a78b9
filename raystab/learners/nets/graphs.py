"""A stack on a GPU. Each piece of its work is a CUDA graph, which launches many kernels at once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import Any

import torch
from torch import Tensor

from raystab.learners.nets.stack import Inputs, Stack
from raystab.learners.settings import Setting

_CAPTURING = Lock()  # a capture first waits for the whole device, which would spoil another


class GraphedStack(Stack):
    """Its methods always get the same shapes, and change its state in place.

    They are called within `aside`. What one returns holds until the next is called.
    """

    def __init__(self, inputs: Inputs, settings: Sequence[Setting], sets: int) -> None:
        super().__init__(inputs, settings, sets)
        self.stream, self.memory = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self.graphs: dict[str, tuple[torch.cuda.CUDAGraph, list[Tensor], Any] | None] = {}

    @contextmanager
    def aside(self) -> Iterator[None]:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            yield

    def wait(self) -> None:
        self.stream.synchronize()

    def step(self, *batch: Tensor) -> None:
        self._replay(super().step, *batch)

    def predict(self, rows: Tensor) -> Tensor:
        return self._replay(super().predict, rows)

    def gradient_importances(self, rows: Tensor) -> Tensor:
        return self._replay(super().gradient_importances, rows)

    def _replay(self, method: Callable[..., Any], *arguments: Tensor) -> Any:
        name = method.__name__
        if name not in self.graphs:  # the first call loads kernels, which a capture must not do
            self.graphs[name] = None
            return method(*arguments)
        graph, fixed, result = self.graphs[name] = self.graphs[name] or self._capture(
            method, [argument.clone() for argument in arguments]
        )
        for place, argument in zip(fixed, arguments, strict=True):
            place.copy_(argument)
        graph.replay()
        return result

    def _capture(
        self, method: Callable[..., Any], fixed: list[Tensor]
    ) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Any]:
        """Records the kernels without running them."""
        graph = torch.cuda.CUDAGraph()
        with _CAPTURING, torch.cuda.graph(graph, self.memory, self.stream, "thread_local"):
            return graph, fixed, method(*fixed)
