"""Spike-and-slab effects whose slots compete, and the Gibbs sweep that draws them.

A unit is a column or a pair of columns. It has no effect, or an effect of one of a few shapes in
exactly one of its slots, since exactly one slot is real. A shape is a prior variance for each of
the unit's terms, as a multiple of the noise variance. Several outputs share that variance.
"""

import numpy as np
from numba import njit

from raystab.learners.sparse.basis import LINES, add, dot

# Sweeps between visits to a unit that shows no sign of an effect, and between looks at its curves.
COLD_PERIODS = (6, 18)
WARM = 0.02


class Effects:
    def __init__(self, terms: np.ndarray, shapes: np.ndarray, shares: np.ndarray) -> None:
        units, slots, width, _ = terms.shape
        self.terms, self.shapes = terms, shapes  # (units, slots, width, n), (shapes, width)
        self.norms = np.einsum("usbn,usbn->usb", terms, terms).astype(float)
        self.share(shares)
        self.slot = np.zeros(units, np.int64)
        self.shape = np.full(units, -1)  # -1: no effect
        self.coefficients = np.zeros((units, width, len(shares)), np.float32)
        self.slot_prior = np.full((units, slots), -np.log(slots))
        self.chance = np.zeros((units, slots))  # of an effect in each slot, at the last visit
        self.heat = np.full((2, units), 2 * WARM)  # running chances: of any effect, and of a curve
        self.lines = int(np.sum(shapes[:, LINES:].sum(axis=1) == 0))  # shapes without curves
        self.sweeps = 0

    def share(self, shares: np.ndarray) -> None:
        """Divide each prior variance among the outputs."""
        self.variances = self.shapes[:, :, None] * shares
        self.occam = np.zeros((*self.norms.shape[:2], len(self.shapes)))
        for part in shares:
            self.occam -= 0.5 * np.log1p(self.norms[:, :, None] * self.shapes * part).sum(axis=3)

    def sweep(
        self, residual: np.ndarray, noise: float, shape_prior: np.ndarray, rng: np.random.Generator
    ) -> None:
        """`shape_prior` is the log odds of each shape against no effect."""
        self.sweeps += 1
        due = self.heat > WARM
        for row, period in zip(due, COLD_PERIODS, strict=True):
            row[self.sweeps % period :: period] = True
        usable = np.where(due[1] | (self.shape >= self.lines), len(self.shapes), self.lines)
        _sweep(
            self.terms, self.norms, self.occam, self.variances, shape_prior, self.slot_prior,
            rng.permutation(due[0].nonzero()[0]), usable, self.lines, residual, noise,
            self.slot, self.shape, self.coefficients, self.chance, self.heat, rng,
        )  # fmt: skip

    def counts(self) -> np.ndarray:
        """Units without an effect, then with each shape."""
        return np.bincount(self.shape + 1, minlength=len(self.shapes) + 1)

    def sizes(self) -> np.ndarray:
        """The standard deviation of each unit's current effect."""
        return np.sqrt(np.einsum("ubc,ubc->u", self.coefficients, self.coefficients))

    def directions(self) -> np.ndarray:
        """(outputs, outputs): where the current effects point. Each adds 1 to the trace."""
        active = np.flatnonzero(self.shape >= 0)
        sized = self.coefficients[active] * np.sqrt(self.norms[active, self.slot[active], :, None])
        sized /= np.linalg.norm(sized, axis=(1, 2), keepdims=True).clip(1e-9)
        return np.einsum("ubc,ubd->cd", sized, sized)


@njit(nogil=True, cache=True, fastmath=True)
def _sweep(
    terms: np.ndarray,
    norms: np.ndarray,
    occam: np.ndarray,
    variances: np.ndarray,
    shape_prior: np.ndarray,
    slot_prior: np.ndarray,
    order: np.ndarray,
    usable: np.ndarray,
    lines: int,
    residual: np.ndarray,
    noise: float,
    slot: np.ndarray,
    shape: np.ndarray,
    coefficients: np.ndarray,
    chance: np.ndarray,
    heat: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """For a term t with prior variance v noise, and g = v / (1 + v t't):

    log Bayes factor = g (t'r)^2 / (2 noise) - log(1 + v t't) / 2;  weight ~ N(g t'r, g noise).
    """
    _, slots, width, _ = terms.shape
    outputs = len(residual)
    fit = np.empty((slots, width, outputs))
    odds = np.empty((slots, len(variances)))
    for u in order:
        kinds = usable[u]
        width = min(LINES, terms.shape[2]) if kinds == lines else terms.shape[2]
        for b in range(width):
            for c in range(outputs):
                if coefficients[u, b, c] != 0:
                    add(residual[c], terms[u, slot[u], b], coefficients[u, b, c])
                    coefficients[u, b, c] = 0
        top = 0.0
        for s in range(slots):
            for t in range(kinds):
                odds[s, t] = occam[u, s, t] + shape_prior[t] + slot_prior[u, s]
            for b in range(width):
                if norms[u, s, b] == 0:
                    continue
                for c in range(outputs):
                    fit[s, b, c] = dot(terms[u, s, b], residual[c])
                    energy = fit[s, b, c] ** 2 / (2 * noise)
                    for t in range(kinds):
                        variance = variances[t, b, c]
                        odds[s, t] += energy * variance / (1 + variance * norms[u, s, b])
            for t in range(kinds):
                top = max(top, odds[s, t])
        total = np.exp(-top)
        for s in range(slots):
            for t in range(kinds):
                odds[s, t] = np.exp(odds[s, t] - top)
                total += odds[s, t]
        left, shape[u] = rng.random() * total, -1
        curved = 0.0
        for s in range(slots):
            chance[u, s] = 0
            for t in range(kinds):
                chance[u, s] += odds[s, t] / total
                curved += odds[s, t] / total * (t >= lines)
                if 0 <= left < odds[s, t]:
                    slot[u], shape[u] = s, t
                left -= odds[s, t]
        heat[0, u] += 0.2 * (1 - np.exp(-top) / total - heat[0, u])
        if kinds > lines:
            heat[1, u] += 0.2 * (curved - heat[1, u])
        if shape[u] < 0:
            continue
        for b in range(width):
            for c in range(outputs):
                variance, norm = variances[shape[u], b, c], norms[u, slot[u], b]
                if variance > 0 and norm > 0:
                    gain = variance / (1 + variance * norm)
                    spread = np.sqrt(gain * noise) * rng.standard_normal()
                    coefficients[u, b, c] = gain * fit[slot[u], b, c] + spread
                    add(residual[c], terms[u, slot[u], b], -coefficients[u, b, c])
