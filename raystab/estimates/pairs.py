"""Which discoveries act together, and which features change the effect of a covariate.

A pair is null if its product adds nothing, on the scale of the effects, to a smooth curve in each
column and to the other pairs. Swapping a column with its copy would break its main effect, so
knockoffs cannot test that. Each pair gets a score test instead.

Few pairs are tested, and their members were chosen with the same y, for their products too. So
Benjamini and Hochberg's method counts every pair of the table, as if the untested had p = 1, which
holds however they were chosen. The count is weighted toward the columns that have a clear main
effect, since that is asymptotically independent of a product's score. Where columns are correlated,
a null pair can stand in for a real one, and the chance of that is added.
"""

from itertools import combinations, product
from math import comb, prod
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from raystab.estimates.fitting import stepwise
from raystab.estimates.panel import Panel
from raystab.estimates.terms import Part

MOST_FEATURES, MOST_COVARIATES, MOST_PAIRS = 40, 10, 25
_WIDEST, _CELLS = 12, 2e7  # columns of one pair, and cells of all
_ENTRY = 0.5  # the q-value up to which a pair is in the model, and is listed


class Tested(NamedTuple):
    part: Part
    q_value: float


def tested_pairs(panel: Panel, features: int) -> list[Tested]:
    """Strongest first. Pairs of two covariates are among them, to be allowed for."""
    blocks = panel.blocks
    lines = blocks.lines(panel.adjusted + panel.guests)
    most = min(MOST_FEATURES, int(np.sqrt(2 * _CELLS / blocks.count)))
    names, given = list(panel.leaders)[:most], panel.given[:MOST_COVARIATES]
    products = {}
    for pair in (*combinations(names + given, 2), *product(panel.guests, given)):
        if 0 < prod(blocks(Part("line", (name,))).shape[1] for name in pair) <= _WIDEST:
            products[Part("pair", pair)] = blocks(Part("pair", pair))
    own = np.array([part.of[0] not in given for part in products], dtype=bool)
    if not own.any():
        return []
    parts = lines + blocks.curves(panel.adjusted + panel.guests)
    x, places, contrasts = blocks.design(parts), blocks.places(parts), panel.contrasts()
    least, doubt = np.full(len(products), np.inf), np.zeros(len(products))
    for rows, regression in contrasts:
        fit = regression.fit(x[rows])
        p = {a.of[0]: 2 * ndtr(-fit.sizes[places[a]].max()) for a in lines if a.kind == "line"}
        clear = {name for name in panel.leaders if p.get(name, 1) < 0.05 / features}
        prices = len(contrasts) * _prices(list(products), clear, set(panel.given), features)
        candidates = [z[rows] for z in products.values()]
        entered = stepwise(fit, x[rows], candidates, prices / _ENTRY, MOST_PAIRS)
        better = (entered.p < 1) & (entered.p * prices < least)
        least[better], doubt[better] = (entered.p * prices)[better], entered.doubt[better]
    own &= np.isfinite(least)
    least[own] = _q_values(least[own], doubt[own])
    found = [Tested(part, q) for part, q in zip(products, least.tolist(), strict=True)]
    return sorted((pair for pair in found if pair.q_value <= _ENTRY), key=lambda p: p.q_value)


def _q_values(priced: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """A list's false pairs are those of chance, as BH bounds them, and those that stand in."""
    order, q = np.argsort(priced + doubt, kind="stable"), np.empty(len(priced))
    false = np.maximum.accumulate(priced[order]) + np.cumsum(doubt[order])
    q[order[::-1]] = np.minimum.accumulate((false / np.arange(1, len(q) + 1))[::-1])
    return q


def _prices(pairs: list[Part], clear: set[str], given: set[str], features: int) -> np.ndarray:
    """What each p-value is multiplied by. Over all pairs of the table, the inverses add up to 1.

    Pairs with two, one or no clear members get equal parts of q. A covariate counts as clear.
    """
    strong, weak = len(clear) + len(given), features - len(clear)
    counts = np.array([comb(weak, 2), strong * weak, comb(strong, 2) - comb(len(given), 2)])
    kinds = [len(set(pair.of) & (clear | given)) for pair in pairs]
    return np.count_nonzero(counts) * counts.clip(1)[kinds].astype(float)
