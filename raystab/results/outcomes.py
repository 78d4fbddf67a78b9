"""The results of several outcomes, side by side."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import Generic

import pandas as pd

from raystab.inference.overall import overall_q
from raystab.results.result import AnyResult

_RESERVED = {"figures", "pool"}


class Results(Mapping[Hashable, AnyResult], Generic[AnyResult]):
    """A mapping from each outcome's name to its result."""

    def __init__(self, results: Mapping[Hashable, AnyResult]) -> None:
        self._results = dict(results)

    def __getitem__(self, name: Hashable) -> AnyResult:
        return self._results[name]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def fdr(self) -> float:
        return next(iter(self.values())).fdr

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each result's `ranked`, with `q_overall` and `selected_overall` for all lists as one."""
        joint = overall_q([result.filtered().q_values for result in self.values()])
        parts = []
        for (name, result), q in zip(self.items(), joint, strict=True):
            part, q = result.ranked.copy(), q[result.groups[result.ranked.index]].round(12)
            part.insert(0, "outcome", [name] * len(part))
            part.insert(5, "selected_overall", part["selected"] & (q <= self.fdr))
            part.insert(6, "q_overall", q)
            parts.append(part)
        return pd.concat(parts, ignore_index=True)

    @property
    def counts(self) -> pd.DataFrame:
        """Each outcome's discoveries, in its own list and in the joint one."""
        groups = self.table.drop_duplicates(["outcome", "group"])
        return groups.groupby("outcome", sort=False)[["selected", "selected_overall"]].sum()


def folder_names(outcomes: list[Hashable]) -> list[str]:
    """Safe on any file system, and distinct where case is ignored."""
    names = [re.sub(r"\W+", "_", str(name))[:80] or "_" for name in outcomes]
    alike = Counter([*(name.lower() for name in names), *_RESERVED])
    return [name if alike[name.lower()] == 1 else f"{name}-{i}" for i, name in enumerate(names, 1)]
