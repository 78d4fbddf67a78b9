"""Stable feature selection with a controlled false discovery rate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from raystab import cluster
    from raystab.config import Config
    from raystab.errors import InputError, RunError
    from raystab.experiments.instability import instability
    from raystab.inference.filter import knockoff_filter
    from raystab.inference.folder import load
    from raystab.inference.selection import Selection
    from raystab.local import make_knockoffs, select
    from raystab.selector import KnockoffSelector
    from raystab.study import Study

__all__ = [
    "Config",
    "InputError",
    "KnockoffSelector",
    "RunError",
    "Selection",
    "Study",
    "cluster",
    "instability",
    "knockoff_filter",
    "load",
    "make_knockoffs",
    "select",
]

# Names load on first use, which keeps `raystab --help` quick and Ray out of `select`.
_HOMES = {
    "Config": "config",
    "InputError": "errors",
    "KnockoffSelector": "selector",
    "RunError": "errors",
    "Selection": "inference.selection",
    "Study": "study",
    "instability": "experiments.instability",
    "knockoff_filter": "inference.filter",
    "load": "inference.folder",
    "make_knockoffs": "local",
    "select": "local",
}


def __getattr__(name: str) -> Any:
    if name == "cluster":
        return import_module("raystab.cluster")
    if name not in _HOMES:
        raise AttributeError(f"module 'raystab' has no attribute {name!r}")
    return getattr(import_module(f"raystab.{_HOMES[name]}"), name)
