"""Joining a Ray cluster, or starting a private one."""

import logging
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray._private import node, ray_constants, services, utils

from raystab.base.addresses import redact
from raystab.base.environment import environment
from raystab.base.errors import InputError
from raystab.config import Cluster

_TOKEN = secrets.token_hex(32)  # one per process, since Ray keeps the first token that it reads
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
_start_process = services.start_ray_process
_DASHBOARD_PORTS = ("metrics-agent-port", "metrics_export_port", "dashboard_agent_listen_port")
_NO_PORT = "-1"
# In place of an agent, since the raylet ends when one does.
_IDLE = """import os, time
raylet = os.getppid()
while os.getppid() == raylet > 1: time.sleep(0.2)"""


@contextmanager
def connected(cluster: Cluster, lean: bool = False) -> Iterator[None]:
    """Ray as the caller started it, or the cluster at the address, or an embedded one.

    A `lean` one starts sooner. It is for our own trials, and cannot set up a `runtime_env`.
    """
    if ray.is_initialized():
        yield
        return
    address = cluster.address or os.environ.get("RAY_ADDRESS") or "local"
    if "://" in address:
        raise InputError(
            f"{redact(address)} is not a Ray node's HOST:PORT. The driver keeps the pool on its "
            "disk, so it runs inside the cluster: use ray job submit, or unset the address."
        )
    with environment(RAY_USAGE_STATS_ENABLED="0"):
        try:
            with _embedded(lean) if address == "local" else _joined(address):
                yield
        finally:
            ray.shutdown()


@contextmanager
def _joined(address: str) -> Iterator[None]:
    try:
        with patch.object(ray_constants, "NUM_REDIS_GET_RETRIES", 2):
            ray.init(address, **_QUIET)
    except (ConnectionError, ray.exceptions.RayError) as error:
        raise InputError(f"The Ray cluster at {address} cannot be joined: {error}") from None
    yield


class _PrivateNode(node.Node):
    """Without the processes that only a shared cluster needs."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        with patch.object(services, "get_node", partial(self._once_up, services.get_node)):
            super().__init__(*arguments, **options)

    def _once_up(self, get_node: Callable[..., dict], *arguments: Any) -> dict:
        """Ray would look for the new node only once a second."""
        deadline = time.monotonic() + 10
        while not self.get_gcs_client().get_all_node_info() and time.monotonic() < deadline:
            time.sleep(0.01)
        return get_node(*arguments)

    def start_api_server(self, **options: Any) -> None:
        """This one asks cloud metadata services where it runs, even with usage statistics off."""
        self._webui_url = None

    def start_monitor(self) -> None:
        """There is nothing to scale."""

    def start_log_monitor(self) -> None:
        """The workers' output is not shown."""

    def kill_all_processes(self, *arguments: Any, **options: Any) -> None:
        """They hold nothing that lasts, and a graceful end takes over a second."""
        super().kill_all_processes(check_alive=False)


def _start(lean: bool, command: list[str], kind: str, **options: Any) -> Any:
    """One of Ray's processes. The raylet would start two agents, and wait for their ports."""
    if kind == ray_constants.PROCESS_TYPE_RAYLET:
        idle = subprocess.list2cmdline([sys.executable, "-ISc", _IDLE])
        flags = {"dashboard_agent_command": idle} | dict.fromkeys(_DASHBOARD_PORTS, _NO_PORT)
        if lean:
            flags |= {"runtime_env_agent_command": idle, "runtime_env_agent_port": _NO_PORT}
        command = [*command, *(f"--{flag}={value}" for flag, value in flags.items())]  # last wins
    return _start_process(command, kind, **options)


@contextmanager
def _embedded(lean: bool) -> Iterator[None]:
    """On loopback, behind a token, calling nobody and writing nothing to the home folder."""
    settings = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_enable_worker_prestart": "0",  # one for each core, however few trials there are
        "RAY_prestart_worker_first_driver": "0",
        # The raylet often calls its object store too soon, and would then pause for a second.
        "RAY_raylet_client_connect_timeout_milliseconds": "50",
        "RAY_raylet_client_num_connect_attempts": "200",
        "RAY_worker_niceness": "0",  # or workers would yield to the driver's imports
        "RAY_enable_metrics_collection": "0",  # no agent or dashboard would take them
        "RAY_task_events_report_interval_ms": "0",
    }
    if lean:
        settings["RAY_preload_python_modules"] = "raystab.cluster.importing"
    token_file = Path(os.environ.get("RAY_AUTH_TOKEN_PATH", Path.home() / ".ray" / "auth_token"))
    if not token_file.exists() and "RAY_AUTH_TOKEN" not in os.environ:
        settings["RAY_AUTH_TOKEN"] = _TOKEN
    # Ray has read these on import. Under `uv run` it would upload the working folder.
    constants: dict[str, Any] = {
        "ENABLE_RAY_CLUSTER": False,
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": False,
    }
    with environment(**settings), patch.multiple(ray_constants, **constants):
        with (
            patch.object(node, "Node", _PrivateNode),
            patch.object(services, "start_ray_process", partial(_start, lean)),
            # As in a minimal install of Ray, no web server is then imported.
            patch.object(utils, "get_dashboard_dependency_error", ImportError),
        ):
            ray.init("local", include_dashboard=False, **_QUIET)
        yield
