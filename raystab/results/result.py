"""A result: what a search found, and the lists that follow from it."""

import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from raystab.base.errors import InputError
from raystab.config import Config, Data, Rule
from raystab.estimates.estimates import Estimates
from raystab.estimates.records import Performance, Validated
from raystab.hypotheses.named import labels
from raystab.inference.evidence import Evidence
from raystab.inference.filter import FilterResult
from raystab.inference.listing import Listing, listing
from raystab.inference.sets import Located
from raystab.learners.catalogue import FAMILIES
from raystab.results.empty import why_empty
from raystab.results.records import About, Feature, Member
from raystab.results.tables import (
    Validation,
    effect_columns,
    effects_table,
    pairs_table,
    performance_table,
)
from raystab.search.ensembles import RULES


def weigh(scores: np.ndarray, settings: list[Member]) -> dict[Rule, Evidence]:
    """Each ensemble's evidence, from unblinded scores (rules, draws, K, hypotheses)."""
    chances = all(s["family"] in FAMILIES and FAMILIES[s["family"]].chances for s in settings)
    return {rule: Evidence.of(part, chances) for rule, part in zip(RULES, scores, strict=True)}


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """`selected` and `table` are the answer. The fields hold what it is computed from."""

    config: Config  # with each `auto` that shapes the result resolved
    features: list[Feature]
    hypotheses: np.ndarray  # (p,) the features that the knockoffs tested together
    order: np.ndarray  # (p,) the feature that the pool has at each place
    scores: np.ndarray  # (rules, draws, K, hypotheses), unblinded: slot 0 is real
    agreement: np.ndarray  # (rules, hypotheses): the share of members in which the real slot leads
    settings: list[Member]
    about: About
    exploratory: bool = False
    estimates: Estimates | None = None  # of the list that the search gave; None before format 3
    assess: Callable[[], Performance] | None = None  # it holds the rows, and is never stored

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"assess": None}

    @property
    def fdr(self) -> float:
        return self.config.fdr

    @property
    def draws(self) -> int:
        return self.scores.shape[1]

    @property
    def copies(self) -> int:
        return self.scores.shape[2] - 1

    @property
    def exact(self) -> bool:
        """Whether the finite-sample theorem covers the list."""
        return self.draws == 1 or self.config.knockoffs.combine == "evalues"

    @property
    def signal_p(self) -> float | None:
        """The p-value for "no column tells anything about y". A folder of format 1 has none."""
        return self.about.get("signal_p")

    @cached_property
    def _evidence(self) -> dict[Rule, Evidence]:
        return weigh(self.scores, self.settings)

    @property
    def evidence(self) -> Evidence:
        return self._evidence[self.config.ensemble.rule]

    def tested(self, rule: Rule | None = None, fdr: float | None = None) -> FilterResult:
        """The knockoffs' own result, for each hypothesis."""
        evidence = self._evidence[rule] if rule else self.evidence
        return evidence.select(fdr or self.fdr, self.config.knockoffs.combine)

    def filtered(self, rule: Rule | None = None, fdr: float | None = None) -> Listing:
        """The list, with its sets. Another q can give other groups."""
        return self._listed if rule is None and fdr is None else self._listing(rule, fdr)

    def _listing(self, rule: Rule | None, fdr: float | None) -> Listing:
        return listing(self.tested(rule, fdr), self.hypotheses, self._located, fdr or self.fdr)

    @cached_property
    def _located(self) -> Located:
        chances = np.array([feature["chance"] for feature in self.features])
        return Located(self.about.get("signals", []), chances, "plain_drops" in self.about)

    @cached_property
    def _listed(self) -> Listing:
        return self._listing(None, None)

    @property
    def groups(self) -> np.ndarray:
        """(p,) each feature's group in the list."""
        return self._listed.groups

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per feature, in the order of the columns of X."""
        result, described = self._listed, pd.DataFrame(self.features)
        agreement, found = self.agreement[RULES.index(self.config.ensemble.rule)], self.estimated
        names = [feature["feature"] for feature in self.features]
        return described[["feature"]].assign(
            group=labels(self.config.knockoffs.groups, names, self.groups, result.ranking),
            selected=result.selected[self.groups],
            q_value=result.q_values[self.groups],
            statistic=result.statistic[self.groups],
            **described[["direction", "acts"]],
            agreement=agreement[self.hypotheses],
            **described[["kind", "resolved"]],
            frequency=result.frequency[self.groups],
            meaning=described["meaning"],
            marginal_q=described["marginal_q"].astype(float),
            explained_by=described["explained_by"].mask(result.selected[self.groups], ""),
            **effect_columns(found.effects if found else [], len(described)),
            share=result.shares,
            found_by=result.found_by[self.groups],
        )

    @property
    def ranked(self) -> pd.DataFrame:
        """`table`, strongest first."""
        return self.table.iloc[self._listed.ranking]

    @property
    def selected(self) -> list[Hashable]:
        """Feature names, strongest first, with every member of a selected group."""
        return self.ranked.loc[self.ranked["selected"], "feature"].tolist()

    @property
    def discoveries(self) -> dict[str, int]:
        """The number of groups that each ensemble selects. Only the configured one counts."""
        return {rule: int(self.filtered(rule).selected.sum()) for rule in RULES}

    @property
    def diverged(self) -> list[Member]:
        return [setting for setting in self.settings if None in setting["losses"]]

    @cached_property
    def firmness(self) -> np.ndarray | None:
        """For each group, an estimate of the share of reruns that would select it.

        Unlike `frequency`, it is of whole runs. It is None unless many draws were pooled.
        """
        if self.exact or self.draws < 8:
            return None
        reruns = (
            listing(found, self.hypotheses, self._located, self.fdr)
            for found in self.evidence.resampled(self.fdr)
        )
        listed = np.mean([found.selected[found.groups] for found in reruns], axis=0)
        return np.bincount(self.groups, listed * self._listed.shares)

    @property
    def why_empty(self) -> str | None:
        """Why nothing was selected, and what would help."""
        return None if self._listed.selected.any() else why_empty(self)

    @cached_property
    def estimated(self) -> Estimates | None:
        """None if exploring has changed the list."""
        chosen = np.flatnonzero(self._listed.selected[self.groups]).tolist()
        return self.estimates if self.estimates and self.estimates.chosen == chosen else None

    def fitted(self) -> Estimates:
        if self.estimated is None:
            why = (
                "its list was changed by exploring"
                if self.estimates
                else "it is from an earlier release"
            )
            raise InputError(f"This result has no predictor, since {why}. Run the selection anew.")
        return self.estimated

    @property
    def effects(self) -> pd.DataFrame:
        """A row for each discovery, and for each of its levels and the outcome's classes."""
        found = self.estimated.effects if self.estimated else []
        return effects_table(found, self.features, self.about["outcome"])

    @property
    def pairs(self) -> pd.DataFrame:
        """Discoveries that act together, or change a covariate's effect, strongest first."""
        found = self.estimated.pairs if self.estimated else []
        return pairs_table(found, self.features, self.fdr)

    @property
    def performance(self) -> pd.DataFrame | None:
        """Of the predictor, from folds in which the selection is repeated. They run on first use.

        It is None for a stored result that was saved without it.
        """
        if (found := self.estimated) and not found.performance and self.assess:
            found.performance = self.assess()
        return performance_table(found.performance) if found and found.performance else None

    @property
    def validation(self) -> Validation | None:
        """What `raystab run --validate` found."""
        found = self.estimated and self.estimated.validated
        return Validation.of(found) if found else None

    def predict(self, X: Any, time: float | None = None) -> pd.Series | pd.DataFrame:
        """For each row: the outcome, or the chance of the later class, or of each of several.

        For survival it is the log hazard ratio, or with `time` the chance of an event by then.
        """
        predictor = self.fitted().predictor
        cohort, columns = predictor.read(X, self.config.data)
        predicted = predictor.predict(cohort, columns, time)
        _warn(cohort.notes)
        return predicted.squeeze(axis=1)

    def validate(self, X: Any, y: Any = None) -> Validation:
        """On another cohort. Without y, X has the outcome under the name that it had."""
        found = self.judged(X, y, self.config.data)
        _warn(found["notes"])
        return Validation.of(found)

    def judged(self, X: Any, y: Any, data: Data) -> Validated:
        """The record behind `validate`, for a table that is read with the settings in `data`."""
        time = self.about["dependence"]["time"] if "dependence" in self.about else ""
        return self.fitted().judged(X, y, data, self.subject, time)

    @property
    def subject(self) -> str:
        """Where the subjects came from; empty if there are none."""
        return self.about["dependence"]["subject"] if "dependence" in self.about else ""

    def explore(self, fdr: float | None = None, ensemble: Rule | None = None) -> Self:
        """The same search at another q or by another ensemble. The guarantee is for the first."""
        changes = {"fdr": fdr, "ensemble.rule": ensemble}
        config = self.config.updated({k: v for k, v in changes.items() if v is not None})
        return replace(self, config=config, exploratory=self.exploratory or config != self.config)


AnyResult = TypeVar("AnyResult", bound=Result)


def _warn(notes: list[str]) -> None:
    if notes:
        warnings.warn(" ".join(notes), stacklevel=3)
