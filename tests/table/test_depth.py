import numpy as np
import pandas as pd
import pytest
from helpers import table

import raystab
from raystab.table.dataset import assemble


def sequenced(seed, n=120, p=60, spread=0.5):
    """The outcome goes with the depth, and with no gene."""
    rng = np.random.default_rng(seed)
    depth = np.exp(spread * rng.normal(size=n))
    rates = np.exp(rng.normal(1, 1.5, p)) * rng.gamma(5, 0.2, (n, p))
    counts = pd.DataFrame(rng.poisson(rates * depth[:, None])).add_prefix("g")
    return counts, np.log(depth) + 0.2 * rng.normal(size=n)


def build(x, y, **data):
    return assemble(x, y, raystab.Config.parse({"data": data}))


def test_the_depth_of_counts_and_of_shares_is_conditioned_on():
    counts, y = sequenced(0)
    data = build(counts.assign(weight=np.linspace(1, 2, 120)), y)
    assert data.covariates.values[:, 0] == pytest.approx(np.log1p(counts.sum(axis=1)))
    assert "depth" in data.notes[0] and not build(counts, y, depth="none").covariates.names
    shares = build(counts.div(counts.sum(axis=1), axis=0), y)
    assert np.corrcoef(shares.covariates.values[:, 0], y)[0, 1] < -0.7


def test_other_whole_numbers_have_no_depth():
    even, y = sequenced(0, spread=0)
    rng = np.random.default_rng(1)
    alike = rng.normal(size=(120, 1)) + rng.normal(size=(120, 60))
    for x in (even, np.digitize(alike, [-1, 1]), (128 + 60 * alike).clip(0, 255).round()):
        assert not build(x, y).covariates.names


@pytest.mark.statistical
def test_an_outcome_that_only_follows_the_depth_rarely_gives_a_list():
    config = {"knockoffs": {"draws": 12}}
    lists = [raystab.select(*sequenced(seed), config=config).selected for seed in range(10)]
    assert sum(map(bool, lists)) <= 2


def test_the_outcome_in_disguise_is_named():
    x, y = table(150)
    assert not build(x, y).notes
    assert (
        "leak: the rows have the same order by price"
        in build(x.assign(price=-np.exp(y)), y).notes[0]
    )
    assert "by ill" in build(x.assign(ill=np.where(y > 0, "p", "q")), y > 0).notes[0]
