"""The models of X, each fitted to a table and ready to draw copies of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from raystab.base.errors import InputError
from raystab.base.streams import stream
from raystab.config import Model, Separation
from raystab.knockoffs import sequential
from raystab.knockoffs.blocks import Layout
from raystab.knockoffs.completion import complete
from raystab.knockoffs.conditioning import residual
from raystab.knockoffs.covariance import best_estimator, best_rank
from raystab.knockoffs.factor import AutoencoderSampler, FactorSampler
from raystab.knockoffs.gaussian import GaussianSampler
from raystab.knockoffs.margins import LinearMargins, RankMargins, normal_scores
from raystab.knockoffs.separation import members
from raystab.table.columns import Columns, standardised

Draw = Callable[[np.random.Generator], np.ndarray]  # gives (copies, n, p), on the scale of X


@dataclass
class Completed:
    """The table as complete latent columns."""

    margins: LinearMargins | RankMargins
    z: np.ndarray
    owner: np.ndarray


@dataclass
class Modeller:
    features: Columns
    covariates: np.ndarray  # an orthonormal basis
    layout: Layout
    copies: int
    separation: Separation
    seed: int

    def fit(self, model: Model, groups: np.ndarray) -> tuple[Draw, str]:
        """A function that draws copies, and a few words on what was fitted."""
        if model == "sequential":
            return self._matching(groups), "rows matched on their fitted values"
        table = self._ranks if model == "copula" else self._linear
        if model == "scit":
            draw, words = self._scit(table, groups), "permuted residuals"
        elif model in ("gaussian", "copula"):
            draw, words = self._gaussian(table, groups)
        else:
            draw, words = self._hidden_causes(table, model)
        return lambda rng: table.margins.restore(draw(rng)), words

    @cached_property
    def _linear(self) -> Completed:
        return self._completed(LinearMargins(self.features))

    @cached_property
    def _ranks(self) -> Completed:
        return self._completed(RankMargins(self.features))

    def _completed(self, margins: LinearMargins | RankMargins) -> Completed:
        latents = margins.latents()
        z = complete(latents, self.layout, self.covariates, stream(self.seed, "latents"))
        return Completed(margins, z, latents.owner)

    def _gaussian(self, table: Completed, groups: np.ndarray) -> tuple[Draw, str]:
        basis = self.layout.basis(table.z, self.covariates)
        left = residual(table.z, basis)
        n = len(left)
        blocks = sorted(members(self.layout.blocks[table.owner]), key=len, reverse=True)
        estimator = best_estimator(left[:, blocks[0]])
        if len(blocks) > 1:
            # Blocks and factors were fitted to all rows, so held-out rows flatter the sample.
            share = min(estimator.sample_share, n / (n + len(blocks[0])))
            estimator = replace(estimator, sample_share=share)
        samplers = [
            GaussianSampler.solve(
                estimator(left[:, block]) * n / (n - basis.shape[1]),
                groups[table.owner[block]],
                self.copies,
                self.separation,
            )
            for block in blocks
        ]

        def draw(rng: np.random.Generator) -> np.ndarray:
            # Without its part along the basis, a copy has exactly its feature's regression on it.
            copies = np.empty((self.copies, *left.shape))
            for block, sampler in zip(blocks, samplers, strict=True):
                at = slice(None) if len(blocks) == 1 else block
                fitted = table.z[:, at] - left[:, at]
                copies[:, :, at] = fitted + residual(sampler.sample(left[:, at], rng), basis)
            return copies

        wide = f", in {len(blocks)} blocks given {self.layout.factors} factors"
        return draw, f"{estimator}{wide * (len(blocks) > 1)}"

    def _hidden_causes(self, table: Completed, model: Model) -> tuple[Draw, str]:
        left = residual(table.z, self.covariates)
        if left.shape[1] < 3:
            raise InputError(
                f"The {model} model needs 3 features or more. Set knockoffs.model=auto."
            )
        rank = max(1, best_rank(left))
        kind = FactorSampler if model == "factor" else AutoencoderSampler
        sampler = kind.fit(left, rank, self.copies)
        return lambda rng: table.z - left + sampler.sample(left, rng), f"{rank} hidden causes"

    def _sequence(
        self, z: np.ndarray, owner: np.ndarray, groups: np.ndarray
    ) -> sequential.Sequence:
        basis = self.layout.basis(z, self.covariates)
        return sequential.Sequence(z, groups[owner], self.layout.blocks[owner], basis)

    def _scit(self, table: Completed, groups: np.ndarray) -> Draw:
        sequence = self._sequence(table.z, table.owner, groups)
        return lambda rng: sequential.permuted_residuals(sequence, self.copies, rng)

    def _matching(self, groups: np.ndarray) -> Draw:
        z, owner = self.features.encoded()
        z = standardised(normal_scores(z))
        sequence, values = self._sequence(z, owner, groups), self.features.values
        return lambda rng: sequential.matched_rows(sequence, values, owner, self.copies, rng)
