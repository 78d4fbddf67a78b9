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
from raystab.knockoffs.samplers import Fitted, GaussianBlocks, HiddenCauses, Restored, Sampler
from raystab.knockoffs.scales import SCALE_COLUMNS, Scaled, shared_scales
from raystab.knockoffs.stand_ins import Kept, as_fills, matter, stand_ins
from raystab.table.columns import Columns, standardised


@dataclass
class Completed:
    """The table as complete latent columns."""

    margins: LinearMargins | RankMargins
    z: np.ndarray
    owner: np.ndarray


def measurements(values: np.ndarray) -> Columns:
    """Rounding hides the order of summation, on which the ranks of ties would depend."""
    d = values.shape[1]
    return Columns(list(range(d)), values.round(6), ["continuous"] * d, [[]] * d)


@dataclass
class Modeller:
    features: Columns
    covariates: np.ndarray  # an orthonormal basis
    layout: Layout
    copies: int
    separation: Separation

    def fit(self, model: Model, groups: np.ndarray) -> Fitted:
        by_ranks = model == "copula" or (model == "sequential" and self._measurements_share_a_scale)
        fitted = self._rescaled(model, groups) if by_ranks else None
        fitted = fitted or self._fit(model, groups)
        gaps = np.isnan(self.features.values)
        if not matter(gaps):
            return fitted
        table = self._ranks
        left = residual(table.z, self.layout.basis(table.z, self.covariates))
        cells, means = stand_ins(gaps, left, table.owner, self.layout.blocks, groups)
        return replace(
            fitted,
            sampler=Kept(fitted.sampler, cells, self.features.values[cells]),
            fills=as_fills(self.features, table.z, table.z - left + means, table.owner),
        )

    def _rescaled(self, model: Model, groups: np.ndarray) -> Fitted | None:
        if self._scales is None:
            return None
        table, (scales, z) = self._ranks, self._scales
        left = residual(z, self.covariates)
        layout = replace(self.layout, blocks=self.layout.blocks[table.owner])
        even = replace(self, features=measurements(left / scales), layout=layout)
        fitted = even._fit("gaussian" if model == "copula" else model, groups[table.owner])
        sampler = Scaled(fitted.sampler, scales, z - left, self.covariates)
        return Fitted(Restored(sampler, table.margins), f"{fitted.detail}, with a scale per row")

    @cached_property
    def _measurements_share_a_scale(self) -> bool:
        """A first look, which spares a wide table its latent columns."""
        if self.features.kinds.count("continuous") <= len(self.features.kinds) / 2:
            return False
        some = normal_scores(self.features.values[:, :SCALE_COLUMNS])
        return shared_scales(some, self.covariates) is not None

    @cached_property
    def _scales(self) -> tuple[np.ndarray, np.ndarray] | None:
        return shared_scales(self._ranks.z, self.covariates)

    def _fit(self, model: Model, groups: np.ndarray) -> Fitted:
        if model == "sequential":
            return self._matching(groups)
        table = self._ranks if model == "copula" else self._linear
        if model == "scit":
            fitted = Fitted(self._scit(table, groups), "permuted residuals")
        elif model in ("gaussian", "copula"):
            fitted = self._gaussian(table, groups)
        else:
            fitted = self._hidden_causes(table, model)
        return replace(fitted, sampler=Restored(fitted.sampler, table.margins))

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

    def _gaussian(self, table: Completed, groups: np.ndarray) -> Fitted:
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
        mean = np.asfortranarray(table.z - left)
        for block, sampler in zip(blocks, samplers, strict=True):
            mean[:, block] += sampler.mean(left[:, block])
        wide = f", in {len(blocks)} blocks given {self.layout.factors} factors"
        words = f"{estimator}{wide * (len(blocks) > 1)}"
        return Fitted(GaussianBlocks(mean, basis, blocks, samplers), words)

    def _hidden_causes(self, table: Completed, model: Model) -> Fitted:
        left = residual(table.z, self.covariates)
        if left.shape[1] < 3:
            raise InputError(
                f"The {model} model needs 3 features or more. Set knockoffs.model=auto."
            )
        rank = max(1, best_rank(left))
        kind = FactorSampler if model == "factor" else AutoencoderSampler
        sampler = kind.fit(left, rank, self.copies)
        return Fitted(HiddenCauses(table.z - left, left, sampler), f"{rank} hidden causes")

    def _sequence(
        self, z: np.ndarray, owner: np.ndarray, groups: np.ndarray, neighbours: int, factors: int
    ) -> sequential.Sequence:
        blocks, basis = self.layout.blocks[owner], self.layout.basis(z, self.covariates)
        return sequential.Sequence.plan(z, groups[owner], blocks, basis, neighbours, factors)

    def _scit(self, table: Completed, groups: np.ndarray) -> Sampler:
        neighbours = int(np.clip(len(table.z) // 15, 3, 10))
        sequence = self._sequence(table.z, table.owner, groups, neighbours, factors=0)
        return sequential.PermutedResiduals(sequence, self.copies)

    def _matching(self, groups: np.ndarray) -> Fitted:
        z, owner = self.features.encoded()
        neighbours = int(np.clip(len(z) // 15, 3, 60))
        factors = min(neighbours // 2, 15) if len(owner) > 2 * neighbours else 0
        sequence = self._sequence(
            standardised(normal_scores(z)), owner, groups, neighbours, factors
        )
        sampler = sequential.MatchedRows.of(sequence, self.features.values, owner, self.copies)
        return Fitted(sampler, "rows matched on their fitted values")
