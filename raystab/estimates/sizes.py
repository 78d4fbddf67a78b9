"""How large each effect is, given the covariates and the other discoveries."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.special import chdtri

from raystab.estimates.fitting import Fit, stepwise
from raystab.estimates.panel import Panel
from raystab.estimates.records import Curve, Effect, significant
from raystab.estimates.terms import Model, Part, Term
from raystab.inference.intervals import selective

CURVED, MOST_CURVES = 0.003, 30  # the p-value below which a column gets a curve
_LINE_Z, _LENIENCE = 2.0, 30  # a discovery whose line is weaker must act in some other way
_POINTS = 41


def curves_needed(panel: Panel, parts: list[Part]) -> list[Part]:
    """Each is tested by its smoothest bend alone, and failing that, whole."""
    blocks, contrasts = panel.blocks, panel.contrasts()
    alone = panel.leaders.keys() - {n for part in parts if part.kind == "pair" for n in part.of}
    needed: list[Part] = []
    for (rows, regression), width in product(contrasts, (1, None)):
        if not (
            candidates := [part for part in blocks.curves(panel.adjusted) if part not in needed]
        ):
            break
        x, places = blocks.design(parts + needed)[rows], blocks.places(parts)
        # A line's misfit in a long tail would pass for noise in the sandwich.
        fit = replace(regression, doubt=1.5 if panel.rows.independent else np.inf).fit(x)
        weak = fit.sizes[[places[Part("line", part.of)][0] for part in candidates]] < _LINE_Z
        lenient = weak & [len(contrasts) == 1 and part.of[0] in alone for part in candidates]
        prices = len(contrasts) / CURVED / np.where(lenient, _LENIENCE, 1)
        p = stepwise(fit, x, [blocks(c)[rows, :width] for c in candidates], prices, MOST_CURVES).p
        needed += [part for part, cost in zip(candidates, p * prices, strict=True) if cost <= 1]
    return needed


@dataclass(frozen=True)
class Refit:
    """The usual regression on the parts. With several classes, one for each against the rest."""

    panel: Panel
    parts: list[Part]

    @cached_property
    def fits(self) -> list[Fit]:
        x = self.panel.blocks.design(self.parts)
        return [regression.fit(x) for regression in self.panel.regressions]

    @cached_property
    def places(self) -> dict[Part, np.ndarray]:
        return self.panel.blocks.places(self.parts)

    @property
    def separated(self) -> bool:
        """Whether the columns tell the classes apart so well that the odds ratios are unbounded."""
        classes = self.panel.outcome.kind in ("binary", "multiclass")
        return classes and any(np.abs(fit.local.residual).max() < 0.5 for fit in self.fits)

    def model(self) -> Model:
        """Without the parts that another table cannot have."""
        parts = [part for part in self.parts if part.of[0] not in self.panel.local]
        at = np.concatenate([[0], *(self.places[part] for part in parts)]).astype(int)
        return Model.of(self.panel.blocks, parts, np.array([fit.beta[at] for fit in self.fits]))

    def effects(self, cut: float) -> list[Effect]:
        """A discovery's rows, one for each level and class, with its clearest first."""
        rows = [row for name in self.panel.leaders for row in self._slopes(name)]
        refit, errors = np.array([[row["refit"], row["error"]] for row in rows]).reshape(-1, 2).T
        for row, ends in zip(rows, (selective(refit / errors, cut) * errors).T, strict=True):
            row["low"], row["effect"], row["high"] = significant(ends)
        return rows

    def _slopes(self, name: str) -> list[Effect]:
        term, at = self.panel.blocks.terms[name], self.places.get(Part("line", (name,)))
        if at is None:
            return []
        rows = []
        for output, fit in enumerate(self.fits):
            contrasts = np.eye(len(fit.beta))[at] * per_unit(term)
            found = zip(units(term), contrasts @ fit.beta, fit.errors(contrasts), strict=True)
            for unit, slope, error in found:
                step = 1.0 if term.levels else term.spread * (1 if term.knots else 2)
                slope, error, step = significant([slope, error, step])
                rows.append(
                    Effect(
                        feature=self.panel.leaders[name],
                        output=output,
                        unit=unit,
                        step=step,
                        by_spread=bool(term.knots and not term.levels),
                        refit=slope,
                        error=error,
                        effect=slope,
                        low=slope,
                        high=slope,
                    )
                )
        return sorted(rows, key=lambda row: -abs(row["refit"]) / row["error"])

    def curves(self, effects: list[Effect]) -> Iterator[Curve]:
        """Against the feature's median, with Scheffe's band, which holds at all points at once."""
        for name, feature in self.panel.leaders.items():
            if Part("curve", (name,)) not in self.places:
                continue
            term, values = self.panel.blocks.terms[name], self.panel.blocks.values[name]
            output = next(row["output"] for row in effects if row["feature"] == feature)
            fit, seen = self.fits[output], np.unique(values[np.isfinite(values)])
            x = term.centre + term.spread * np.linspace(term.knots[0], term.knots[-1], _POINTS)
            x = seen if len(seen) <= 12 else x
            x = np.append(x, x[np.abs(x - np.nanmedian(values)).argmin()])
            at = np.append(*(self.places[Part(kind, (name,))] for kind in ("line", "curve")))
            contrasts = np.zeros((len(x), len(fit.beta)))
            contrasts[:, at] = np.hstack([term.line(x), term.curve(x)])
            contrasts = contrasts[:-1] - contrasts[-1]
            y, half = contrasts @ fit.beta, np.sqrt(chdtri(len(at), 0.05)) * fit.errors(contrasts)
            yield Curve(
                feature=feature,
                output=output,
                levels=term.levels,
                x=significant(x[:-1], 9),
                y=significant(y),
                low=significant(y - half),
                high=significant(y + half),
            )

    def meaning(self, pair: Part) -> str:
        """How the effect of a pair's one member changes with the other."""
        terms = self.panel.blocks.terms
        first, second = sorted(pair.of, key=lambda name: len(terms[name].shares) > 0)
        if len(self.fits) > 1 or terms[first].shares:
            return f"the effect of {first} depends on {second}"
        changes, levels = self.fits[0].beta[self.places[pair]], terms[second].levels
        if not terms[second].shares and len(levels) != 2:
            return f"the slope of {first} {'rises' if changes[0] > 0 else 'falls'} with {second}"
        changes = np.append(0, changes)
        high, low = levels[changes.argmax()], levels[changes.argmin()]
        return f"the slope of {first} is higher where {second} is {high} than where it is {low}"


def per_unit(term: Term) -> float:
    """What turns the weight of a line into an effect in the column's own units."""
    return 2.0 if term.shares else 1 / term.spread


def units(term: Term) -> list[str]:
    """Of each column of its line."""
    if term.shares or len(term.levels) == 2:
        return [f"{level} against {term.levels[0]}" for level in term.levels[1:]]
    return ["per level" if term.levels else "per unit"]
