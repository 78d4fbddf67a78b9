"""The sparse model's posterior on the real table, by chains whose every move is exact.

A first chain finds the products worth offering. Several more then start from nothing, so that they
meet the different sets of columns that fit alike.
"""

from dataclasses import dataclass

import numpy as np

from raystab.base.streams import stream
from raystab.learners.sparse import priors
from raystab.learners.sparse.basis import given_rows, main_terms
from raystab.learners.sparse.chain import Chain
from raystab.learners.sparse.effects import Effects
from raystab.learners.sparse.latent import Latent
from raystab.learners.sparse.pairs import promising_pairs
from raystab.learners.sparse.swaps import likeness, offers, swap
from raystab.learners.task import Task

STEP = 3  # sweeps between swaps
CHAINS, WARM_UP = 16, 12  # steps, and one more for each effect
FEWEST, MOST, CELLS = 40, 120, 2e7  # steps that count: more in a small table, within these cells
OFFERS, PAIRS = 3, 60
RIVALLED, RIVALS = 8, 200  # products that get rivals, and how many each


@dataclass(frozen=True)
class Samples:
    held: np.ndarray  # (chains, samples, d) bool: the column has an effect, or a part in a product
    residual: np.ndarray  # (C, n) the mean
    weights: list[np.ndarray]  # the mean coefficients of the main effects, and of the products

    @classmethod
    def joined(cls, parts: list["Samples"]) -> "Samples":
        held, residuals, weights = zip(*(vars(part).values() for part in parts), strict=True)
        means = [np.mean(each, axis=0) for each in zip(*weights, strict=True)]
        return cls(np.vstack(held), np.mean(residuals, axis=0), means)


class Posterior:
    """The task has one slot."""

    def __init__(self, task: Task) -> None:
        given = given_rows(task)
        latent = Latent(task.white(task.target.latent), task.target.censored)
        prior = priors.locating(task.candidates)
        terms = main_terms(task.x, given, step=False)
        self.chain = chain = Chain(task, latent, terms, given, stream(0, "posterior"), prior)
        chain.mains = chain.mains.frozen()
        self.likeness = likeness(chain.mains)
        self._offers = [offers(self.likeness), offers(likeness(chain.products))]

    def sample(self) -> Samples:
        self._scout()
        effects = sum(np.count_nonzero(part.shape >= 0) for part in self._parts)
        warm_up = min(WARM_UP + int(effects), FEWEST)
        return Samples.joined([self._run(warm_up) for _ in range(CHAINS)])

    def effect(self, samples: Samples, columns: np.ndarray) -> np.ndarray:
        """(C, n) the mean of all that these columns take part in."""
        units = columns, np.flatnonzero(np.isin(self.chain.pairs, columns).any(axis=1))
        parts = zip(self._parts, samples.weights, units, strict=True)
        return np.vstack([p._replace(coefficients=w).fitted(u) for p, w, u in parts]).sum(axis=0)

    def walk(self, steps: int) -> Samples:
        chain, parts = self.chain, self._parts
        held = np.zeros((steps, len(chain.mains.shape)), dtype=bool)
        residual, weights = 0 * chain.residual, [0 * part.coefficients for part in parts]
        chances = np.zeros_like(chain.mains.chance), np.zeros_like(chain.products.chance)
        for row in held:
            chain.advance(STEP, chances)
            for part, sums, total in zip(parts, self._offers, weights, strict=True):
                if len(sums):
                    swap(part, sums, chain.residual, chain.noise, chain.rng)
                    total += part.coefficients
            residual += chain.residual
            row[:] = chain.mains.shape >= 0
            row[chain.pairs[chain.products.shape >= 0]] = True
        return Samples(held[None], residual / steps, [total / steps for total in weights])

    @property
    def _parts(self) -> tuple[Effects, Effects]:
        return self.chain.mains, self.chain.products

    def _scout(self) -> None:
        """A product that stays gets rivals: those that would best take its place."""
        chain = self.chain
        self.walk(WARM_UP // 2)
        for _ in range(OFFERS):
            chance = self.walk(WARM_UP // 4).held[0].mean(axis=0)[:, None]
            self._offer(promising_pairs(chain.task, chain.residual, chance, PAIRS), chance)
            self.walk(WARM_UP // 4)
            if not (chain.products.shape >= 0).any():
                break
        effects = chain.products.fitted(np.flatnonzero(chain.products.shape >= 0)[:RIVALLED])
        rivals = [
            promising_pairs(chain.task, chain.residual + f, 0 * chance, RIVALS) for f in effects
        ]
        self._offer(np.unique(np.vstack([chain.pairs[:0], *rivals]), axis=0), 0 * chance)

    def _offer(self, pairs: np.ndarray, chance: np.ndarray) -> None:
        self.chain.offer_pairs(pairs, chance)
        self.chain.products = self.chain.products.frozen()
        self._offers[1] = offers(likeness(self.chain.products))

    def _run(self, warm_up: int) -> Samples:
        for part in self._parts:
            part.drop(np.flatnonzero(part.shape >= 0), self.chain.residual)
        self.chain.noise = 1.0
        self.walk(warm_up)
        return self.walk(int(np.clip(CELLS / np.prod(self.chain.task.x.shape), FEWEST, MOST)))
