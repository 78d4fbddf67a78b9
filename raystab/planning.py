"""Power against the number of rows, from larger tables that are made to look like a pilot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from raystab.base.errors import InputError
from raystab.base.streams import stream, substream_seed
from raystab.base.threads import threads_for
from raystab.config import Config
from raystab.estimates.families import families
from raystab.knockoffs.covariance import best_estimator
from raystab.knockoffs.modelled import Modelled
from raystab.knockoffs.sharing import remembering
from raystab.search.sizing import fewest_draws, settled
from raystab.simulate.designs import unit_variance
from raystab.simulate.outcomes import outcome_from
from raystab.study import Study, search_here
from raystab.table import limits
from raystab.table.columns import Columns, standardised
from raystab.table.dataset import Dataset
from raystab.table.outcomes import Outcome
from raystab.table.rows import Rows

ROWS = (100, 200, 400, 800, 1600)
SLOPES, RATIOS = (0.15, 0.25, 0.4), (1.3, 1.6, 2.0)
PRECISION, FEWEST_RUNS, FULL = 0.05, 4, 0.97  # a standard error that suffices; the power of "all"
_BLOCK, _PILOT_ROWS = 2500, 5000


@dataclass(frozen=True)
class Likeness:
    """A Gaussian copula of a pilot's columns, with the covariance that knockoffs would choose."""

    pilot: Columns
    roots: list[np.ndarray]  # of the correlation, for each block of columns

    @classmethod
    def of(cls, pilot: Columns) -> "Likeness":
        ranks = pd.DataFrame(pilot.values).rank().to_numpy()
        z, roots = standardised(ndtri(ranks / (1 + np.sum(~np.isnan(ranks), axis=0)))), []
        for block in np.array_split(z, -(-z.shape[1] // _BLOCK), axis=1):
            covariance = best_estimator(block)(block) if block.shape[1] > 1 else np.ones((1, 1))
            root = np.linalg.cholesky(covariance)
            roots.append(root / np.linalg.norm(root, axis=1, keepdims=True))
        return cls(pilot, roots)

    def sample(self, n: int, rng: np.random.Generator) -> Columns:
        """Each column has the pilot's distribution, and its share of gaps."""
        values = ndtr(np.hstack([rng.standard_normal((n, len(r))) @ r.T for r in self.roots]))
        for j, (column, kind) in enumerate(zip(self.pilot.values.T, self.pilot.kinds, strict=True)):
            seen = column[~np.isnan(column)]
            method = "hazen" if kind == "continuous" else "inverted_cdf"
            values[:, j] = np.quantile(seen, values[:, j], method=method)  # type: ignore[call-overload]
            values[rng.random(n) >= len(seen) / len(column), j] = np.nan
        return replace(self.pilot, values=np.asfortranarray(values))


@dataclass(frozen=True)
class Pilot:
    likeness: Likeness  # of the covariates, followed by the features
    covariates: int
    kind: str  # of the planted outcome
    level: float  # its share of cases or of events, or its mean count
    config: Config

    @classmethod
    def of(
        cls, features: Columns, given: Columns, rows: Rows, outcome: Outcome | None, config: Config
    ) -> "Pilot":
        """Of one row for each subject. The outcome gives only its kind and its level."""
        every = np.arange(rows.count)
        at = every if rows.subjects is None else np.unique(rows.subjects, return_index=True)[1]
        at = at[Rows(len(at)).sample(_PILOT_ROWS)]
        if len(at) < 2 * limits.MIN_ROWS:
            raise InputError(
                f"A pilot of {len(at)} independent rows is too small to plan from. It takes "
                f"{2 * limits.MIN_ROWS}."
            )
        columns = given.on(at).beside(features.on(at))
        varied = np.flatnonzero(standardised(columns.values).any(axis=0))
        kind, level = str(outcome.kind) if outcome else "continuous", 1.0
        if outcome and kind in ("binary", "multiclass", "survival", "count"):
            level = min(float(family.y.mean()) for family in families(outcome.take(at)))
            level = max(level, 1 / len(at))
        kind = {"multiclass": "binary", "ordered": "continuous"}.get(kind, kind)
        with threads_for(columns.values.size):
            likeness = Likeness.of(columns.take(varied))
        return cls(likeness, int(np.sum(varied < len(given.names))), kind, level, config)

    @property
    def features(self) -> int:
        return len(self.likeness.pilot.names) - self.covariates

    def coefficient(self, effect: float) -> float:
        return effect if self.kind == "continuous" else float(np.log(effect))

    def modelled(self, n: int) -> tuple[Modelled, Config]:
        limits.check_room(n, self.features)
        table = self.likeness.sample(n, stream(self.config.seed, "plan", n))
        varied = np.flatnonzero(standardised(table.values).any(axis=0))
        given, features = (
            table.take(varied[side])
            for side in (varied < self.covariates, varied >= self.covariates)
        )
        config = settled(self.config, features)
        config = config.updated({"knockoffs.draws": fewest_draws(config)})
        modelled = Modelled.of(features, given, Rows(n), table.names, config.knockoffs)
        return remembering(modelled), config

    def power(
        self, modelled: Modelled, config: Config, signals: int, effect: float, run: int
    ) -> float:
        """The share of planted signals that lie in a discovery."""
        features, rng = modelled.features, stream(config.seed, "planted", signals, effect, run)
        n, p = features.values.shape
        chosen = rng.choice(p, min(p, signals), replace=False)
        scores, owner = features.take(chosen).encoded()
        weights = rng.standard_normal(len(owner))  # the signs, and a category's levels
        z = unit_variance(
            np.add.reduceat(scores * weights, np.unique(owner, return_index=True)[1], 1)
        )
        outcome = outcome_from(self.kind, self.coefficient(effect) * z.sum(axis=1), self.level, rng)
        data = Dataset(features, modelled.covariates, outcome, {}, np.ones(n, dtype=bool))
        seeded = config.updated({"search.seed": substream_seed(config.seed, "plan", run)})
        study = Study.on(modelled, data, seeded)
        return float(study.finish(search_here(study)).table["selected"].to_numpy()[chosen].mean())


def plan(
    pilot: Pilot,
    rows: Sequence[int],
    effects: Sequence[float],
    signals: Sequence[int],
    replicates: int,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> pd.DataFrame:
    """A row for each combination. One that follows a power of nearly 1 is not simulated."""
    found: list[dict] = []
    full: dict[tuple[int, float], float] = {}
    for n in sorted(rows):
        fitted = None
        for count, effect in product(signals, effects):
            powers: list[float] = []
            while (count, effect) not in full and _wanted(powers, count, replicates):
                fitted = fitted or pilot.modelled(n)
                powers.append(pilot.power(*fitted, count, effect, len(powers)))
            power = float(np.mean(powers)) if powers else full[count, effect]
            if power >= FULL:
                full[count, effect] = power
            cell = {"rows": n, "signals": count, "effect": effect, "power": power}
            found.append(cell | {"error": _error(powers), "replicates": len(powers)})
            progress(len(found), len(rows) * len(signals) * len(effects))
    return pd.DataFrame(found).round(3)


def _error(powers: list[float]) -> float:
    return float(pd.Series(powers, dtype=float).sem())


def _wanted(powers: list[float], signals: int, most: int) -> bool:
    """Another run? The binomial error guards against a few runs that agree by chance."""
    if len(powers) < min(most, FEWEST_RUNS) or len(powers) >= most:
        return len(powers) < most
    planted = signals * len(powers)
    share = (signals * sum(powers) + 0.5) / (planted + 1)
    return max(_error(powers), np.sqrt(share * (1 - share) / planted)) > PRECISION


def rows_needed(curve: pd.DataFrame, power: float) -> int | None:
    """Between the simulated numbers of rows, on a logarithmic scale. None is more than the most."""
    reached = np.maximum.accumulate(curve["power"].to_numpy())
    if reached[-1] < power:
        return None
    at = max(1, int(np.argmax(reached >= power)))
    ends = slice(at - 1, at + 1)
    rows = np.exp(np.interp(power, reached[ends], np.log(curve["rows"].to_numpy()[ends])))
    return int(curve["rows"].iloc[0] if reached[0] >= power else 10 * np.ceil(rows / 10 - 1e-9))
