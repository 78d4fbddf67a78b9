"""The result of a search."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from raystab.config import Config, Rule
from raystab.inference.filter import FilterResult, filter_draws
from raystab.search.ensembles import RULES

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def give_chances(settings: list[dict[str, Any]]) -> bool:
    """Whether the importances of these settings are on the scale of a probability."""
    return all(setting["family"] in ("sparse", "net") for setting in settings)


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """`selected` and `table` are the answer. The fields hold what it is computed from."""

    config: Config  # with each `auto` that shapes the result resolved
    features: list[dict[str, Any]]  # feature, group, kind, direction, acts, resolved, shape
    groups: np.ndarray  # (p,) each feature's hypothesis
    scores: np.ndarray  # (rules, draws, K, hypotheses), unblinded: slot 0 is real
    agreement: np.ndarray  # (rules, hypotheses): the share of members in which the real slot leads
    settings: list[dict[str, Any]]  # draw, index, family, params, losses, weights
    about: dict[str, Any]  # the data, the knockoffs and the versions
    exploratory: bool = False

    @property
    def fdr(self) -> float:
        return self.config.fdr

    @property
    def copies(self) -> int:
        return self.scores.shape[2] - 1

    def filtered(self, rule: Rule | None = None, fdr: float | None = None) -> FilterResult:
        """The filter's result for each hypothesis."""
        scores = self.scores[RULES.index(rule or self.config.ensemble.rule)]
        return filter_draws(scores, fdr or self.fdr, give_chances(self.settings))

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per feature, in the order of the columns of X."""
        result, described = self.filtered(), pd.DataFrame(self.features)
        agreement = self.agreement[RULES.index(self.config.ensemble.rule)]
        return described[["feature", "group"]].assign(
            selected=result.selected[self.groups],
            q_value=result.q_values[self.groups],
            statistic=result.statistic[self.groups],
            **described[["direction", "acts"]],
            agreement=agreement[self.groups],
            **described[["kind", "resolved"]],
        )

    @property
    def ranked(self) -> pd.DataFrame:
        """`table`, strongest first."""
        table = self.table
        return table.iloc[np.lexsort((self.groups, -table["statistic"], ~table["selected"]))]

    @property
    def selected(self) -> list[Hashable]:
        """Feature names, strongest first, with every member of a selected group."""
        return self.ranked.loc[self.ranked["selected"], "feature"].tolist()

    @property
    def discoveries(self) -> dict[str, int]:
        """The number of hypotheses that each ensemble selects. Only the configured one counts."""
        return {rule: int(self.filtered(rule).selected.sum()) for rule in RULES}

    @property
    def diverged(self) -> list[dict[str, Any]]:
        return [setting for setting in self.settings if None in setting["losses"]]

    @property
    def why_empty(self) -> str | None:
        """Why nothing was selected, and what would help."""
        result = self.filtered()
        if result.selected.any():
            return None
        needed = ceil(1 / (self.fdr * self.copies) - 1e-9)
        leading = int(np.sum(result.statistic > max(0, -result.statistic.min())))
        text = f"Nothing is selected at q = {self.fdr:g}. "
        if leading >= needed:
            text += f"{leading} features lead every knockoff, but too weakly or not in every draw. "
        elif leading:
            text += (
                f"With {self.copies} knockoff copies a list needs at least {needed} members, and "
                f"the number that lead every knockoff is {leading}. If you expect so few "
                "signals, plan the analysis with more knockoffs.copies. "
            )
        else:
            text += "A knockoff scored as high as the best feature, as happens without signal. "
        if stuck := int((~self.table["resolved"]).sum()):
            text += f"Features too like the others to be found alone: {stuck}. Groups can help. "
        return text + "More rows would help. The ranking is a hint, and carries no guarantee."

    def explore(self, fdr: float | None = None, ensemble: Rule | None = None) -> "Selection":
        """The same search at another q or by another ensemble. The guarantee is for the first."""
        changes = {"fdr": fdr, "ensemble.rule": ensemble}
        config = self.config.updated({k: v for k, v in changes.items() if v is not None})
        return replace(self, config=config, exploratory=self.exploratory or config != self.config)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write a run folder, which `raystab.load` opens. The folder must be new or empty."""
        from raystab.reporting.report import render
        from raystab.results.folder import RunFolder

        run = RunFolder(Path(folder))
        run.require_empty()
        run.write_result(self, render(self))

    def figures(self) -> dict[str, "Figure"]:
        """The report's plots, by name."""
        from raystab.reporting.plots import figures

        return figures(self)

    def _repr_html_(self) -> str:
        from raystab.reporting.report import notebook_view

        return notebook_view(self)

    def __repr__(self) -> str:
        names = self.selected
        listed = ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")
        return f"Selection({len(names)} of {len(self.features)} at q={self.fdr:g}: [{listed}])"
