"""Choosing the groups and the model, from X and the covariates alone."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from raystab import config
from raystab.base.errors import InputError
from raystab.base.packing import Packed
from raystab.base.threads import cores, threads
from raystab.hypotheses.groups import Hypotheses
from raystab.knockoffs.blocks import Block, Layout, lay_out
from raystab.knockoffs.conditioning import covariate_basis
from raystab.knockoffs.dependent import DependentModeller
from raystab.knockoffs.diagnostics import FLAGGED_SHARE, Diagnostics, diagnose, separation
from raystab.knockoffs.grouping import COARSENESS, LARGEST_JOIN, grouped
from raystab.knockoffs.margins import look_gaussian
from raystab.knockoffs.models import Modeller
from raystab.knockoffs.samplers import Fitted, Stowed
from raystab.table.columns import Columns
from raystab.table.order import Sorted
from raystab.table.rows import Rows

PILOTS = 3  # the blocks of a wide table on which the model is chosen and diagnosed


@dataclass(frozen=True)
class Knockoffs:
    model: str
    detail: str
    hypotheses: Hypotheses
    blocks: list[np.ndarray]  # the features of each
    fitted: list[Fitted]
    diagnostics: Diagnostics
    rejected: list[str] = field(default_factory=list)


class Attempt(NamedTuple):
    """Of one block."""

    hypotheses: Hypotheses
    fitted: Fitted
    diagnostics: Diagnostics


class Settled(NamedTuple):
    """What is kept of a block."""

    hypotheses: Hypotheses
    fitted: Fitted
    separation: np.ndarray


def choose(
    table: Sorted,
    covariates: Columns,
    rows: Rows,
    fixed: Hypotheses | None,
    settings: config.Knockoffs,
) -> Knockoffs:
    """The first candidate that passes the diagnostics. A model asked for by name is always used.

    The choice is the same for every seed, which decides the draws alone.
    """
    groups = (fixed or Hypotheses.alone(len(table.features))).groups
    layout = lay_out(table, groups, covariate_basis(covariates))
    gaussian, automatic = look_gaussian(table.parts()), settings.model == "auto"
    models = (
        _candidates(table, gaussian and rows.independent)
        if settings.model == "auto"
        else [settings.model]
    )
    fitter = partial(Fitter, table, covariates, rows, fixed, settings, gaussian, layout)
    largest = np.argsort([-len(block.features) for block in layout.blocks], kind="stable")
    pilots = {
        b: fitter(layout.blocks[b]) for b in largest[:: len(largest) // (2 * PILOTS) + 1][:PILOTS]
    }
    rejected: list[str] = []
    before = np.inf
    for level in range(1 if fixed else len(COARSENESS)):
        count = sum(pilot.hypotheses(level).count for pilot in pilots.values())
        coarser, before = count < before, count
        for model in models if coarser else []:
            tried = {b: pilot.attempt(model, level) for b, pilot in pilots.items()}
            found = Diagnostics.joined([each.diagnostics for each in tried.values()])
            if found.passed or not automatic:
                pilots.clear()
                settled = _all_blocks(layout, tried, fitter, model, level)
                return _joined(model, layout, settled, found, rejected)
            count = sum(each.hypotheses.count for each in tried.values())
            rejected.append(
                f"{model} with {count} hypotheses: {found.worst:.0%} of the features fail"
            )
    raise InputError(
        f"No model gives trustworthy knockoffs for this table ({'; '.join(rejected)}; the limit is "
        f"{FLAGGED_SHARE:.0%}). The columns depend on each other in a way that none can copy. "
        "Name batches or subpopulations as covariates, drop derived columns, or group related ones."
    )


class Fitter:
    """Fits models to one block, given the covariates and what ties it to the other blocks."""

    def __init__(
        self,
        table: Sorted,
        covariates: Columns,
        rows: Rows,
        fixed: Hypotheses | None,
        settings: config.Knockoffs,
        gaussian: bool,
        layout: Layout,
        block: Block,
    ) -> None:
        features, wide = table.take(block.features), len(layout.blocks) > 1
        ties, how = layout.given(table, block), (int(settings.copies), settings.s, wide)
        basis = covariate_basis(covariates, ties)
        self.features, self.rows = features, rows
        self.joining = settings.model == "auto" and not fixed and not wide
        self.modeller = (
            Modeller(features, basis, *how)
            if rows.independent
            else DependentModeller(features, covariates, ties, rows.turning, *how)
        )
        modelled = self.modeller.called if isinstance(self.modeller, Modeller) else features
        self.hypotheses = cache(
            lambda level: (
                fixed.reordered(block.features)
                if fixed
                else grouped(modelled, basis, gaussian, level)
            )
        )

    def fit(self, model: config.Model, level: int) -> Settled:
        """Without the tests."""
        hypotheses = self.hypotheses(level)
        fitted = self.modeller.fit(model, hypotheses.groups)
        return Settled(hypotheses, fitted, separation(self.features, fitted.sampler))

    def attempt(self, model: config.Model, level: int) -> Attempt:
        tried = self._tested(model, self.hypotheses(level))
        # A relation that the model cannot copy does no harm inside a group.
        for _ in range(3 * self.joining):
            finer = tried.hypotheses
            coarser = finer.joined(tried.diagnostics.glaring)
            if coarser.largest > max(LARGEST_JOIN, finer.largest) or coarser.count == finer.count:
                break
            tried = self._tested(model, coarser)
        return tried

    def _tested(self, model: config.Model, hypotheses: Hypotheses) -> Attempt:
        fitted = self.modeller.fit(model, hypotheses.groups)
        found = diagnose(self.features, fitted.sampler, hypotheses.groups, self.rows)
        return Attempt(hypotheses, fitted, found)


def _all_blocks(
    layout: Layout,
    tried: dict[int, Attempt],
    fitter: Callable[[Block], Fitter],
    model: config.Model,
    level: int,
) -> list[Settled]:
    done = {b: Settled(t.hypotheses, t.fitted, t.diagnostics.separation) for b, t in tried.items()}
    if len(layout.blocks) == 1:
        return [done[0]]

    def stowed(b: int) -> Settled:
        own, fitted, apart = done.get(b) or fitter(layout.blocks[b]).fit(model, level)
        return Settled(own, replace(fitted, sampler=Stowed(Packed.of(fitted.sampler))), apart)

    with threads(1), ThreadPoolExecutor(cores()) as executor:
        return list(executor.map(stowed, range(len(layout.blocks))))


def _joined(
    model: str, layout: Layout, settled: list[Settled], found: Diagnostics, rejected: list[str]
) -> Knockoffs:
    blocks, (own, fitted, apart) = [b.features for b in layout.blocks], zip(*settled, strict=True)
    back, detail, hypotheses = np.concatenate(blocks).argsort(), fitted[0].detail, own[0]
    if len(blocks) > 1:
        detail += f", in {len(blocks)} blocks given {layout.factors.shape[1]} factors"
        starts = np.cumsum([0, *(each.count for each in own)])
        groups = np.concatenate([each.groups + at for each, at in zip(own, starts, strict=False)])
        hypotheses = Hypotheses(groups).reordered(back)
    found = replace(found, separation=np.concatenate(apart)[back])
    return Knockoffs(model, detail, hypotheses, blocks, list(fitted), found, rejected)


def _candidates(table: Sorted, gaussian: bool) -> list[config.Model]:
    """A copula needs a whole covariance, and mixes slowly on tightly linked codes.

    So it yields to matching where columns outnumber rows, or most are like genotypes, or labels
    with dozens of levels.
    """
    n, p = table.whole.values.shape
    if gaussian:
        return ["gaussian", "sequential"]
    codes = table.whole.kinds.count("ordinal") > p / 2 or table.widths.mean() > 20
    matching = p > n or codes
    return ["sequential", "copula"] if matching else ["copula", "sequential"]
