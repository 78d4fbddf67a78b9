"""Which discoveries hold in another table."""

import numpy as np
from scipy.special import ndtr

from raystab.estimates.fitting import Z95
from raystab.estimates.panel import regressions
from raystab.estimates.records import Replication, significant
from raystab.estimates.sizes import per_unit
from raystab.estimates.terms import Model, Part
from raystab.table.columns import Columns, standardised
from raystab.table.outcomes import Outcome
from raystab.table.rows import Rows

LEVEL = 0.05


def replicate(
    refit: Model, outputs: dict[str, int], columns: Columns, outcome: Outcome, rows: Rows
) -> list[Replication]:
    """`outputs` has the discoveries, each with the class that it marks, or 0. Rows are sorted.

    A discovery's fitted part, be it a line, a curve or levels, becomes one column, and the outcome
    is regressed on all these and the covariates. The test is that its weight is above 0.
    """
    blocks, weights = refit.blocks(columns), np.array(refit.weights)
    places = blocks.places(refit.parts)
    tested: dict[tuple[str, ...], list[Part]] = {}
    for part in refit.parts:
        if part.kind != "gap" and part.of[0] in outputs:
            tested.setdefault(part.of, []).append(part)
    given = blocks.design(part for part in refit.parts if part not in tested.get(part.of, []))
    if rows.time is not None:
        given = np.column_stack([given, standardised(rows.time)])
    found: dict[tuple[str, ...], list[float]] = {}
    for output in {outputs[names[0]] for names in tested}:
        fitted = np.column_stack(
            [sum(blocks(p) @ weights[output, places[p]] for p in own) for own in tested.values()]
        )
        spread = np.where(
            fitted.std(axis=0) > 1e-12 * np.abs(fitted).max(), fitted.std(axis=0), np.inf
        )
        x = np.hstack([given, fitted / spread])
        fit = regressions(outcome, rows, x)[output].fit(x)
        contrasts = np.eye(len(fit.beta))[given.shape[1] :]
        shares = zip(tested, contrasts @ fit.beta, fit.errors(contrasts), spread, strict=True)
        found |= {names: rest for names, *rest in shares if outputs[names[0]] == output}
    p = np.array([ndtr(-found[names][0] / found[names][1]) for names in tested])
    judged = []
    for (names, own), alone, adjusted in zip(tested.items(), p, holm(p), strict=True):
        (weight, error, size), term = found[names], refit.terms[names[0]]
        ends: list = [None] * 3
        if len(own) == len(names) == len(places[own[0]]) == 1 and np.isfinite(size):
            scale = weights[outputs[names[0]], places[own[0]][0]] * per_unit(term) / size
            ends = significant(weight * scale + Z95 * error * abs(scale) * np.array([0, -1, 1]))
        alone, adjusted = significant([alone, adjusted], 4)
        judged.append(
            Replication(
                feature=" \u00d7 ".join(names),
                effect=ends[0],
                effect_low=ends[1],
                effect_high=ends[2],
                p_value=alone,
                p_holm=adjusted,
                replicated=adjusted <= LEVEL,
            )
        )
    return judged


def holm(p: np.ndarray) -> np.ndarray:
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted
