"""An outcome of any kind, from a linear predictor on the scale of its effects."""

from typing import Any

import numpy as np

from raystab.table.outcomes import Binary, Continuous, Count, Outcome, Survival


def outcome_from(kind: str, eta: np.ndarray, level: float, rng: np.random.Generator) -> Outcome:
    """`level` is the share of cases or of events, or the mean count. Amounts get noise of 1."""
    n = len(eta)
    if kind == "binary":
        latent = eta + rng.logistic(size=n)
        return Binary("y", 1.0 * (latent > np.quantile(latent, 1 - level)), ["0", "1"])
    if kind == "count":
        mean = level * np.exp(eta) / np.exp(eta).mean()
        return Count("y", 1.0 * rng.poisson(mean), exposure=np.ones(n))
    if kind == "survival":
        time, limit = rng.exponential(np.exp(-eta)), rng.exponential(size=n)
        limit *= np.quantile(time / limit, level) * (1 + 1e-9)
        return Survival("time", np.minimum(time, limit), events=1.0 * (time <= limit))
    return Continuous("y", eta + rng.standard_normal(n))


def as_given(outcome: Outcome) -> Any:
    """As `select` takes it."""
    return (outcome.values, outcome.events) if isinstance(outcome, Survival) else outcome.values


def information(kind: str, level: float) -> float:
    """Of one row, on a small effect of a standardised column."""
    return {"binary": level * (1 - level), "count": level, "survival": level}.get(kind, 1.0)
