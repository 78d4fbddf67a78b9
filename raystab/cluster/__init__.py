"""The Tune API. This package is the only importer of Ray and Optuna."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from raystab.cluster.api import run
    from raystab.cluster.session import Session

__all__ = ["Session", "run"]


def __getattr__(name: str) -> Any:
    # On first use only, so that the pool actor and the workers start without the driver's imports.
    if name not in __all__:
        raise AttributeError(f"module 'raystab.cluster' has no attribute {name!r}")
    return getattr(import_module(f"raystab.cluster.{'api' if name == 'run' else 'session'}"), name)
