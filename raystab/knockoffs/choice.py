"""Choosing the groups and the model, from X and the covariates alone."""

from dataclasses import dataclass, field

from raystab import config
from raystab.base.errors import InputError
from raystab.base.streams import stream
from raystab.hypotheses.groups import Hypotheses
from raystab.knockoffs.blocks import lay_out
from raystab.knockoffs.conditioning import covariate_basis
from raystab.knockoffs.dependent import DependentModeller
from raystab.knockoffs.diagnostics import FLAGGED_SHARE, Diagnostics, diagnose
from raystab.knockoffs.grouping import LARGEST_JOIN, groupings
from raystab.knockoffs.margins import look_gaussian
from raystab.knockoffs.models import Modeller
from raystab.knockoffs.samplers import Fitted
from raystab.table.columns import Columns
from raystab.table.rows import Rows


@dataclass(frozen=True)
class Knockoffs:
    model: str
    hypotheses: Hypotheses
    fitted: Fitted
    diagnostics: Diagnostics
    rejected: list[str] = field(default_factory=list)


def choose(
    features: Columns,
    covariates: Columns,
    rows: Rows,
    fixed: Hypotheses | None,
    settings: config.Knockoffs,
) -> Knockoffs:
    """The first candidate that passes the diagnostics. A model asked for by name is always used.

    The choice is the same for every seed, which decides the draws alone.
    """
    basis = covariate_basis(covariates)
    scores, owner = features.encoded()
    layout = lay_out(scores, owner, (fixed or Hypotheses.alone(len(features.names))).groups, basis)
    how = layout, int(settings.copies), settings.s
    modeller = (
        Modeller(features, basis, *how)
        if rows.independent
        else DependentModeller(features, covariates, rows.turning, *how)
    )
    gaussian = look_gaussian(features)
    automatic = settings.model == "auto"
    models = (
        _candidates(features, gaussian and rows.independent)
        if settings.model == "auto"
        else [settings.model]
    )
    rejected: list[str] = []

    def attempt(model: config.Model, hypotheses: Hypotheses) -> Knockoffs:
        fitted = modeller.fit(model, hypotheses.groups)
        copy = fitted.sampler.draw(stream(0, "diagnostics"))[0]
        found = diagnose(features, copy, hypotheses.groups, layout.blocks, rows)
        return Knockoffs(model, hypotheses, fitted, found, rejected)

    options = [fixed] if fixed else groupings(features, scores, owner, basis, layout, gaussian)
    for hypotheses in options:
        for model in models:
            tried = attempt(model, hypotheses)
            # A relation that the model cannot copy does no harm inside a group.
            for _ in range(3 if automatic and not fixed and not layout.blocks.any() else 0):
                finer = tried.hypotheses
                coarser = finer.joined(tried.diagnostics.glaring)
                too_large = coarser.largest > max(LARGEST_JOIN, finer.largest)
                if too_large or coarser.count == finer.count:
                    break
                tried = attempt(model, coarser)
            if tried.diagnostics.passed or not automatic:
                return tried
            rejected.append(
                f"{model} with {tried.hypotheses.count} hypotheses: "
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
