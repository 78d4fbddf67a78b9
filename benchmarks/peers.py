"""The peers, each called the way that is fair to it."""

import warnings

import numpy as np

from raystab.simulate.designs import unit_variance


def knockpy_statistic(
    x: np.ndarray, y: np.ndarray, statistic: str = "lasso", copy: np.ndarray | None = None
) -> np.ndarray:
    """With no `copy`, knockpy makes its default knockoffs: Ledoit-Wolf and MVR."""
    from knockpy import KnockoffFilter

    options: dict = (
        {"train_kwargs": {"lr": 0.01, "verbose": False}} if statistic == "deeppink" else {}
    )
    if statistic.startswith("mlr") or len(np.unique(y)) > 2:
        y = unit_variance(y)
    if statistic.startswith("mlr") and len(np.unique(y)) == 2:
        # mlr takes minutes on two distinct values; a trace of noise makes it see a number.
        y = y + 1e-6 * np.random.default_rng(0).standard_normal(len(y))
    given = {} if copy is None else {"Xk": unit_variance(copy), "Sigma": np.eye(x.shape[1])}
    selector = KnockoffFilter(ksampler="gaussian", fstat=statistic)
    with warnings.catch_warnings(action="ignore"):
        selector.forward(X=unit_variance(x), y=y, fdr=0.1, fstat_kwargs=options, **given)
    return selector.W


def hidimstat_statistic(x: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    from hidimstat import ModelXKnockoff

    selector = ModelXKnockoff(random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        selector.fit_importance(x, unit_variance(y))
    return np.ravel(selector.importances_)


def ipss_q_values(x: np.ndarray, y: np.ndarray, selector: str) -> np.ndarray:
    """With gradient boosting (`gb`), its default, or the lasso (`l1`)."""
    from ipss import ipss

    with warnings.catch_warnings(action="ignore"):
        found = ipss(unit_variance(x), y, selector=selector)["q_values"]
    return np.array([found[j] for j in range(x.shape[1])])


def as_scores(w: np.ndarray) -> np.ndarray:
    """Scores on which `knockoff_filter` is knockoff+ for W."""
    return np.stack([w.clip(min=0), (-w).clip(min=0)])
