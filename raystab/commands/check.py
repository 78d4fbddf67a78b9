"""Can this table get trustworthy knockoffs? Diagnostics, then signals planted in its own X."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from raystab.api import grid_here
from raystab.base.streams import stream, substream_seed
from raystab.config import Config
from raystab.inference.filter import filter_draws
from raystab.knockoffs.choice import Knockoffs, choose
from raystab.learners.target import prepare_target
from raystab.results.verdict import unblinded
from raystab.search.ensembles import RULES
from raystab.search.pool import Pool
from raystab.selection import give_chances
from raystab.simulate.designs import power_and_fdp
from raystab.simulate.planting import VARIANTS, by_group, plant
from raystab.study import blinded, fixed_groups, resolved
from raystab.table.columns import Columns
from raystab.table.dataset import split_columns
from raystab.table.outcome import Outcome


@dataclass(frozen=True)
class Check:
    """The model of X is fitted once, as a run with this configuration would fit it."""

    features: Columns
    covariates: Columns
    left_out: dict[Any, str]
    config: Config

    @classmethod
    def of(cls, x: pd.DataFrame, config: Config) -> "Check":
        features, covariates, left_out = split_columns(x, config.data)
        return cls(features, covariates, left_out, resolved(config, len(features.names)))

    @cached_property
    def knockoffs(self) -> Knockoffs:
        config = self.config
        groups = fixed_groups(config, self.features, [*self.left_out, *self.covariates.names])
        copies = int(config.knockoffs.copies)
        return choose(self.features, self.covariates, groups, config.knockoffs, copies, config.seed)

    def planted(self, replicate: int) -> tuple[str, np.ndarray, np.ndarray]:
        """The kind of signal, y, and the features that y depends on."""
        variant = VARIANTS[replicate % len(VARIANTS)]
        return variant, *plant(self.features, variant, stream(self.config.seed, "plant", replicate))

    def replicate(self, replicate: int, levels: tuple[float, ...]) -> dict[str, Any]:
        """Power and FDP at each q, over hypotheses, with new signals and new knockoffs."""
        variant, y, signals = self.planted(replicate)
        config = self.config.updated({"seed": substream_seed(self.config.seed, "check", replicate)})
        target, groups = prepare_target(Outcome("y", "continuous", y, [])), self.knockoffs.groups
        pools = []
        for draw in range(int(config.knockoffs.draws)):
            copies = self.knockoffs.draw(stream(config.seed, "knockoffs", draw))
            task = blinded(self.features, self.covariates, copies, groups, target, config, draw)
            pools.append(grid_here(task, draw, config))
        fields = unblinded(Pool.joined(pools), config, groups)
        scores = fields["scores"][RULES.index(config.ensemble.rule)]
        row: dict[str, Any] = {"signals": variant}
        for q in levels:
            found = filter_draws(scores, q, give_chances(fields["settings"]))
            row[f"power_{q}"], row[f"fdp_{q}"] = power_and_fdp(
                found.selected, by_group(signals, groups)
            )
        return row
