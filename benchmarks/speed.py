"""`select` and the knockoffs beside knockpy, then every learner, model and outcome, on one core."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import peers
import records
from knockpy.knockoffs import GaussianSampler
from training import seconds

import raystab
from raystab.base.threads import threads
from raystab.reporting.report import render
from raystab.search.ensembles import ensemble
from raystab.simulate.designs import DESIGNS, Design, autoregressive, linear
from raystab.study import search_here

ONE = {"cluster": {"workers": 1}}
SIZES = {"200 x 20": (200, 20), "1,000 x 100": (1000, 100)}


def best(work: Callable[[], object]) -> float:
    return min(seconds(work) for _ in range(2))


def against_knockpy() -> pd.DataFrame:
    rng = np.random.default_rng(11)
    samples = {
        "factor X": DESIGNS["factor"].sample(rng),
        "AR X": Design(1000, 500, 25, lambda z, rng: 0.15 * linear(z, rng)).sample(rng),
    }
    work = {
        f"select, 1,000 x 500, {name}; against MVR and mlr": (
            partial(raystab.select, s.x, s.y, config=ONE),
            partial(peers.knockpy_statistic, s.x, s.y, "mlr"),
        )
        for name, s in samples.items()
    }
    x = autoregressive(2000, 1000, rng)[0]
    theirs = best(lambda: GaussianSampler(x, method="mvr").sample_knockoffs())
    rows = [(name, best(ours), best(peer)) for name, (ours, peer) in work.items()]
    for method in ("entropy", "mvr"):
        ours = partial(raystab.make_knockoffs, x, config={"knockoffs": {"s": method}})
        rows.append((f"make_knockoffs, 2,000 x 1,000, {method}; against MVR", best(ours), theirs))
    table = pd.DataFrame(rows, columns=["work", "raystab, s", "knockpy, s"])
    return table.assign(ratio=table["knockpy, s"] / table["raystab, s"])


def breadth(n: int, p: int) -> dict[str, float]:
    sample = Design(n, p, 8, lambda z, rng: 0.5 * linear(z, rng)).sample(np.random.default_rng(12))
    x, y, times = sample.x, sample.y, {}
    for learner in ("auto", "lasso", "ard", "forest", "deeplink", "mlp"):
        config = ONE | {
            "search": {"learner": learner, "lambdas": 10, "depths": [2], "epochs": 20, "width": 10},
            "knockoffs": {"copies": 1},
        }
        times[f"learner {learner}"] = seconds(partial(raystab.select, x, y, config=config))
    outcomes = {
        "continuous": y,
        "binary": y > 0,
        "multiclass": np.digitize(y, [-1, 1]),
        "survival": (np.exp(y), x[:, 0] > -1),
    }
    for kind, outcome in outcomes.items():
        times[f"outcome {kind}"] = seconds(partial(raystab.select, x, outcome, config=ONE))
    order = np.arange(n)
    for name, rows in (("subjects", {"subject": order // 5}), ("a series", {"time": order})):
        times[name] = seconds(partial(raystab.select, x, y, config=ONE, **rows))
    for model in ("gaussian", "factor", "copula", "sequential", "scit", "autoencoder"):
        times[f"knockoffs {model}"] = seconds(
            partial(raystab.make_knockoffs, x, 5, config={"knockoffs": {"model": model}})
        )
    study = raystab.Study(x, y, ONE)
    pool = search_here(study)
    times["all four ensembles"] = seconds(
        lambda: ensemble(pool, 0, study.source.keys.hypotheses.groups, 20, 0.25)
    )
    return times | {"report": seconds(partial(render, study.finish(pool)))}


if __name__ == "__main__":
    with threads(1):
        breadth(60, 10)  # imports and compilation
        peers.knockpy_statistic(
            *np.split(np.random.default_rng(0).random((50, 11)), [10], 1)[:1],
            np.arange(50.0),
            "mlr",
        )
        records.write("speed", against_knockpy())
        table = pd.DataFrame({f"{name}, s": breadth(*size) for name, size in SIZES.items()})
        records.write("breadth", table.reset_index(names="work"))
