"""Spike-and-slab effects whose slots compete, and the Gibbs sweep that draws them.

A unit is a column or a pair of columns. It has no effect, or an effect of one of a few shapes in
exactly one of its slots, since exactly one slot is real. A shape is a prior variance for each of
the unit's terms, as a multiple of the noise variance. Several outputs share that variance. The
units of a group were blinded together, so all their effects lie in one slot.

A sweep is exact once `cooling` is 0. Until then, which units it visits follows the chain's past.
"""

from typing import NamedTuple

import numpy as np

from raystab.learners.sparse.basis import LINES, squared_norms
from raystab.learners.sparse.lookup import Lookup, open_account, project, settle, shift
from raystab.learners.sparse.priors import Prior
from raystab.learners.vectors import dot, inner, kernel, lean

# Sweeps between visits to a unit that shows no sign of an effect, and between looks at its curves.
COLD_PERIODS = (6, 18)
WARM, COOLING = 0.02, 0.2
ABSENT = -50.0  # the log prior of a shape that has no term


class Effects(NamedTuple):
    """Shapes: U units, K slots, T terms, S shapes, C outputs."""

    terms: np.ndarray  # (U, K, T, places), orthogonal within each shape
    lookup: Lookup
    norms: np.ndarray  # (U, K, T) t't
    counts: np.ndarray  # (S + 1,) of the Dirichlet prior: no effect, then each shape
    lines: int  # how many shapes have no curves
    variances: np.ndarray  # (S, T, C)
    occam: np.ndarray  # (U, K, S): what each shape's Bayes factor pays for its freedom
    prices: np.ndarray  # (U, K, S): and for having been picked among others
    slot_prior: np.ndarray  # (U, K)
    slot: np.ndarray  # (U,)
    shape: np.ndarray  # (U,), and -1 for no effect
    coefficients: np.ndarray  # (U, T, C)
    groups: np.ndarray  # (U,)
    holders: np.ndarray  # (groups,) how many of its units have an effect
    home: np.ndarray  # (groups,) and in which slot
    chance: np.ndarray  # (U, K) at the last visit: its part of the group's chance of any effect
    heat: np.ndarray  # (2, U) running chances: of any effect, and of a curve
    cooling: float = COOLING

    @classmethod
    def none(
        cls,
        terms: np.ndarray,
        lookup: Lookup,
        prior: Prior,
        shares: np.ndarray,
        groups: np.ndarray | None = None,
    ) -> "Effects":
        """No unit has an effect yet. `shares` divide each prior variance among the outputs."""
        (units, slots, width, places), norms = terms.shape, squared_norms(terms, lookup.metric)
        variances = prior.shapes[:, :, None] * shares / (lookup.codes.shape[1] or places)
        return cls(
            terms,
            lookup,
            norms,
            np.append(float(prior.none), prior.counts),
            int(np.sum(prior.shapes[:, LINES:].sum(axis=1) == 0)),
            variances,
            _occam(norms, variances),
            prices=np.where(norms @ prior.shapes.T > 0, 0, ABSENT),
            slot_prior=np.full((units, slots), -np.log(slots)),
            slot=np.zeros(units, np.int64),
            shape=np.full(units, -1),
            coefficients=np.zeros((units, width, len(shares)), np.float32),
            groups=np.arange(units) if groups is None else groups,
            holders=np.zeros(units, np.int64),
            home=np.zeros(units, np.int64),
            chance=np.zeros((units, slots)),
            heat=np.full((2, units), 2 * WARM),
        )

    def turn(self, axes: np.ndarray, shares: np.ndarray) -> None:
        """To new outputs, the columns of `axes`, with their shares of the prior variance."""
        self.coefficients[:] = self.coefficients @ axes
        self.variances[:] = self.variances.sum(axis=2, keepdims=True) * shares
        self.occam[:] = _occam(self.norms, self.variances)

    def frozen(self) -> "Effects":
        """With a fixed round of visits."""
        return self._replace(heat=np.zeros_like(self.heat), cooling=0.0)

    def recount(self) -> None:
        """After `shape` or `slot` was set from outside."""
        active = self.shape >= 0
        self.holders[:] = np.bincount(self.groups[active], minlength=len(self.holders))
        self.home[self.groups[active]] = self.slot[active]

    def fitted(self, units: np.ndarray) -> np.ndarray:
        """(units, C, n): their current effects."""
        n = self.lookup.codes.shape[1] or self.terms.shape[3]
        found = np.zeros((len(units), self.coefficients.shape[2], n), np.float32)
        _add_effects(self, units, found)
        return found

    def drop(self, units: np.ndarray, residual: np.ndarray) -> None:
        residual += self.fitted(units).sum(axis=0)
        self.shape[units], self.coefficients[units] = -1, 0
        self.recount()

    def offer_steps(
        self, units: np.ndarray, steps: np.ndarray, prices: np.ndarray, residual: np.ndarray
    ) -> None:
        """Make `steps` (units, K, places) their last term. An old step is given up."""
        self.drop(units[self.shape[units] == len(self.variances) - 1], residual)
        self.terms[units, :, -1] = steps
        self.norms[units, :, -1:] = squared_norms(steps[:, :, None], self.lookup.metric[units])
        self.prices[units, :, -1], self.heat[1, units] = prices, 2 * WARM
        self.occam[units] = _occam(self.norms[units], self.variances)

    def sizes(self) -> np.ndarray:
        """The standard deviation of each unit's current effect."""
        return np.sqrt(np.einsum("ubc,ubc->u", self.coefficients, self.coefficients))

    def directions(self) -> np.ndarray:
        """(C, C): where the current effects point. Each adds 1 to the trace."""
        active = np.flatnonzero(self.shape >= 0)
        sized = self.coefficients[active] * np.sqrt(self.norms[active, self.slot[active], :, None])
        sized /= np.linalg.norm(sized, axis=(1, 2), keepdims=True).clip(1e-9)
        return np.einsum("ubc,ubd->cd", sized, sized)


def _occam(norms: np.ndarray, variances: np.ndarray) -> np.ndarray:
    each = (np.log1p(norms[:, :, None] * part).sum(axis=3) for part in variances.transpose(2, 0, 1))
    return -0.5 * sum(each, np.zeros(()))


@kernel
def _add_effects(effects: Effects, units: np.ndarray, to: np.ndarray) -> None:
    for i in range(len(units)):
        _shift(effects, units[i], effects.slot[units[i]], 1.0, to[i])
        settle(effects.lookup, to[i])


@lean
def _shift(effects: Effects, u: int, s: int, sign: float, residual: np.ndarray) -> None:
    shift(effects.lookup, u, s, effects.terms[u, s], effects.coefficients[u], sign, residual)


@inner
def sweep(
    effects: Effects, residual: np.ndarray, noise: float, number: int, rng: np.random.Generator
) -> None:
    """Visit the units that are due in sweep `number`, in a random order."""
    log_odds, order = shape_odds(effects, rng), np.arange(len(effects.shape))
    scratch = np.empty((*effects.norms.shape[1:], len(residual))), np.empty(effects.occam.shape[1:])
    open_account(effects.lookup, residual)
    _visit_due(effects, order, number, log_odds, residual, noise, *scratch, rng)
    settle(effects.lookup, residual)
    for group in range(len(effects.holders)):
        if effects.holders[group] > 1:
            move_home(effects, group, residual, noise, rng)


@lean
def _visit_due(
    effects: Effects,
    order: np.ndarray,
    number: int,
    log_odds: np.ndarray,
    residual: np.ndarray,
    noise: float,
    fit: np.ndarray,
    odds: np.ndarray,
    rng: np.random.Generator,
) -> None:
    for i in range(len(order)):
        swap = i + int(rng.random() * (len(order) - i))
        u, order[swap] = order[swap], order[i]
        if effects.heat[0, u] > WARM or (u - number) % COLD_PERIODS[0] == 0:
            curves = effects.heat[1, u] > WARM or (u - number) % COLD_PERIODS[1] == 0
            curved = effects.shape[u] >= effects.lines
            if curves or (curved and effects.cooling > 0):
                visit(effects, u, log_odds, residual, noise, fit, odds, rng)
            elif not curved:
                visit(effects, u, log_odds[: effects.lines], residual, noise, fit, odds, rng)


@inner
def shape_odds(effects: Effects, rng: np.random.Generator) -> np.ndarray:
    """A draw of the log odds of each shape against no effect, given how common each now is."""
    counts = effects.counts.copy()
    for shape in effects.shape:
        counts[shape + 1] += 1
    none = rng.standard_gamma(counts[0]) if effects.counts[0] else 1.0
    for t in range(1, len(counts)):
        counts[t] = np.log((rng.standard_gamma(counts[t]) + 1e-6) / (none + 1e-6))
    return counts[1:]


@lean
def visit(
    effects: Effects,
    u: int,
    log_odds: np.ndarray,
    residual: np.ndarray,
    noise: float,
    fit: np.ndarray,
    odds: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Draw unit u's slot, shape and weights given the rest, among the shapes in `log_odds`.

    For a term t with prior variance v noise, and g = v / (1 + v t't):

        log Bayes factor = g (t'r)^2 / (2 noise) - log(1 + v t't) / 2;   weight ~ N(g t'r, g noise)

    `fit` (K, T, C) is scratch space for t'r, and `odds` (K, S) for the posterior odds.
    """
    terms, norms, variances = effects.terms[u], effects.norms[u], effects.variances
    shapes, group = len(log_odds), effects.groups[u]
    width = min(LINES, terms.shape[1]) if shapes == effects.lines else terms.shape[1]
    release(effects, u, residual)
    for s in range(len(terms)):
        prior = effects.slot_prior[u, s]
        if effects.holders[group]:
            prior = 0 if s == effects.home[group] else 100 * ABSENT
        for t in range(shapes):
            odds[s, t] = log_odds[t] + prior
            odds[s, t] += effects.occam[u, s, t] + effects.prices[u, s, t]
        project(effects.lookup, u, s, terms[s], norms[s, :width], residual, fit[s])
        for b in range(width):
            for c in range(len(residual) if norms[s, b] > 0 else 0):
                for t in range(shapes):
                    gain = variances[t, b, c] / (1 + variances[t, b, c] * norms[s, b])
                    odds[s, t] += gain * fit[s, b, c] ** 2 / (2 * noise)
    s, t = _choose(effects, u, odds, shapes, rng.random())
    if t >= 0:
        hold(effects, u, s, t, fit[s], residual, noise, rng)


@lean
def release(effects: Effects, u: int, residual: np.ndarray) -> None:
    """Give unit u's effect, if it has one, back to the residual."""
    if effects.shape[u] < 0:
        return
    _shift(effects, u, effects.slot[u], 1.0, residual)
    for b in range(effects.coefficients.shape[1]):
        for c in range(len(residual)):
            effects.coefficients[u, b, c] = 0
    effects.shape[u] = -1
    effects.holders[effects.groups[u]] -= 1


@lean
def hold(
    effects: Effects,
    u: int,
    s: int,
    t: int,
    fit: np.ndarray,
    residual: np.ndarray,
    noise: float,
    rng: np.random.Generator,
) -> None:
    """Give unit u an effect of shape t in slot s, and draw its weights from t'r in `fit` (T, C)."""
    weights, norms, variances = effects.coefficients[u], effects.norms[u, s], effects.variances[t]
    effects.slot[u], effects.shape[u], effects.home[effects.groups[u]] = s, t, s
    effects.holders[effects.groups[u]] += 1
    for b in range(len(weights)):
        for c in range(len(residual)):
            if variances[b, c] > 0 and norms[b] > 0:
                gain = variances[b, c] / (1 + variances[b, c] * norms[b])
                weights[b, c] = gain * fit[b, c] + np.sqrt(gain * noise) * rng.standard_normal()
    _shift(effects, u, s, -1.0, residual)


@inner
def move_home(
    effects: Effects, group: int, residual: np.ndarray, noise: float, rng: np.random.Generator
) -> None:
    """Metropolis: all effects of a group go to another slot at once, and keep their weights."""
    old, slots = effects.home[group], effects.terms.shape[1]
    new = (old + 1 + int(rng.random() * (slots - 1))) % slots
    units = [u for u, own in enumerate(effects.groups) if own == group and effects.shape[u] >= 0]
    log_ratio, moved = 0.0, residual.copy()
    for u in units:
        log_ratio += effects.prices[u, new, effects.shape[u]]
        log_ratio -= effects.prices[u, old, effects.shape[u]]
        _shift(effects, u, old, 1.0, moved)
        _shift(effects, u, new, -1.0, moved)
    settle(effects.lookup, moved)
    before, after = dot(residual.ravel(), residual.ravel()), dot(moved.ravel(), moved.ravel())
    if np.log(rng.random()) < log_ratio + (before - after) / (2 * noise):
        for c in range(len(residual)):
            for i in range(residual.shape[1]):
                residual[c, i] = moved[c, i]
        effects.home[group] = new
        for u in units:
            effects.slot[u] = new


@lean
def _choose(
    effects: Effects, u: int, odds: np.ndarray, shapes: int, uniform: float
) -> tuple[int, int]:
    """A slot and a shape, by their log `odds` against no effect. Their chances are noted."""
    top = 0.0
    for s in range(len(odds)):
        for t in range(shapes):
            top = max(top, odds[s, t])
    total = none = np.exp(-top)
    for s in range(len(odds)):
        for t in range(shapes):
            odds[s, t] = np.exp(odds[s, t] - top)
            total += odds[s, t]
    left, curved, slot, shape = uniform * total, 0.0, 0, -1
    for s in range(len(odds)):
        effects.chance[u, s] = 0
        for t in range(shapes):
            effects.chance[u, s] += odds[s, t] / total
            curved += odds[s, t] / total * (t >= effects.lines)
            if 0 <= left < odds[s, t]:
                slot, shape = s, t
            left -= odds[s, t]
        effects.chance[u, s] /= 1 + effects.holders[effects.groups[u]]
    effects.heat[0, u] += effects.cooling * (1 - none / total - effects.heat[0, u])
    if shapes > effects.lines:
        effects.heat[1, u] += effects.cooling * (curved - effects.heat[1, u])
    return slot, shape
