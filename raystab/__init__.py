"""Stable feature selection with a controlled false discovery rate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from raystab.base.version import VERSION

__version__ = VERSION

if TYPE_CHECKING:
    from raystab import cluster
    from raystab.api import make_knockoffs, select, select_many
    from raystab.base.errors import InputError, RunError
    from raystab.config import Config
    from raystab.experiments.instability import instability
    from raystab.inference.filter import knockoff_filter
    from raystab.selection import Selection, Selections, load
    from raystab.selector import KnockoffSelector
    from raystab.study import Study

__all__ = [
    "Config",
    "InputError",
    "KnockoffSelector",
    "RunError",
    "Selection",
    "Selections",
    "Study",
    "cluster",
    "instability",
    "knockoff_filter",
    "load",
    "make_knockoffs",
    "select",
    "select_many",
]

# Names load on first use, which keeps `raystab --help` quick and Ray out of `select`.
_HOMES = {
    "Config": "config",
    "InputError": "base.errors",
    "KnockoffSelector": "selector",
    "RunError": "base.errors",
    "Selection": "selection",
    "Selections": "selection",
    "Study": "study",
    "instability": "experiments.instability",
    "knockoff_filter": "inference.filter",
    "load": "selection",
    "make_knockoffs": "api",
    "select": "api",
    "select_many": "api",
}


def __getattr__(name: str) -> Any:
    if name == "cluster":
        return import_module("raystab.cluster")
    if name not in _HOMES:
        raise AttributeError(f"module 'raystab' has no attribute {name!r}")
    return getattr(import_module(f"raystab.{_HOMES[name]}"), name)
