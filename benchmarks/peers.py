"""The peers, each called the way that is fair to it."""

import subprocess
import warnings
from functools import cache
from tempfile import NamedTemporaryFile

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


_SUSIE = """
requests <- file("stdin", "r")
while (length(words <- scan(requests, "", nlines = 1, quiet = TRUE))) {
  table <- matrix(readBin(words[1], "double", file.size(words[1]) / 8), as.integer(words[2]))
  fit <- susieR::susie(table[, -1], table[, 1], coverage = as.numeric(words[3]))
  cat(vapply(fit$sets$cs, function(set) paste(set - 1, collapse = ","), ""), fill = 1e9)
}
"""


@cache
def _r() -> subprocess.Popen:
    """One process serves all calls. `Rscript` must be on the PATH."""
    pipe = subprocess.PIPE
    return subprocess.Popen(["Rscript", "-e", _SUSIE], stdin=pipe, stdout=pipe, text=True)


def susie_sets(x: np.ndarray, y: np.ndarray, q: float) -> list[np.ndarray]:
    """susieR's credible sets, at coverage 1 - q."""
    with NamedTemporaryFile() as table:
        np.vstack([y, x.T]).astype(float).tofile(table.name)
        print(table.name, len(y), 1 - q, file=_r().stdin, flush=True)
        return [np.array(found.split(","), dtype=int) for found in next(_r().stdout).split()]


def pyblip_sets(x: np.ndarray, y: np.ndarray, q: float) -> list[np.ndarray]:
    """BLiP on five chains of pyblip's spike-and-slab regression, among all its candidate sets."""
    import pyblip

    x = np.ascontiguousarray(unit_variance(x))
    model = pyblip.linear.LinearSpikeSlab(X=x, y=y - y.mean(), min_p0=0.9)
    model.sample(N=1000, burn=100, chains=5)
    with warnings.catch_warnings(action="ignore"):
        candidates = pyblip.create_groups.all_cand_groups(model.betas, X=x, q=q, max_pep=0.25)
        found = pyblip.blip.BLiP(cand_groups=candidates, q=q, verbose=False)
    return [np.array(sorted(candidate.group)) for candidate in found]
