"""The models of X, each fitted to a table and ready to draw copies of it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from raystab.base.errors import InputError
from raystab.base.streams import stream
from raystab.config import Model, Separation
from raystab.knockoffs import sequential
from raystab.knockoffs.completion import FEW_GAPS, called, complete, filled
from raystab.knockoffs.conditioning import residual
from raystab.knockoffs.covariance import best_estimator, best_rank
from raystab.knockoffs.factor import AutoencoderSampler, FactorSampler
from raystab.knockoffs.gaussian import GaussianSampler
from raystab.knockoffs.margins import LinearMargins, RankMargins, normal_scores
from raystab.knockoffs.samplers import Fitted, GaussianCopies, HiddenCauses, Restored, Sampler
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
    copies: int
    separation: Separation
    wide: bool  # whether this is one of many blocks, whose samplers must be small and quick

    def fit(self, model: Model, groups: np.ndarray) -> Fitted:
        by_ranks = model == "copula" or (model == "sequential" and self._measurements_share_a_scale)
        fitted = self._rescaled(model, groups) if by_ranks else None
        fitted = fitted or self._fit(model, groups)
        gaps = np.isnan(self.features.values)
        if not matter(gaps):
            return fitted
        quick = self.wide and model == "sequential" and gaps.mean() <= FEW_GAPS
        table = self._filled if quick else self._ranks
        left = residual(table.z, self.covariates)
        cells, means = stand_ins(gaps, left, table.owner, groups)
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
        even = replace(self, features=measurements(left / scales))
        fitted = even._fit("gaussian" if model == "copula" else model, groups[table.owner])
        sampler = Scaled(fitted.sampler, scales, self._stored(z - left), self.covariates)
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

    @cached_property
    def _filled(self) -> Completed:
        """Matching needs no latent values, and drawing them would be most of its work."""
        margins, values = RankMargins(self.features), self.features.values
        latents = margins.latents(values)
        z = filled(latents.start, np.isnan(values)[:, latents.owner], self.covariates)
        return Completed(margins, z, latents.owner)

    def _completed(self, margins: LinearMargins | RankMargins) -> Completed:
        latents = margins.latents(self.features.values)
        z = complete(latents, self.covariates, self.wide, stream(0, "latents"))
        return Completed(margins, z, latents.owner)

    def _stored(self, values: np.ndarray, kind: type = np.float32) -> np.ndarray:
        return values.astype(kind) if self.wide else values

    def _gaussian(self, table: Completed, groups: np.ndarray) -> Fitted:
        basis = self.covariates
        left = np.asfortranarray(residual(table.z, basis))
        (n, d), estimator = left.shape, best_estimator(left)
        if self.wide:
            # Blocks and factors were fitted to all rows, so held-out rows flatter the sample.
            estimator = replace(estimator, sample_share=min(estimator.sample_share, n / (n + d)))
        covariance = estimator(left) * n / (n - basis.shape[1])
        sampler = GaussianSampler.solve(
            covariance, groups[table.owner], self.copies, self.separation
        )
        mean = self._stored(np.asfortranarray(table.z - left + sampler.mean(left)))
        noise = replace(sampler, pull=np.empty((0, 0)), triangle=self._stored(sampler.triangle))
        return Fitted(GaussianCopies(mean, basis, noise), str(estimator))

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
        planned = sequential.Sequence.plan(z, groups[owner], self.covariates, neighbours, factors)
        return replace(planned, z=self._stored(planned.z, np.float16))

    def _scit(self, table: Completed, groups: np.ndarray) -> Sampler:
        neighbours = int(np.clip(len(table.z) // 15, 3, 10))
        sequence = self._sequence(table.z, table.owner, groups, neighbours, factors=0)
        return sequential.PermutedResiduals(sequence, self.copies)

    @cached_property
    def called(self) -> Columns:
        return called(self.features, self.covariates)

    def _matching(self, groups: np.ndarray) -> Fitted:
        z, owner = self.called.encoded()
        neighbours = int(np.clip(len(z) // 15, 3, 30 if self.wide else 60))
        factors = min(neighbours // 2, 15) if len(owner) > 2 * neighbours else 0
        sequence = self._sequence(
            standardised(normal_scores(z)), owner, groups, neighbours, factors
        )
        sampler: Sampler = sequential.MatchedRows.of(
            sequence, self.called.values, owner, self.copies
        )
        if self.called is not self.features:
            gaps = np.isnan(self.features.values)
            sampler = Kept(sampler, gaps, self.features.values[gaps])
        return Fitted(sampler, "rows matched on their fitted values")
