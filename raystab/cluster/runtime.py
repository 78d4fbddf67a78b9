"""Joining a Ray cluster, or starting a private one."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ray
from ray._private import ray_constants

from raystab.base.addresses import redact
from raystab.base.errors import InputError
from raystab.cluster.environment import environment
from raystab.config import Cluster

_TOKEN = secrets.token_hex(32)  # one per process, since Ray keeps the first token that it reads
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


@contextmanager
def connected(cluster: Cluster) -> Iterator[None]:
    """Ray as the caller started it, or the cluster at the address, or an embedded one."""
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
            with _embedded() if address == "local" else _joined(address):
                yield
        finally:
            ray.shutdown()


@contextmanager
def _constant(name: str, value: object) -> Iterator[None]:
    """For a setting that Ray reads from the environment on import, which has happened already."""
    before = getattr(ray_constants, name)
    setattr(ray_constants, name, value)
    try:
        yield
    finally:
        setattr(ray_constants, name, before)


@contextmanager
def _joined(address: str) -> Iterator[None]:
    try:
        with _constant("NUM_REDIS_GET_RETRIES", 2):
            ray.init(address, **_QUIET)
    except (ConnectionError, ray.exceptions.RayError) as error:
        raise InputError(f"The Ray cluster at {address} cannot be joined: {error}") from None
    yield


@contextmanager
def _embedded() -> Iterator[None]:
    """On loopback, behind a token, calling nobody and writing nothing to the home folder."""
    home = Path.home()
    settings = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    token_file = Path(os.environ.get("RAY_AUTH_TOKEN_PATH", home / ".ray" / "auth_token"))
    if token_file.exists():
        settings["RAY_AUTH_TOKEN_PATH"] = str(token_file)
    elif "RAY_AUTH_TOKEN" not in os.environ:
        settings["RAY_AUTH_TOKEN"] = _TOKEN
    with (
        environment(**settings),
        _constant("ENABLE_RAY_CLUSTER", False),
        TemporaryDirectory(prefix="raystab-home-") as private,
    ):
        # Without this file Ray asks cloud metadata services where it runs, even with usage
        # statistics off. Only Ray's own daemons keep the private home.
        Path(private, "ray_bootstrap_config.yaml").write_text("{}")
        # Workers started in advance would lack our runtime_env, and never be used.
        with environment(
            HOME=private, RAY_enable_worker_prestart="0", RAY_prestart_worker_first_driver="0"
        ):
            ray.init(
                "local",
                include_dashboard=False,
                runtime_env={"env_vars": {"HOME": str(home)}},
                **_QUIET,
            )
        yield
