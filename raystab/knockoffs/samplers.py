"""Fitted samplers. Each is frozen arrays, and draws the same copies on any node."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from raystab.knockoffs.conditioning import residual
from raystab.knockoffs.factor import AutoencoderSampler, FactorSampler
from raystab.knockoffs.gaussian import GaussianSampler
from raystab.knockoffs.margins import LinearMargins, RankMargins


class Sampler(Protocol):
    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """(copies, n, columns)."""


@dataclass(frozen=True)
class Drawn:
    """Copies that exist already."""

    copies: np.ndarray

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.copies


@dataclass(frozen=True)
class Restored:
    """Copies of the latent columns, brought back to the scale of X."""

    latent: Sampler
    margins: LinearMargins | RankMargins

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.margins.restore(self.latent.draw(rng))


@dataclass(frozen=True)
class GaussianBlocks:
    """A mean, plus each block's noise.

    The noise has no part along `basis`, so a copy has exactly its feature's regression on that.
    """

    mean: np.ndarray  # (n, D)
    basis: np.ndarray
    blocks: list[np.ndarray]
    samplers: list[GaussianSampler]
    scales: np.ndarray | None = None  # (n,) of each row's noise

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        n, d = self.mean.shape
        copies = np.empty((self.samplers[0].copies, d, n)).swapaxes(1, 2)  # stored by columns
        for block, sampler in zip(self.blocks, self.samplers, strict=True):
            noise = sampler.noise(n, rng)
            if self.scales is not None:
                noise *= self.scales[:, None]
            copies[:, :, block] = residual(noise, self.basis)
        copies += self.mean
        return copies


@dataclass(frozen=True)
class HiddenCauses:
    fitted: np.ndarray  # (n, D) what the covariates explain
    left: np.ndarray
    sampler: FactorSampler | AutoencoderSampler

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.fitted + self.sampler.sample(self.left, rng)
