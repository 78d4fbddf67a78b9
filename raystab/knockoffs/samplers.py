"""Fitted samplers. Each is frozen arrays, and draws the same copies on any node."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

from raystab.base.packing import Packed
from raystab.knockoffs.conditioning import residual
from raystab.knockoffs.factor import AutoencoderSampler, FactorSampler
from raystab.knockoffs.gaussian import GaussianSampler
from raystab.knockoffs.margins import LinearMargins, RankMargins


class Sampler(Protocol):
    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """(copies, n, columns)."""


@dataclass(frozen=True)
class Fitted:
    sampler: Sampler
    detail: str  # a few words on what was fitted
    fills: sparse.csr_array | None = None  # (d, n) each gap's mean given its row, as a score


@dataclass(frozen=True)
class Drawn:
    """Copies that exist already."""

    copies: np.ndarray

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.copies


@dataclass(frozen=True)
class Stowed:
    """Of one block among many."""

    packed: Packed[Sampler]

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.packed.opened().draw(rng)


@dataclass(frozen=True)
class Restored:
    """Copies of the latent columns, brought back to the scale of X."""

    latent: Sampler
    margins: LinearMargins | RankMargins

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.margins.restore(self.latent.draw(rng))


@dataclass(frozen=True)
class GaussianCopies:
    """A mean, plus noise.

    The noise has no part along `basis`, so a copy has exactly its feature's regression on that.
    """

    mean: np.ndarray  # (n, D)
    basis: np.ndarray
    sampler: GaussianSampler

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        n, d = self.mean.shape
        copies = np.empty((self.sampler.copies, d, n)).swapaxes(1, 2)  # stored by columns
        return np.add(residual(self.sampler.noise(n, rng), self.basis), self.mean, out=copies)


@dataclass(frozen=True)
class HiddenCauses:
    fitted: np.ndarray  # (n, D) what the covariates explain
    left: np.ndarray
    sampler: FactorSampler | AutoencoderSampler

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.fitted + self.sampler.sample(self.left, rng)


def streams(rng: np.random.Generator, blocks: int) -> list[np.random.Generator]:
    """One for each block of a draw."""
    return [rng] if blocks == 1 else rng.spawn(blocks)
