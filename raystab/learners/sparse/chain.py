"""The sparse model, and one Gibbs sweep through it.

    response = given + sum_j f_j(x_j) + sum_jk w_jk x_j x_k + noise

Each f_j is nothing, a line, a curve or a step, in one of column j's slots. `priors.py` has their
sizes. Where rows are dependent the noise has a subject effect or lingers in time, and both sides
are whitened. Shapes: d columns, K slots, C outputs, n rows.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from raystab.learners.coded import column_runs
from raystab.learners.sparse import priors
from raystab.learners.sparse.basis import Given, places, product_terms
from raystab.learners.sparse.effects import Effects, sweep
from raystab.learners.sparse.latent import Latent, LeaveOneOut
from raystab.learners.sparse.pairs import promising_pairs
from raystab.learners.sparse.steps import best_steps
from raystab.learners.task import Task
from raystab.learners.vectors import add, dot, kernel

STEPS = 50  # columns that are offered a step
ROW_PERIOD = 3  # sweeps between the predictions that the loss averages


@kernel
def gibbs(
    mains: Effects,
    products: Effects,
    given: np.ndarray,
    residual: np.ndarray,
    cells: float,
    least: float,
    noise: float,
    first: int,
    end: int,
    main_total: np.ndarray,
    product_total: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """Sweeps that draw each part of the model given the others. Gives the noise variance.

    `cells` is the number of independent values in the residual, and `least` the least variance.
    """
    for number in range(first, end):
        for c in range(len(residual)):
            for g in range(len(given)):  # orthonormal, with a flat prior
                weight = dot(residual[c], given[g]) + np.sqrt(noise) * rng.standard_normal()
                add(residual[c], given[g], np.float32(-weight))
        for effects, total in ((mains, main_total), (products, product_total)):
            sweep(effects, residual, noise, number, rng)
            for u in range(len(total)):
                for s in range(total.shape[1]):
                    total[u, s] += effects.chance[u, s]
        squares = priors.NOISE_SQUARES + dot(residual.ravel(), residual.ravel())
        noise = float(squares) / (2 * rng.standard_gamma((priors.NOISE_ROWS + cells) / 2))
        noise = max(noise, least)
    return noise


class Chances(NamedTuple):
    main: np.ndarray  # (d, K): a column's part of the chance that its group has a main effect
    any: np.ndarray  # (groups, K): that a slot has a main effect, or a part in a product
    size: np.ndarray  # (groups,) of the largest effect at the last sweep, against the noise


class Chain:
    def __init__(
        self,
        task: Task,
        latent: Latent,
        terms: np.ndarray,
        given: Given,
        rng: np.random.Generator,
        prior: priors.Prior = priors.MAINS,
    ) -> None:
        self.task, self.latent, self.given, self.rng = task, latent, given, rng
        self.residual, self.noise = latent.response.astype(np.float32, "C"), 1.0  # (C, n)
        self.outputs, self.sweeps = len(self.residual), 0
        self.shares = np.full(self.outputs, 1 / self.outputs)  # of the prior variance
        prior = replace(prior, none=prior.none + task.candidates - len(terms))
        self.mains = Effects.none(terms, given.lookup(task.x), prior, self.shares, task.groups)
        # A category is as likely to matter as any other feature, however many levels it has.
        self.mains.slot_prior[:] -= np.log(np.bincount(task.owner))[task.owner, None]
        self.pairs = np.empty((0, 2), dtype=int)
        self.products = self._products()

    def advance(self, sweeps: int, totals: tuple[np.ndarray, np.ndarray]) -> None:
        """The chances of the main effects and of the products are added to `totals`."""
        self.latent.redraw(self.residual, self.noise, self.rng)
        self.noise = gibbs(
            self.mains,
            self.products,
            self.given.rows,
            self.residual,
            self.residual.size * self.given.white.share,
            priors.LEAST_NOISE.get(self.task.target.kind, 0.0),
            self.noise,
            self.sweeps,
            self.sweeps + sweeps,
            *totals,
            self.rng,
        )
        self.sweeps += sweeps

    def average(self, sweeps: int, rows: LeaveOneOut | None = None) -> Chances:
        """Over the next sweeps. `rows` gets the prediction after every few."""
        slots, groups = len(self.task.x), self.task.groups
        main, product = np.zeros_like(self.mains.chance), np.zeros_like(self.products.chance)
        step = 1 if len(self.latent.censored) else ROW_PERIOD if rows else sweeps
        for done in range(0, sweeps, step):
            self.advance(min(step, sweeps - done), (main, product))
            if rows and done % ROW_PERIOD == 0:
                rows.add(self.latent.response - self.residual, self.noise)
        absent, size = np.ones((groups.max() + 1, slots)), np.zeros(groups.max() + 1, np.float32)
        np.subtract.at(absent, groups, main / sweeps)
        np.maximum.at(size, groups, self.mains.sizes())
        for side, other in ((0, 2), (1, 1)):
            chance = product.reshape(-1, slots, slots).sum(axis=other) / sweeps
            np.multiply.at(absent, groups[self.pairs[:, side]], 1 - chance)
            np.maximum.at(size, groups[self.pairs[:, side]], self.products.sizes())
        return Chances(main / sweeps, 1 - absent.clip(0, 1), size / np.sqrt(self.noise))

    def offer_pairs(self, found: np.ndarray, chance: np.ndarray) -> None:
        """Add these to the products that have earned their place. `chance` is of a main effect."""
        old, keep = self.products, (self.products.heat[0] > 0.1) | (self.products.shape >= 0)
        known = set(map(tuple, self.pairs[keep]))
        fresh = np.array([pair for pair in found if tuple(pair) not in known], dtype=int)
        self.pairs = np.concatenate([self.pairs[keep], fresh.reshape(-1, 2)])
        self.products = new = self._products()
        for state in ("slot", "shape", "coefficients"):
            getattr(new, state)[: keep.sum()] = getattr(old, state)[keep]
        new.recount()
        new.slot_prior[:] = priors.product_slots(chance, self.pairs, self.task.candidates)

    def propose_pairs(self, chance: np.ndarray) -> None:
        """Those whose products best fit the residual."""
        self.offer_pairs(promising_pairs(self.task, self.residual, chance), chance)

    def propose_steps(self) -> None:
        """To the columns that show most sign of an effect, since any step has a slope."""
        mains = self.mains
        units = np.argsort(-mains.heat[0], kind="stable")[:STEPS]
        steps = np.zeros((len(units), *mains.terms[0, :, 0].shape), np.float32)
        x, prices = self.task.x, np.empty(steps.shape[:2])
        for run in column_runs((len(x), len(units), x.shape[2])):
            own, at = self.residual + mains.fitted(units[run]), places(x, units[run])
            found = best_steps(x[:, units[run]].swapaxes(0, 1), own, self.noise, at)
            steps[run, :, : at.shape[2]], prices[run] = found
        self.given.orthogonalise(steps[:, :, None], mains.lookup, units)
        mains.offer_steps(units, steps, prices, self.residual)

    def align(self, sweeps: int) -> None:
        """Turn the contrasts of classes to the effects' main axes, and give those more prior.

        With ordered classes, such as grades, all effects lie near one axis.
        """
        scatter = priors.AXIS_EFFECTS * np.eye(self.outputs) / self.outputs
        for _ in range(sweeps):
            self.average(1)
            scatter += (self.mains.directions() + self.products.directions()) / sweeps
        strength, axes = np.linalg.eigh(scatter)
        axes *= np.copysign(1, axes[0])
        self.shares = strength / strength.sum()
        self.latent.turn(axes)
        self.residual[:] = axes.T @ self.residual
        for effects in (self.mains, self.products):
            effects.turn(axes, self.shares)

    def _products(self) -> Effects:
        terms = product_terms(self.task.x, self.pairs, self.given)
        lookup = self.given.lookup(self.task.x, self.pairs)
        return Effects.none(terms, lookup, priors.PRODUCTS, self.shares)
