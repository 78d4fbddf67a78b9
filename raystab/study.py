"""A study prepares the blinded data, lists the trials, and finishes from a pool."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from raystab.base.errors import InputError
from raystab.base.streams import stream, substream_seed
from raystab.config import Config, ConfigSource, load_config
from raystab.hypotheses.groups import named_groups
from raystab.knockoffs.blinding import blind
from raystab.knockoffs.choice import Knockoffs, choose
from raystab.knockoffs.conditioning import covariate_terms
from raystab.knockoffs.supplied import adopt
from raystab.learners import catalogue
from raystab.learners.settings import Trial
from raystab.learners.target import Target, assign_folds, prepare_target
from raystab.learners.task import Task
from raystab.results.verdict import conclude, key
from raystab.search.pool import Pool
from raystab.selection import Selection
from raystab.table.columns import Columns
from raystab.table.dataset import as_frame, assemble


class Study:
    """Building one checks the inputs and is quick. The knockoffs are made when first needed."""

    def __init__(
        self,
        X: Any,
        y: Any,
        config: ConfigSource = None,
        *,
        covariates: Any = None,
        groups: Any = "auto",
        knockoffs: Any = None,
    ) -> None:
        config, frame = load_config(config), as_frame(X)
        self.data = assemble(X, y, config, covariates)
        features = self.data.features
        if not (isinstance(groups, str) and groups == "auto"):
            config = config.updated({"knockoffs.groups": _named(groups, frame, features)})
        self._groups = fixed_groups(
            config, features, [*self.data.left_out, *self.data.covariates.names]
        )
        self._supplied = None
        if knockoffs is not None:
            if config.knockoffs.draws not in ("auto", 1):
                raise InputError("Your own knockoffs are one draw. Set knockoffs.draws to 1.")
            alone = np.arange(len(features.names)) if self._groups is None else self._groups
            self._supplied = adopt(knockoffs, frame, self.data.kept_rows, features, alone)
            config = config.updated({"knockoffs.copies": len(self._supplied.first)})
        self.config = resolved(config, len(features.names))
        self.copies, self.draws = (
            int(self.config.knockoffs.copies),
            int(self.config.knockoffs.draws),
        )

    @cached_property
    def knockoffs(self) -> Knockoffs:
        data, config = self.data, self.config
        return self._supplied or choose(
            data.features, data.covariates, self._groups, config.knockoffs, self.copies, config.seed
        )

    def task(self, draw: int = 0) -> Task:
        """What a trial of this draw sees."""
        data, config = self.data, self.config
        copies, groups = self.knockoffs.copies(config.seed, draw), self.knockoffs.groups
        target = prepare_target(data.outcome)
        return blinded(data.features, data.covariates, copies, groups, target, config, draw)

    def pack_size(self, device_bytes: float | None = None) -> int:
        n, d = len(self.data.features.values), len(self.data.features.owner)
        return catalogue.pack_size(self.config.search, (self.copies + 1, d, n), device_bytes)

    def trials(self, draw: int = 0, pack: int | None = None) -> list[Trial]:
        return catalogue.pack(draw, catalogue.grid(self.config.search), pack or self.pack_size())

    def finish(self, pool: Pool) -> Selection:
        """Ensemble, unblind and filter."""
        return conclude(pool, self.config, self.data, self.knockoffs)

    def identity(self) -> dict[str, Any]:
        """What two runs must share to share a folder."""
        flat = {
            k: v
            for k, v in self.config.flat().items()
            if not k.startswith(("data.", "cluster.", "tracking."))
        }
        supplied = self._supplied and hashlib.sha256(self._supplied.first.tobytes()).hexdigest()
        return flat | {
            "the data": self.data.digest(),
            "the outcome's kind": self.data.outcome.kind,
            "the knockoffs": supplied,
        }


def resolved(config: Config, features: int) -> Config:
    """Settle each `auto` from the number of features and q, never from how X relates to y.

    A list has at least 1 / (q M) members, and more copies cost a little power. So M is the least
    that lets three features be found, or fewer in a narrow table.
    """
    search = config.search
    if search.method == "optuna" and search.learner not in catalogue.NETS:
        raise InputError(
            "search.method=optuna searches a net. Set search.learner to deeplink or mlp."
        )
    if search.importance != "builtin" and search.learner not in catalogue.NETS:
        raise InputError("search.importance applies to the learners deeplink and mlp.")
    fewest = int(np.clip(round(features / 15), 1, 3))
    chosen = {
        "knockoffs.copies": (
            config.knockoffs.copies,
            min(20, ceil(1 / (config.fdr * fewest) - 1e-9)),
        ),
        "knockoffs.draws": (config.knockoffs.draws, 1),
        "ensemble.size": (
            config.ensemble.size,
            {"auto": 20, "lasso": 3, "forest": 5, "ard": 10}.get(search.learner, 100),
        ),
    }
    return config.updated({name: value for name, (now, value) in chosen.items() if now == "auto"})


def fixed_groups(
    config: Config, features: Columns, others: Sequence[Hashable]
) -> np.ndarray | None:
    """The user's groups, or None if they are to be found."""
    groups = config.knockoffs.groups
    if groups == "auto":
        return None
    return named_groups(groups if isinstance(groups, dict) else {}, features.names, others)


def _named(groups: Any, x: pd.DataFrame, features: Columns) -> Any:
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


def blinded(
    features: Columns,
    covariates: Columns,
    copies: np.ndarray,
    groups: np.ndarray,
    target: Target,
    config: Config,
    draw: int,
) -> Task:
    slots = [features.values, *copies]
    owner = features.owner
    x = np.empty((len(slots), len(owner), len(features.values)), np.float32)
    for slot, values in zip(x, slots, strict=True):
        slot[:] = features.encoded(values)[0].T
    x = blind(x, key(config.seed, draw, groups, len(slots))[:, owner])
    seed = config.seed if config.search.seed is None else config.search.seed
    folds = assign_folds(target, config.search.folds, stream(seed, "folds", draw))
    # `auto` fits the covariates linearly, so it gets their curves as well.
    rows_per_term = 30 if config.search.learner == "auto" else len(folds)
    given = np.ascontiguousarray(covariate_terms(covariates, rows_per_term).T, np.float32)
    return Task(x, owner, given, target, folds, substream_seed(seed, "training", draw))
