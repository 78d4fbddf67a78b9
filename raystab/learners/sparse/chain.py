"""The sparse family of `learner: auto`: lines, curves and pairwise products, by Gibbs sampling.

The importance of a slot is the posterior chance that it is the real one and has an effect. The
difference between two slots is then Spector and Fithian's masked likelihood ratio, which is the
best order for the filter when the model holds. An epoch is a batch of sweeps.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy import linalg

from raystab.base.streams import stream
from raystab.config import Search
from raystab.learners.losses import loss
from raystab.learners.settings import Setting
from raystab.learners.sparse.basis import main_terms, normal_scores, product_terms
from raystab.learners.sparse.effects import Effects
from raystab.learners.sparse.latent import Latent
from raystab.learners.sparse.screening import promising_pairs
from raystab.learners.target import Target
from raystab.learners.task import Epoch, Task
from raystab.table.columns import standardised

EPOCHS = 10
# Prior variances in units of 1 / n, where 9 is an effect of three standard errors.
LINES = [[v, v, 0, 0, 0, 0] for v in (12, 60, 600)]
CURVES = [[v, v, v, v / 2, v / 6, v / 12] for v in (20, 150)]
SHAPE_COUNTS = np.array([1, *[0.5] * len(LINES), *[0.2] * len(CURVES)])
PRODUCTS = [[v] for v in (25, 200)]


def train(task: Task, settings: Sequence[Setting], search: Search, device: str) -> Iterator[Epoch]:
    given = _given(task)
    terms = main_terms(task.x, given)
    chains = [
        Chain(task, terms, given, stream(task.seed, "chain", s.index)).run(s.params["sweeps"])
        for s in settings
    ]
    for results in zip(*chains, strict=True):
        yield Epoch(*map(np.array, zip(*results, strict=True)))


def _given(task: Task) -> np.ndarray:
    """Orthonormal rows that are always in the model: 1, the covariates and dominant factors.

    A factor that loads on hundreds of columns ties their weights together, and a sampler that
    moves one weight at a time then crawls. It is the same in all slots, so little is lost.
    """
    _, d, n = task.x.shape
    rows = [np.ones((1, n)), task.covariates]
    if d >= 100:
        shared = task.x.mean(axis=0)
        sketch = stream(0, "sketch").standard_normal((min(10, n // 20), d), np.float32) @ shared
        for _ in range(3):
            sketch = (linalg.orth(sketch.T).T @ shared.T) @ shared
        span = linalg.orth(sketch.T).T
        turn, strength, _ = np.linalg.svd(span @ shared.T, full_matrices=False)
        rows.append((turn.T @ span)[strength**2 / n > max(20, 0.05 * d, 4 * d / n)])
    return np.ascontiguousarray(linalg.orth(np.vstack(rows).T, 1e-5).T, np.float32)


class Chain:
    def __init__(
        self, task: Task, terms: np.ndarray, given: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.task, self.given, self.rng = task, given, rng
        self.latent = Latent(task.target)
        self.outputs, self.n = self.latent.seen.shape
        self.shares = np.full(self.outputs, 1 / self.outputs)
        self.residual = self.latent.response.astype(np.float32)
        self.noise, self.shape_counts = 1.0, SHAPE_COUNTS
        self.mains = Effects(terms, np.array(LINES + CURVES) / self.n, self.shares)
        self.pairs = np.empty((0, 2), dtype=int)
        self.products = self._products()

    def _products(self) -> Effects:
        terms = product_terms(self.task.x, self.pairs, self.given)
        return Effects(terms, np.array(PRODUCTS) / self.n, self.shares)

    def run(self, sweeps: int) -> Iterator[tuple[float, np.ndarray]]:
        for _ in range(2):
            self._propose_pairs(self._average(sweeps // 16)[0])
        for _ in range(4 if self.outputs > 1 else 0):
            self._align(max(1, sweeps // 24))
        rows = LeaveOneOut(self.latent)
        self._average(sweeps // 16, rows)
        spread = self._spread_chances(rows.prediction(), sweeps // 4)
        rows = LeaveOneOut(self.latent)
        y = torch.tensor(self.task.target.values)
        for _ in range(EPOCHS):
            _, chance, size = self._average(sweeps // EPOCHS, rows)
            out = torch.from_numpy(rows.prediction()).float()
            cv_loss = loss(self.task.target.kind, out, y, torch.ones(self.n) / self.n)
            # The size of the effect orders the features whose chances have all reached 1.
            yield float(cv_loss), np.maximum(chance, spread).T * (1 + 0.2 * np.tanh(size))

    def _align(self, sweeps: int) -> None:
        """Turn the contrasts to the effects' main axes, and give those more of the prior.

        With ordered classes, such as grades, all effects lie near one axis.
        """
        scatter = 2 * np.eye(self.outputs) / self.outputs  # worth two effects
        for _ in range(sweeps):
            self._sweep()
            scatter += (self.mains.directions() + self.products.directions()) / sweeps
        strength, axes = np.linalg.eigh(scatter)
        axes *= np.copysign(1, axes[0])
        self.shares = strength / strength.sum()
        self.latent.turn(axes)
        self.residual[:] = axes.T @ self.residual
        for effects in (self.mains, self.products):
            effects.coefficients[:] = effects.coefficients @ axes
            effects.share(self.shares)

    def _spread_chances(self, fitted: np.ndarray, sweeps: int) -> np.ndarray | float:
        """Of an effect on the size of the errors, the trace of an interaction that was missed."""
        if self.task.target.kind != "continuous":
            return 0.0
        errors = normal_scores(standardised(np.abs(self.task.target.values - fitted).T).T)
        task = replace(self.task, target=Target("continuous", errors))
        chain = Chain(task, self.mains.terms, self.given, self.rng)
        chain.shape_counts = SHAPE_COUNTS * np.append(
            len(self.mains.terms), np.ones(len(SHAPE_COUNTS) - 1)
        )
        chain._average(sweeps // 4)
        return chain._average(sweeps)[0]

    def _sweep(self) -> None:
        rng, residual = self.rng, self.residual
        self.latent.redraw(residual, self.noise, rng)
        jitter = np.sqrt(self.noise) * rng.standard_normal((self.outputs, len(self.given)))
        residual -= (residual @ self.given.T + jitter.astype(np.float32)) @ self.given
        # Dirichlet draws of how common each shape is: the prior is learned from the data.
        share = rng.standard_gamma(self.mains.counts() + self.shape_counts) + 1e-6
        self.mains.sweep(residual, self.noise, np.log(share[1:] / share[0]), rng)
        share = rng.standard_gamma(self.products.counts()[1:] + 0.3) + 1e-6
        self.products.sweep(residual, self.noise, np.log(share), rng)
        self.noise = (0.02 + float(np.vdot(residual, residual))) / rng.chisquare(residual.size + 2)

    def _average(
        self, sweeps: int, rows: "LeaveOneOut | None" = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The chance (d, K) of a main effect and of any effect, and each column's effect size."""
        slots = len(self.task.x)
        main, product = np.zeros_like(self.mains.chance), np.zeros_like(self.products.chance)
        for _ in range(sweeps):
            self._sweep()
            main += self.mains.chance / sweeps
            product += self.products.chance / sweeps
            if rows and self.mains.sweeps % 2:
                rows.add(self.latent.response - self.residual, self.noise)
        absent, size = 1 - main, self.mains.sizes()
        for side, other in ((0, 2), (1, 1)):
            chance = product.reshape(-1, slots, slots).sum(axis=other)
            np.multiply.at(absent, self.pairs[:, side], 1 - chance)
            np.maximum.at(size, self.pairs[:, side], self.products.sizes())
        return main, 1 - absent.clip(0, 1), size / np.sqrt(self.noise)

    def _propose_pairs(self, chance: np.ndarray) -> None:
        """Add the products that best fit the residual to those that have earned their place."""
        old, keep = self.products, (self.products.heat[0] > 0.1) | (self.products.shape >= 0)
        found = promising_pairs(self.task, self.residual, chance)
        known = set(map(tuple, self.pairs[keep]))
        fresh = np.array([pair for pair in found if tuple(pair) not in known], dtype=int)
        self.pairs = np.concatenate([self.pairs[keep], fresh.reshape(-1, 2)])
        self.products = new = self._products()
        for state in ("slot", "shape", "coefficients"):
            getattr(new, state)[: keep.sum()] = getattr(old, state)[keep]
        # A product is likelier in the slots that have a main effect. Half the prior goes to those.
        parent = 0.5 / chance.size + 0.5 * chance / max(chance.sum(), 3)
        left, right = parent[self.pairs[:, 0]], parent[self.pairs[:, 1]]
        new.slot_prior = np.log(2 * left[:, :, None] * right[:, None]).reshape(new.chance.shape)


class LeaveOneOut:
    """Each row's prediction had it been left out: posterior draws weighted by 1 / likelihood."""

    def __init__(self, latent: Latent) -> None:
        self.latent = latent
        self.sum, self.weight = np.zeros_like(latent.seen), np.zeros(latent.seen.shape[1])
        self.noise = 1.0

    def add(self, mean: np.ndarray, noise: float) -> None:
        weight = np.exp(-self.latent.log_likelihood(mean, noise).clip(min=-300))
        self.sum += weight * mean
        self.weight += weight
        self.noise = noise

    def prediction(self) -> np.ndarray:
        return self.latent.prediction(self.sum / self.weight, self.noise)
