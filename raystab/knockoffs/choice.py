"""Choosing the groups and the model, from X and the covariates alone."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from raystab import config
from raystab.base.errors import InputError
from raystab.base.streams import stream
from raystab.hypotheses.groups import LARGEST_JOIN, inseparable, joined
from raystab.knockoffs.blocks import Layout, lay_out
from raystab.knockoffs.conditioning import covariate_basis, residual
from raystab.knockoffs.diagnostics import FLAGGED_SHARE, Diagnostics, diagnose
from raystab.knockoffs.margins import look_gaussian, normal_scores
from raystab.knockoffs.models import Draw, Modeller
from raystab.knockoffs.separation import members
from raystab.table.columns import Columns

# From fine to coarse: the correlation that joins features, and the least variance of their own.
COARSENESS = ((0.9, 0.07), (0.75, 0.2), (0.6, 0.3))


@dataclass(frozen=True)
class Knockoffs:
    model: str
    detail: str
    groups: np.ndarray
    draw: Draw
    diagnostics: Diagnostics
    first: np.ndarray  # draw 0, on which the diagnostics ran
    rejected: list[str] = field(default_factory=list)

    def copies(self, seed: int, draw: int) -> np.ndarray:
        return self.draw(stream(seed, "knockoffs", draw)) if draw else self.first


def choose(
    features: Columns,
    covariates: Columns,
    groups: np.ndarray | None,
    settings: config.Knockoffs,
    copies: int,
    seed: int,
) -> Knockoffs:
    """The first candidate that passes the diagnostics. A model asked for by name is always used."""
    basis = covariate_basis(covariates)
    scores, owner = features.encoded()
    alone = np.arange(len(features.names))
    layout = lay_out(scores, owner, alone if groups is None else groups, basis)
    modeller = Modeller(features, basis, layout, copies, settings.s, seed)
    gaussian = look_gaussian(features)
    automatic = settings.model == "auto"
    models = _candidates(features, gaussian) if settings.model == "auto" else [settings.model]
    rejected: list[str] = []

    def attempt(model: config.Model, grouping: np.ndarray) -> Knockoffs:
        draw, detail = modeller.fit(model, grouping)
        first = draw(stream(seed, "knockoffs", 0))
        found = diagnose(features, first[0], grouping, layout.blocks)
        return Knockoffs(model, detail, grouping, draw, found, first, rejected)

    groupings = (
        _groupings(features, scores, owner, basis, layout, gaussian) if groups is None else [groups]
    )
    for grouping in groupings:
        for model in models:
            tried = attempt(model, grouping)
            # A relation that the model cannot copy does no harm inside a group.
            for _ in range(3 if automatic and groups is None and not layout.blocks.any() else 0):
                coarser = joined(tried.groups, tried.diagnostics.glaring)
                largest = max(LARGEST_JOIN, np.bincount(tried.groups).max())
                if coarser.max() == tried.groups.max() or np.bincount(coarser).max() > largest:
                    break
                tried = attempt(model, coarser)
            if tried.diagnostics.passed or not automatic:
                return tried
            rejected.append(
                f"{model} with {tried.groups.max() + 1} hypotheses: "
                f"{tried.diagnostics.worst:.0%} of the features fail"
            )
    raise InputError(
        f"No model gives trustworthy knockoffs for this table ({'; '.join(rejected)}; the limit is "
        f"{FLAGGED_SHARE:.0%}). The columns depend on each other in a way that none can copy. "
        "Name batches or subpopulations as covariates, drop derived columns, or group related ones."
    )


def _candidates(features: Columns, gaussian: bool) -> list[config.Model]:
    """A copula needs a whole covariance, and mixes slowly on tightly linked codes.

    So it yields to matching where columns outnumber rows, or most are like genotypes.
    """
    n, p = features.values.shape
    if gaussian:
        return ["gaussian", "sequential"]
    matching = p > n or features.kinds.count("ordinal") > p / 2
    return ["sequential", "copula"] if matching else ["copula", "sequential"]


def _groupings(
    features: Columns,
    scores: np.ndarray,
    owner: np.ndarray,
    basis: np.ndarray,
    layout: Layout,
    gaussian: bool,
) -> Iterator[np.ndarray]:
    """Ever coarser groups. Sums show on the columns' own scale, and monotone links in ranks."""
    usable = np.ones(len(owner), dtype=bool)
    for j in np.flatnonzero(np.bincount(owner) > 1):
        # A category takes part through its common levels, but for the one that the rest imply.
        shares = np.mean(scores[:, owner == j] > 0, axis=0)
        usable[owner == j] = (shares > 0.03) & (np.arange(len(shares)) != shares.argmax())
    views = [scores] if gaussian else [scores, normal_scores(scores)]
    groups = np.arange(len(features.names))
    for level, (similar, free) in enumerate(COARSENESS):
        before, groups = groups, np.arange(len(features.names))
        for block in members(layout.blocks[owner]):
            block = block[usable[block]]
            links = inseparable([residual(view[:, block], basis) for view in views], similar, free)
            groups = joined(groups, owner[block][links])
        if not level or groups.max() < before.max():
            yield groups
