"""Fitted samplers. Each is frozen arrays, and draws the same copies on any node."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
from scipy import sparse

from raystab.base.packing import Packed
from raystab.base.runs import row_runs, runs, stored_as
from raystab.knockoffs.factor import AutoencoderSampler, FactorSampler
from raystab.knockoffs.gaussian import GaussianSampler
from raystab.knockoffs.margins import LinearMargins, Parts, RankMargins

T = TypeVar("T")


class Sampler(Protocol):
    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """(copies, n, columns)."""


class Parted(ABC):
    """A sampler that never needs a whole draw in full precision."""

    @abstractmethod
    def parts(self, rng: np.random.Generator) -> Parts: ...

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        parts = [copies.swapaxes(1, 2) for _, copies in self.parts(rng)]
        return np.concatenate(parts, axis=1).swapaxes(1, 2)


def in_parts(sampler: Sampler, rng: np.random.Generator) -> Parts:
    """The same copies as `draw` gives."""
    if isinstance(sampler, Parted):
        return sampler.parts(rng)
    copies = sampler.draw(rng)
    return ((run, copies[:, :, run]) for run in runs(copies.shape[2], copies.shape[1]))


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
class Stowed(Parted):
    """Of one block among many."""

    packed: Packed[Sampler]

    def parts(self, rng: np.random.Generator) -> Parts:
        return in_parts(self.packed.opened(), rng)


@dataclass(frozen=True)
class Restored(Parted):
    """Copies of the latent columns, brought back to the scale of X."""

    latent: Sampler
    margins: LinearMargins | RankMargins

    def parts(self, rng: np.random.Generator) -> Parts:
        return self.margins.restore(in_parts(self.latent, rng))


@dataclass(frozen=True)
class GaussianCopies(Parted):
    """A mean, plus noise.

    The noise has no part along `basis`, so a copy has exactly its feature's regression on that.
    """

    mean: np.ndarray  # (n, D)
    basis: np.ndarray
    sampler: GaussianSampler

    def parts(self, rng: np.random.Generator) -> Parts:
        n, d = self.mean.shape
        noise = np.empty((self.sampler.copies, d, n), stored_as(n)).swapaxes(1, 2)  # by columns
        for rows in row_runs(n, d):
            noise[:, rows] = self.sampler.noise(rows.stop - rows.start, rng)
        for run in runs(d, n):
            copies = noise[:, :, run].astype(float, copy=False)
            copies -= (copies.swapaxes(1, 2) @ self.basis @ self.basis.T).swapaxes(1, 2)
            copies += self.mean[:, run]
            yield run, copies


@dataclass(frozen=True)
class HiddenCauses:
    fitted: np.ndarray  # (n, D) what the covariates explain
    left: np.ndarray
    sampler: FactorSampler | AutoencoderSampler

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.fitted + self.sampler.sample(self.left, rng)


def with_streams(
    blocks: Sequence[T], rng: np.random.Generator
) -> list[tuple[T, np.random.Generator]]:
    """Each block of a draw, with its own stream."""
    return list(zip(blocks, [rng] if len(blocks) == 1 else rng.spawn(len(blocks)), strict=True))
