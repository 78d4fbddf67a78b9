"""How a column enters a regression. A stored model holds these summaries, and no row."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from raystab.table.columns import Columns

UNKNOWN = -np.inf  # the code of a label that a term lacks
FEWEST = 5  # rows for a label or for gaps to get a weight, which would otherwise tell of those rows


class Term(BaseModel):
    """Its values are numbers, or codes into `levels`; NaN is a gap."""

    levels: list[str] = []
    shares: list[float] = []  # of a category's levels; the first is the reference
    centre: float = 0.0
    spread: float = 1.0  # the standard deviation, or half the step between two values
    limits: tuple[float, float] = (0.0, 0.0)  # of the values, rounded outward
    gaps: float = 0.0  # their share
    knots: list[float] = []  # standard scores; beyond the first and the last a curve is straight
    mix: list[
        list[float]
    ] = []  # makes the splines orthogonal, with the smoothest first and largest

    @classmethod
    def of(cls, values: np.ndarray, levels: list[object], categorical: bool, knots: int) -> "Term":
        """With `knots` below 0 it has no curve."""
        seen, labels = values[~np.isnan(values)], list(map(str, levels))
        term = cls(gaps=(1 - len(seen) / len(values)) * (len(values) - len(seen) >= FEWEST))
        if categorical:
            counts = np.bincount(seen.astype(int), minlength=len(levels))
            common = np.flatnonzero(counts >= FEWEST)
            term.levels = [labels[i] for i in common]
            term.shares = (counts[common] / max(1, counts[common].sum())).tolist()
            return term
        term.levels = labels
        if not len(seen) or not (span := np.ptp(seen)):
            term.centre = float(seen[:1].sum())
            return term
        two, step = np.isin(seen, (seen.min(), seen.max())).all(), 10 ** np.floor(np.log10(span))
        term.centre, term.spread = float(seen.mean()), float(span / 2 if two else seen.std())
        term.limits = (np.floor(seen.min() / step) * step, np.ceil(seen.max() / step) * step)
        if knots >= 0 and not two:
            term._bend((seen - term.centre) / term.spread, knots)
        return term

    def _bend(self, z: np.ndarray, knots: int) -> None:
        edge = max(0.005, 2 / len(z))
        self.knots = np.unique(
            np.quantile(z, np.linspace(edge, 1 - edge, knots + 2)).round(2)
        ).tolist()
        line, splines = np.hsplit(self._splines(z), [2])
        slopes = np.linalg.lstsq(line, splines, rcond=None)[0]
        _, sizes, axes = np.linalg.svd((splines - line @ slopes) / len(z) ** 0.5, False)
        turn = axes[sizes > 2e-3].T / sizes[sizes > 2e-3]
        if turn.size:
            mix = np.vstack([-slopes @ turn, turn])
            changes = np.diff(
                self._splines(np.quantile(z, np.linspace(0.02, 0.98, 49))) @ mix, axis=0
            )
            smoothest = np.linalg.eigh(changes.T @ changes)[1]
            self.mix = (mix @ smoothest / np.arange(1, len(smoothest) + 1)).tolist()

    def _splines(self, z: np.ndarray) -> np.ndarray:
        """1, z, and (z - knot)^2 beyond each knot."""
        inside, knots = z.clip(self.knots[0], self.knots[-1])[:, None], np.array(self.knots[:-1])
        squares = (inside - knots).clip(0) * (2 * z[:, None] - inside - knots)
        return np.column_stack([np.ones(len(z)), z, squares])

    def recoded(self, values: np.ndarray, levels: list[object]) -> np.ndarray:
        """From codes into other `levels`."""
        if not levels:
            return values
        place = {label: i for i, label in enumerate(self.levels)}
        codes = np.array([*(place.get(str(level), UNKNOWN) for level in levels), np.nan])
        return codes[np.nan_to_num(values, nan=-1).astype(int)]

    def _known(self, values: np.ndarray) -> np.ndarray:
        """A gap and an unknown label count as the mean."""
        return np.isfinite(values)[:, None]

    def line(self, values: np.ndarray) -> np.ndarray:
        if self.shares:
            columns = 2 * ((values[:, None] == np.arange(len(self.shares))) - np.array(self.shares))
            return np.where(self._known(values), columns[:, 1:], 0)
        return np.where(self._known(values), (values[:, None] - self.centre) / self.spread, 0)

    def curve(self, values: np.ndarray) -> np.ndarray:
        return self._splines(self.line(values)[:, 0]) @ np.array(self.mix) * self._known(values)

    def gap(self, values: np.ndarray) -> np.ndarray:
        return 2 * (np.isnan(values)[:, None] - self.gaps)


class Part(NamedTuple):
    """A block of a regression's columns."""

    kind: Literal["line", "gap", "curve", "pair"]
    of: tuple[str, ...]


@dataclass(frozen=True)
class Blocks:
    """The columns of any part, on some rows."""

    count: int
    terms: Mapping[str, Term]
    values: Mapping[str, np.ndarray]
    _made: dict[Part, np.ndarray] = field(default_factory=dict)

    def __call__(self, part: Part) -> np.ndarray:
        if part.kind == "pair":
            a, b = (self(Part("line", (name,))).clip(-4, 4) for name in part.of)
            return (a[:, :, None] * b[:, None]).reshape(self.count, -1)
        if part not in self._made:
            (name,) = part.of
            self._made[part] = getattr(self.terms[name], part.kind)(self.values[name])
        return self._made[part]

    def lines(self, names: Iterable[str]) -> list[Part]:
        """With a part for the gaps, so that a slope is that of the rows which have the column."""
        names = [name for name in names if self(Part("line", (name,))).shape[1]]
        gaps = [Part("gap", (name,)) for name in names if self.terms[name].gaps]
        return [Part("line", (name,)) for name in names] + gaps

    def curves(self, names: Iterable[str]) -> list[Part]:
        return [Part("curve", (name,)) for name in names if self.terms[name].mix]

    def design(self, parts: Iterable[Part]) -> np.ndarray:
        return np.hstack([np.ones((self.count, 1)), *map(self, parts)])

    def places(self, parts: list[Part]) -> dict[Part, np.ndarray]:
        """Of each part's columns in the design."""
        ends = np.cumsum([1, *(self(part).shape[1] for part in parts)])
        return {part: np.arange(*ends[i : i + 2]) for i, part in enumerate(parts)}


class Model(BaseModel):
    terms: dict[str, Term]
    parts: list[Part]
    weights: list[list[float]]  # (outputs, 1 + columns), the intercept first

    @classmethod
    def of(cls, blocks: Blocks, parts: list[Part], weights: np.ndarray) -> "Model":
        terms = {name: blocks.terms[name] for part in parts for name in part.of}
        return cls(terms=terms, parts=parts, weights=weights.tolist())

    def blocks(self, columns: Columns) -> Blocks:
        at = {str(name): j for j, name in enumerate(columns.names)}
        values = {
            name: term.recoded(columns.values[:, at[name]], columns.levels[at[name]])
            for name, term in self.terms.items()
        }
        return Blocks(len(columns.values), self.terms, values)

    def was_fitted_on(self, columns: Columns) -> bool:
        """As far as the means of its columns tell."""
        blocks = self.blocks(columns)
        means = blocks.design(part for part in self.parts if part.kind == "line").mean(axis=0)[1:]
        return len(means) > 0 and bool(np.abs(means).max() < 1e-9)

    def scores(self, columns: Columns) -> np.ndarray:
        """(n, outputs): the linear predictor."""
        return self.blocks(columns).design(self.parts) @ np.array(self.weights).T
