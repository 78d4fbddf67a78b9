"""Knockoffs for dependent rows: turn them, copy the levels and the contrasts apart, turn back."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from raystab.base.streams import stream
from raystab.config import Model, Separation
from raystab.knockoffs.blocks import Layout
from raystab.knockoffs.margins import RankMargins
from raystab.knockoffs.models import Modeller
from raystab.knockoffs.parts import Part, complete_turned, levels_and_contrasts, scaled
from raystab.knockoffs.samplers import Restored, Sampler
from raystab.knockoffs.stand_ins import LEAD, reach, stand_ins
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
        change = turning.back(change)
        if self.kept:
            level = turning.spread(turning.means(change))
            change = np.where(self.kept[1], level, change) * ~turning.spread(self.kept[0])
        return (turning.back(self.real) + change).swapaxes(1, 2)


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
    turning: Turning
    layout: Layout
    copies: int
    separation: Separation

    def fit(self, model: Model, groups: np.ndarray) -> tuple[Sampler, str]:
        """A sampler whose parts are copied by `model`, and a few words on what was fitted."""
        turning, gaps = self.turning, np.isnan(self.features.values)
        if self._steady.all():
            sampler, words = self._one_row_each.fit(model, groups)
            sources = turning.spread(np.arange(len(turning.sizes)))[:, None]
            return Spread(sampler, sources, gaps), f"one row per subject: {words}"
        owner, turned, _, envelope = self._latent
        samplers, said = [], []
        for name, part, modeller in self._modellers:
            own = np.unique(groups[owner[part.columns]], return_inverse=True)[1]
            sampler, words = modeller.fit(model, own)
            samplers.append((part, sampler))
            said.append(f"{name}: {words}")
        latent = Turned(turning, turned, envelope, samplers, self.copies, self._kept(groups))
        sources = np.where(self._steady[:, None], turning.spread(self._leads), np.arange(len(gaps)))
        return Spread(Restored(latent, self._margins), sources.T, gaps), "; ".join(said)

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
        levels = levels_and_contrasts(self.turning, self.covariates, self._steady)[0]
        basis = linalg.orth(levels.basis / np.sqrt(self.turning.sizes)[:, None])
        table = replace(self.features, values=self._lead_values.T)
        return Modeller(table, basis, self.layout, self.copies, self.separation)

    @cached_property
    def _margins(self) -> RankMargins:
        values = self.features.values.T
        follows = self.turning.spread(self._leads) != np.arange(values.shape[1])
        thinned = np.where(self._steady[:, None] & follows, np.nan, values)
        return RankMargins(replace(self.features, values=thinned.T))

    @cached_property
    def _latent(self) -> tuple[np.ndarray, np.ndarray, list[Part], np.ndarray]:
        """Each latent column's feature, the turned table, its parts and its envelope."""
        latents, turning = self._margins.latents(), self.turning
        steady = self._steady[latents.owner]
        parts = levels_and_contrasts(turning, self.covariates, steady)
        leads = {j: self._leads[latents.owner[j]] for j in np.flatnonzero(steady).tolist()}
        z = complete_turned(
            latents, self.layout.blocks, turning, parts, leads, stream(0, "latents")
        )
        turned = turning.turn(z)
        return latents.owner, turned, parts, scaled(turning, parts, turned)[1]

    @cached_property
    def _modellers(self) -> list[tuple[str, Part, Modeller]]:
        (owner, turned, parts, envelope), found = self._latent, []
        for name, part in zip(("levels", "contrasts"), parts, strict=True):
            if not part.modelled:
                continue
            # Rounding hides the order of summation, on which the ranks of ties would depend.
            values = (part.left(turned[part.cells]) / envelope[part.cells]).round(6).T
            n, d = values.shape
            table = Columns(list(range(d)), values, ["continuous"] * d, [[]] * d)
            basis = linalg.orth(np.column_stack([np.ones(n), part.basis]), 1e-5)
            blocks = np.unique(self.layout.blocks[owner[part.columns]], return_inverse=True)[1]
            layout = Layout(blocks, min(self.layout.factors, n // 5, d // 5))
            found.append((name, part, Modeller(table, basis, layout, self.copies, self.separation)))
        return found

    def _kept(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """A subject that mostly lacks a linked column keeps all its cells."""
        gaps, turning = np.isnan(self.features.values), self.turning
        if reach(gaps).max() <= LEAD:
            return None
        owner, turned, parts, _ = self._latent
        left = scaled(turning, parts, turned)[0].T

        def beside(missing: np.ndarray) -> np.ndarray:
            return stand_ins(missing, left, owner, self.layout.blocks, groups).T[owner]

        whole = beside(turning.spread(turning.means(gaps.T.astype(float)) > 0.75).T)
        # A cell kept in a series would be a jump that the real column does not have.
        cells = beside(gaps) & (not turning.timed)
        return whole[:, turning.levels], cells
