"""The models of X, each fitted to a table and ready to draw copies of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from raystab.base.errors import InputError
from raystab.base.runs import LONG_ROWS, runs, stored_as
from raystab.base.streams import stream
from raystab.config import Model, Separation
from raystab.knockoffs import sequential
from raystab.knockoffs.completion import FEW_GAPS, called, complete, filled
from raystab.knockoffs.conditioning import residual
from raystab.knockoffs.covariance import best_rank
from raystab.knockoffs.factor import AutoencoderSampler, FactorSampler
from raystab.knockoffs.gaussian import GaussianSampler
from raystab.knockoffs.margins import LinearMargins, RankMargins, normal_scores
from raystab.knockoffs.residuals import Residuals, pilot_rows
from raystab.knockoffs.samplers import Fitted, GaussianCopies, HiddenCauses, Restored, Sampler
from raystab.knockoffs.scales import SCALE_COLUMNS, Scaled, shared_scales
from raystab.knockoffs.stand_ins import Kept, as_fills, matter, stand_ins
from raystab.table.columns import Columns, standardised

_COMPLETED_CELLS = 2**21  # at a time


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
        cells, means = stand_ins(gaps, Residuals(table.z, self.covariates), table.owner, groups)
        return replace(
            fitted,
            sampler=Kept.of(fitted.sampler, cells, self.features),
            fills=as_fills(self.features, table.z, means, table.owner),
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
        return self._pilot_shares_a_scale(self.features.values, normal_scores)

    @cached_property
    def _scales(self) -> tuple[np.ndarray, np.ndarray] | None:
        z = self._ranks.z
        if len(z) > LONG_ROWS and not self._pilot_shares_a_scale(z, np.asarray):
            return None
        return shared_scales(z, self.covariates)

    def _pilot_shares_a_scale(self, values: np.ndarray, scores: Callable) -> bool:
        rows = pilot_rows(len(values), SCALE_COLUMNS)
        some, basis = scores(values[rows, :SCALE_COLUMNS]), linalg.orth(self.covariates[rows])
        return shared_scales(some, basis) is not None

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

    @property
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
        z = filled(latents.start.astype(float), np.isnan(values)[:, latents.owner], self.covariates)
        return Completed(margins, z, latents.owner)

    def _completed(self, margins: LinearMargins | RankMargins) -> Completed:
        """Each stretch of a long table is completed apart, since a few thousand rows suffice."""
        latents, rng = margins.latents(self.features.values), stream(0, "latents")
        (n, d), z = latents.start.shape, latents.start
        most = max(_COMPLETED_CELLS, d * max(LONG_ROWS, 20 * d))
        stretches = runs(n, d, most) if latents.bounds else []
        for rows in stretches:
            basis, hasty = linalg.orth(self.covariates[rows]), self.wide or len(stretches) > 1
            z[rows] = complete(latents.on(rows), basis, hasty, rng)
        return Completed(margins, z, latents.owner)

    def _stored(self, values: np.ndarray, kind: type = np.float32) -> np.ndarray:
        return values.astype(kind) if self.wide and values.dtype == float else values

    def _gaussian(self, table: Completed, groups: np.ndarray) -> Fitted:
        (n, d), basis, left = table.z.shape, self.covariates, Residuals(table.z, self.covariates)
        # Blocks and factors were fitted to all rows, so held-out rows flatter the sample.
        estimator, covariance = left.covariance(n / (n + d) if self.wide else 1)
        sampler = GaussianSampler.solve(
            covariance * n / (n - basis.shape[1]), groups[table.owner], self.copies, self.separation
        )
        mean = np.empty_like(table.z)
        for rows in left.runs:
            mean[rows] = left.fitted(rows) + sampler.mean(left[rows])
        noise = replace(sampler, pull=np.empty((0, 0)), triangle=self._stored(sampler.triangle))
        return Fitted(GaussianCopies(self._stored(mean), basis, noise), str(estimator))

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
        owner, n = self.called.owner, len(self.covariates)
        each = (standardised(normal_scores(part.encoded()[0])) for part in self.called.parts())
        z = np.concatenate([scores.T.astype(stored_as(n), copy=False) for scores in each]).T
        neighbours = int(np.clip(n // 15, 3, 30 if self.wide else 60))
        factors = min(neighbours // 2, 15) if len(owner) > 2 * neighbours else 0
        sequence = self._sequence(z, owner, groups, neighbours, factors)
        sampler: Sampler = sequential.MatchedRows.of(
            sequence, self.called.values, owner, self.copies
        )
        if self.called is not self.features:
            sampler = Kept.of(sampler, np.isnan(self.features.values), self.features)
        return Fitted(sampler, "rows matched on their fitted values")
