"""Independent pieces of work as plain Ray tasks."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import ray

from raystab.base.errors import InputError, RunError
from raystab.cluster.resources import Resources
from raystab.cluster.runtime import connected
from raystab.config import Cluster

Key = TypeVar("Key")


def spread(work: Mapping[Key, Callable[[], Any]], cluster: Cluster) -> Iterator[tuple[Key, Any]]:
    """Each key with its result, as they finish."""
    if not work:
        return
    with connected(cluster):
        resources = Resources.check(cluster, gpu=True, wanted=len(work))
        remote: Any = ray.remote(num_cpus=resources.cpus, num_gpus=resources.gpus)(
            lambda job: job()
        )
        waiting = list(work)
        running: dict[ray.ObjectRef, Key] = {}
        while waiting or running:
            while waiting and len(running) < resources.most_trials:
                key = waiting.pop(0)
                running[remote.remote(work[key])] = key
            done = ray.wait(list(running))[0][0]
            try:
                result = ray.get(done)
            except ray.exceptions.RayError as error:
                inner = getattr(error, "cause", error)
                raise inner if isinstance(inner, InputError) else RunError(repr(inner)) from None
            yield running.pop(done), result
