"""The user's own groups, and the names that groups go by."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from raystab.base.errors import InputError, suggest
from raystab.config import Groups
from raystab.hypotheses.groups import Hypotheses, leaders
from raystab.table.columns import Columns


def fixed(groups: Groups, features: Columns, others: Sequence[Hashable]) -> Hypotheses | None:
    """The configured groups, or None if they are to be found. They may list `others` in vain."""
    if groups == "auto":
        return None
    return _listed(groups if isinstance(groups, dict) else {}, features.names, others)


def _listed(
    named: Mapping[str, Sequence[str]], features: Sequence[Hashable], left_out: Sequence[Hashable]
) -> Hypotheses:
    position = {str(name): j for j, name in enumerate(features)}
    skipped, seen, links = set(map(str, left_out)), set(), []
    for group, names in named.items():
        if group in position and group not in names:
            raise InputError(
                f"The group {group!r} has the name of a feature outside it. Rename it."
            )
        for name in names:
            if name not in position and name not in skipped:
                raise InputError(
                    f"Group {group!r} lists no feature {name!r}. {suggest(name, position)}"
                )
            if name in seen:
                raise InputError(f"{name!r} is listed twice in the groups. Each belongs to one.")
            seen.add(name)
        inside = [position[name] for name in names if name in position]
        links += [(inside[0], j) for j in inside]
    return Hypotheses.alone(len(features)).joined(np.array(links, dtype=int))


def as_setting(groups: Any, x: pd.DataFrame, features: Columns) -> Any:
    """`groups` in the configuration's form: from names by group, a label per column, or lists."""
    if groups is None or isinstance(groups, str):
        return groups or "none"
    if isinstance(groups, pd.Series):
        groups = groups.to_dict() if groups.index.isin(x.columns).all() else groups.tolist()
    if not isinstance(groups, Mapping):
        groups = list(groups)
        if all(map(pd.api.types.is_list_like, groups)):
            groups = {f"group {i}": names for i, names in enumerate(groups, 1)}
        elif len(groups) in (x.shape[1], len(features.names)):
            groups = dict(
                zip(x.columns if len(groups) == x.shape[1] else features.names, groups, strict=True)
            )
        else:
            raise InputError(f"groups has {len(groups)} labels, and X has {x.shape[1]} columns.")
    if all(map(pd.api.types.is_list_like, groups.values())):
        known = set(map(str, x.columns))
        return {
            str(group): [
                str(x.columns[n] if str(n) not in known and n in range(x.shape[1]) else n)
                for n in names
            ]
            for group, names in groups.items()
        }
    named: dict[str, list[str]] = {}
    for name, label in groups.items():
        if pd.notna(label):
            named.setdefault(label if isinstance(label, str) else f"group {label}", []).append(
                str(name)
            )
    return named


def labels(
    named: Groups, names: Sequence[Hashable], groups: np.ndarray, ranking: np.ndarray
) -> list[Hashable]:
    """For each feature: its own name if it stands alone, and otherwise its group's.

    A group that has none goes by its first member in `ranking`.
    """
    given = {n: g for g, inside in named.items() for n in inside} if isinstance(named, dict) else {}
    sizes = np.bincount(groups)[groups].tolist()
    found = {
        groups[j]: given.get(str(names[j]), f"{names[j]} and {sizes[j] - 1} more")
        if sizes[j] > 1
        else names[j]
        for j in leaders(groups, ranking).tolist()
    }
    return [found[group] for group in groups.tolist()]
