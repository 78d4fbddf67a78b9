"""Knockoffs for dependent rows: turn them, copy the levels and the contrasts apart, turn back."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from raystab.base.errors import InputError
from raystab.base.streams import stream
from raystab.config import Model, Separation
from raystab.knockoffs.margins import RankMargins
from raystab.knockoffs.models import Modeller, measurements
from raystab.knockoffs.parts import Part, complete_turned, levels_and_contrasts, scaled
from raystab.knockoffs.residuals import Residuals
from raystab.knockoffs.samplers import Fitted, Restored, Sampler
from raystab.knockoffs.stand_ins import as_fills, matter, stand_ins
from raystab.table.columns import Columns
from raystab.table.turning import Turning


@dataclass(frozen=True)
class Turned:
    """Copies of the latent columns. A part without a sampler is the same in all."""

    turning: Turning
    real: np.ndarray  # (D, n), turned
    envelope: np.ndarray
    samplers: list[tuple[Part, Sampler]]
    copies: int
    kept: tuple[np.ndarray, np.ndarray] | None  # stand-ins: (D, subjects) whole, and (D, n) cells

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        turning, change = self.turning, np.zeros((self.copies, *self.real.shape))
        for part, sampler in self.samplers:
            drawn = sampler.draw(rng).swapaxes(1, 2) * self.envelope[part.cells]
            change[:, *part.cells] = part.left(drawn - self.real[part.cells])
        if self.kept:
            whole, cells = self.kept
            news, envelope = _innovations(turning, change, self.envelope)
            change -= turning.turn(news * cells) * envelope
            change *= ~turning.spread(whole)
        return turning.back(self.real + change).swapaxes(1, 2)


def _innovations(
    turning: Turning, turned: np.ndarray, envelope: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What each row adds to its subject's level and to the rows near it, and the envelope used."""
    white, envelope = turned / envelope, envelope.copy()
    white[..., turning.levels] = 0
    envelope[:, turning.levels] = envelope[:, turning.contrasts].max(axis=1, keepdims=True)
    return turning.back(white), envelope


@dataclass(frozen=True)
class Spread:
    """A steady column is copied in one row of each subject. The subject's other rows repeat it."""

    sampler: Sampler
    sources: np.ndarray  # (n, p) the row of the sampler's table that each cell repeats
    gaps: np.ndarray

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        copies = np.take_along_axis(self.sampler.draw(rng), self.sources[None], axis=1)
        copies[:, self.gaps] = np.nan
        return copies


@dataclass
class DependentModeller:
    features: Columns
    covariates: Columns
    ties: np.ndarray  # (n, k) to the other blocks of a wide table
    turning: Turning
    copies: int
    separation: Separation
    wide: bool

    def fit(self, model: Model, groups: np.ndarray) -> Fitted:
        """Each part is copied by `model`."""
        turning, gaps = self.turning, np.isnan(self.features.values)
        if self._steady.all():
            each = self._one_row_each.fit(model, groups)
            who = turning.spread(np.arange(len(turning.sizes)))
            fills = None if each.fills is None else each.fills[:, who]
            return Fitted(
                Spread(each.sampler, who[:, None], gaps),
                f"a row per subject: {each.detail}",
                fills,
            )
        owner, turned, _, envelope = self._latent
        samplers, said = [], []
        for name, part, modeller in self._modellers:
            own = np.unique(groups[owner[part.columns]], return_inverse=True)[1]
            fitted = modeller.fit(model, own)
            samplers.append((part, fitted.sampler))
            said.append(f"{name}: {fitted.detail}")
        kept, fills = self._stand_ins(groups) if matter(gaps) else (None, None)
        latent = Turned(turning, turned, envelope, samplers, self.copies, kept)
        sources = np.where(self._steady[:, None], turning.spread(self._leads), np.arange(len(gaps)))
        sampler = Spread(Restored(latent, self._margins), sources.T, gaps)
        return Fitted(sampler, "; ".join(said), fills=fills)

    @cached_property
    def _leads(self) -> np.ndarray:
        """(p, subjects): the first row in which a subject has a value, or else its last."""
        values, turning = self.features.values.T, self.turning
        last = turning.spread(turning.levels + turning.sizes - 1)
        rows = np.where(np.isnan(values), last, np.arange(len(last)))
        return np.minimum.reduceat(rows, turning.levels, axis=1)

    @cached_property
    def _lead_values(self) -> np.ndarray:
        return np.take_along_axis(self.features.values.T, self._leads, axis=1)

    @cached_property
    def _steady(self) -> np.ndarray:
        values = self.features.values.T
        return ((values == self.turning.spread(self._lead_values)) | np.isnan(values)).all(axis=1)

    @cached_property
    def _one_row_each(self) -> Modeller:
        levels = levels_and_contrasts(self.turning, self.covariates, self.ties, self._steady)[0]
        if not levels.modelled:
            raise InputError(
                f"Every column is constant within subjects, and {len(levels.rows)} subjects "
                "are too few. "
                "If the rows are truly independent, use --subject none."
            )
        basis = linalg.orth(levels.basis / np.sqrt(self.turning.sizes)[:, None])
        table = replace(self.features, values=self._lead_values.T)
        return Modeller(table, basis, self.copies, self.separation, self.wide)

    @cached_property
    def _margins(self) -> RankMargins:
        return RankMargins(replace(self.features, values=self._thinned))

    @cached_property
    def _thinned(self) -> np.ndarray:
        values = self.features.values.T
        follows = self.turning.spread(self._leads) != np.arange(values.shape[1])
        return np.where(self._steady[:, None] & follows, np.nan, values).T

    @cached_property
    def _latent(self) -> tuple[np.ndarray, np.ndarray, list[Part], np.ndarray]:
        """Each latent column's feature, the turned table, its parts and its envelope."""
        latents, turning = self._margins.latents(self._thinned), self.turning
        steady = self._steady[latents.owner]
        parts = levels_and_contrasts(turning, self.covariates, self.ties, steady)
        leads = {j: self._leads[latents.owner[j]] for j in np.flatnonzero(steady).tolist()}
        z = complete_turned(latents, turning, parts, leads, self.wide, stream(0, "latents"))
        turned = turning.turn(z)
        return latents.owner, turned, parts, scaled(turning, parts, turned)[1]

    @cached_property
    def _modellers(self) -> list[tuple[str, Part, Modeller]]:
        (_, turned, parts, envelope), found = self._latent, []
        for name, part in zip(("levels", "contrasts"), parts, strict=True):
            if not part.modelled:
                continue
            table = measurements((part.left(turned[part.cells]) / envelope[part.cells]).T)
            n = len(table.values)
            basis = linalg.orth(np.column_stack([np.ones(n), part.basis]), 1e-5)
            found.append(
                (name, part, Modeller(table, basis, self.copies, self.separation, self.wide))
            )
        return found

    def _stand_ins(
        self, groups: np.ndarray
    ) -> tuple[tuple[np.ndarray, np.ndarray], sparse.csr_array]:
        """A level stands in for a subject's missing column, and a row's innovation for its gap."""
        (owner, turned, parts, envelope), turning = self._latent, self.turning
        gaps, z = np.isnan(self.features.values).T, turning.back(turned)
        absent, levels = turning.means(1.0 * gaps) == 1, turning.means(z)
        whole, means = np.zeros_like(absent), np.zeros_like(levels)
        if parts[0].modelled and matter(absent.T):
            centred = levels.T - levels.mean(axis=1)
            whole, means = (a.T for a in stand_ins(absent.T, Residuals(centred), owner, groups))
        news, envelope = _innovations(
            turning, scaled(turning, parts, turned)[0] * envelope, envelope
        )
        cells, more = stand_ins(gaps.T & ~self._steady, Residuals(news.T), owner, groups)
        means = turning.spread(means * absent[owner]).T + more / np.sqrt(
            np.mean(envelope**-2, axis=1)
        )
        return (whole[owner], cells.T[owner]), as_fills(self.features, z.T, means, owner)
