"""The models of X, each fitted to a table and ready to draw copies of it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from raystab.base.errors import InputError
from raystab.base.streams import stream
from raystab.config import Model, Separation
from raystab.hypotheses.groups import members
from raystab.knockoffs import sequential
from raystab.knockoffs.blocks import Layout
from raystab.knockoffs.completion import complete
from raystab.knockoffs.conditioning import residual
from raystab.knockoffs.covariance import best_estimator, best_rank
from raystab.knockoffs.factor import AutoencoderSampler, FactorSampler
from raystab.knockoffs.gaussian import GaussianSampler
from raystab.knockoffs.margins import LinearMargins, RankMargins, normal_scores
from raystab.knockoffs.samplers import GaussianBlocks, HiddenCauses, Restored, Sampler
from raystab.knockoffs.scales import row_scales
from raystab.knockoffs.stand_ins import LEAD, Kept, reach, stand_ins
from raystab.table.columns import Columns, standardised

_SCALED = ", with a scale for each row"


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

    def fit(self, model: Model, groups: np.ndarray) -> tuple[Sampler, str]:
        """A sampler, and a few words on what was fitted."""
        sampler, words = self._fit(model, groups)
        gaps = np.isnan(self.features.values)
        if reach(gaps).max() <= LEAD:
            return sampler, words
        table = self._ranks
        left = residual(table.z, self.layout.basis(table.z, self.covariates))
        cells = stand_ins(gaps, left, table.owner, self.layout.blocks, groups)
        return Kept(sampler, cells, self.features.values[cells]), words

    def _fit(self, model: Model, groups: np.ndarray) -> tuple[Sampler, str]:
        latent: Sampler
        if model == "sequential":
            return self._matching(groups)
        table = self._ranks if model == "copula" else self._linear
        if model == "scit":
            latent, words = self._scit(table, groups), "permuted residuals"
        elif model in ("gaussian", "copula"):
            latent, words = self._gaussian(table, groups)
        else:
            latent, words = self._hidden_causes(table, model)
        return Restored(latent, table.margins), words

    @cached_property
    def _linear(self) -> Completed:
        return self._completed(LinearMargins(self.features))

    @cached_property
    def _ranks(self) -> Completed:
        return self._completed(RankMargins(self.features))

    def _completed(self, margins: LinearMargins | RankMargins) -> Completed:
        latents = margins.latents()
        z = complete(latents, self.layout, self.covariates, stream(0, "latents"))
        return Completed(margins, z, latents.owner)

    def _gaussian(self, table: Completed, groups: np.ndarray) -> tuple[Sampler, str]:
        basis = self.layout.basis(table.z, self.covariates)
        left = residual(table.z, basis)
        n = len(left)
        scales = row_scales(left) if isinstance(table.margins, RankMargins) else None
        even = left if scales is None else left / scales[:, None]
        blocks = sorted(members(self.layout.blocks[table.owner]), key=len, reverse=True)
        estimator = best_estimator(even[:, blocks[0]])
        if len(blocks) > 1:
            # Blocks and factors were fitted to all rows, so held-out rows flatter the sample.
            share = min(estimator.sample_share, n / (n + len(blocks[0])))
            estimator = replace(estimator, sample_share=share)
        samplers = [
            GaussianSampler.solve(
                estimator(even[:, block]) * n / (n - basis.shape[1]),
                groups[table.owner[block]],
                self.copies,
                self.separation,
            )
            for block in blocks
        ]
        mean = np.asfortranarray(table.z - left)
        for block, sampler in zip(blocks, samplers, strict=True):
            mean[:, block] += sampler.mean(left[:, block])
        wide = f", in {len(blocks)} blocks given {self.layout.factors} factors"
        words = f"{estimator}{wide * (len(blocks) > 1)}{_SCALED * (scales is not None)}"
        return GaussianBlocks(mean, basis, blocks, samplers, scales), words

    def _hidden_causes(self, table: Completed, model: Model) -> tuple[Sampler, str]:
        left = residual(table.z, self.covariates)
        if left.shape[1] < 3:
            raise InputError(
                f"The {model} model needs 3 features or more. Set knockoffs.model=auto."
            )
        rank = max(1, best_rank(left))
        kind = FactorSampler if model == "factor" else AutoencoderSampler
        sampler = kind.fit(left, rank, self.copies)
        return HiddenCauses(table.z - left, left, sampler), f"{rank} hidden causes"

    def _sequence(
        self, z: np.ndarray, owner: np.ndarray, groups: np.ndarray, neighbours: int, factors: int
    ) -> sequential.Sequence:
        blocks, basis = self.layout.blocks[owner], self.layout.basis(z, self.covariates)
        return sequential.Sequence.plan(z, groups[owner], blocks, basis, neighbours, factors)

    def _scit(self, table: Completed, groups: np.ndarray) -> Sampler:
        neighbours = int(np.clip(len(table.z) // 15, 3, 10))
        sequence = self._sequence(table.z, table.owner, groups, neighbours, factors=0)
        return sequential.PermutedResiduals(sequence, self.copies)

    def _matching(self, groups: np.ndarray) -> tuple[Sampler, str]:
        z, owner = self.features.encoded()
        neighbours = int(np.clip(len(z) // 15, 3, 60))
        factors = min(neighbours // 2, 15) if len(owner) > 2 * neighbours else 0
        z = standardised(normal_scores(z))
        sequence = self._sequence(z, owner, groups, neighbours, factors)
        measured = np.array(self.features.kinds)[owner] == "continuous"
        scales = None
        if measured.mean() > 0.5:
            scales = row_scales(residual(z[:, measured], sequence.covariates))
        sampler = sequential.MatchedRows.of(
            sequence, self.features.values, owner, self.copies, scales
        )
        return sampler, f"rows matched on their fitted values{_SCALED * (scales is not None)}"
