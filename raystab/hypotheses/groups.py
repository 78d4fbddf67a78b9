"""Which features are tested together."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from raystab.table.columns import Columns, standardised


@dataclass(frozen=True)
class Hypotheses:
    """A partition of the features, numbered in the order of each part's first member."""

    groups: np.ndarray  # (p,) each feature's hypothesis

    @classmethod
    def alone(cls, features: int) -> "Hypotheses":
        return cls(np.arange(features))

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def largest(self) -> int:
        return int(np.bincount(self.groups).max())

    def reordered(self, features: np.ndarray) -> "Hypotheses":
        return Hypotheses(pd.factorize(self.groups[features])[0])

    def joined(self, links: np.ndarray) -> "Hypotheses":
        return Hypotheses(joined(self.groups, links))

    def any(self, flags: np.ndarray) -> np.ndarray:
        """A group is a signal, or is selected, if any of its members is."""
        return np.bincount(self.groups, flags) > 0

    def together(self, names: Sequence[Hashable]) -> list[list[Hashable]]:
        """The members of each group that has several."""
        return [[names[j] for j in group] for group in members(self.groups) if len(group) > 1]


def members(labels: np.ndarray) -> list[np.ndarray]:
    """The positions of each label, in the order of the labels."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def leaders(groups: np.ndarray, ranked: np.ndarray) -> np.ndarray:
    """Each group's first member among the `ranked` features, in their order."""
    return ranked[np.sort(np.unique(groups[ranked], return_index=True)[1])]


def with_leaders(features: Columns, groups: np.ndarray, ranked: np.ndarray) -> dict[int, float]:
    """The correlation of each `ranked` feature that is not alone with the first of its group."""
    found: dict[int, float] = {}
    for group in (ranked[at] for at in members(groups[ranked]) if len(at) > 1):
        z = standardised(features.take(group).values)
        numbers = np.array([features.kinds[j] != "categorical" for j in group])
        if numbers[0]:
            correlations = (z[:, 0] @ z[:, numbers] / len(z)).round(3)
            found |= zip(group[numbers].tolist(), correlations.tolist(), strict=True)
    return found


def joined(groups: np.ndarray, links: np.ndarray) -> np.ndarray:
    """The groups after joining those of each pair of features in `links`."""
    left, right = groups[links.reshape(-1, 2)].T
    graph = sparse.coo_array((np.ones(len(left)), (left, right)), shape=(len(groups),) * 2)
    labels = connected_components(graph, directed=False)[1][groups]
    return np.unique(labels, return_inverse=True)[1]
