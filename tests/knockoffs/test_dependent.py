import numpy as np
import pandas as pd
import pytest
from helpers import series

import raystab
from raystab.knockoffs.residuals import Residuals
from raystab.knockoffs.stand_ins import stand_ins
from raystab.simulate.designs import autoregressive


def likeness(column, who):
    """The share of a column's variance that lies between subjects."""
    return column.groupby(who).transform("mean").var() / column.var()


@pytest.mark.parametrize("model", ["auto", "sequential"])
def test_copies_of_every_kind_keep_the_likeness_of_a_subjects_rows(model):
    rng = np.random.default_rng(0)
    who = rng.permutation(np.repeat(np.arange(250), rng.integers(1, 9, 250)))
    level, own = autoregressive(250, 8, rng)[0][who], autoregressive(len(who), 8, rng)[0]
    z = 0.85 * level + 0.5 * own
    x = pd.DataFrame({
        "flag": z[:, 0] > 0.5,
        "genotype": np.digitize(z[:, 1], [0, 1]),
        "colour": pd.cut(z[:, 2], [-9, -0.5, 0.5, 9], labels=list("rgb"), ordered=False),
        "zeros": np.exp(z[:, 3] / 2) * (z[:, 3] > 0),
        "gaps": np.where(rng.random(len(who)) < 0.2, np.nan, z[:, 4]),
        "by row": own[:, 5],
        "height": np.where(rng.random(len(who)) < 0.3, np.nan, level[:, 6]),
        "sex": np.where(level[:, 7] > 0, "f", "m"),
    })  # fmt: skip
    (copy,) = raystab.make_knockoffs(x, subject=who, config={"knockoffs": {"model": model}})
    assert copy.isna().equals(x.isna()) and all(copy[c].isin(x[c]).all() for c in x)
    assert (copy[["height", "sex"]].groupby(who).nunique() <= 1).all(axis=None)
    real, fake = (pd.get_dummies(t).astype(float) for t in (x, copy))
    for name in real:
        assert likeness(fake[name], who) == pytest.approx(likeness(real[name], who), abs=0.08)
        assert real[name].corr(fake[name]) < 0.85
    assert np.abs(real.corr() - fake.corr()).max(axis=None) < 0.2


def test_copies_of_a_series_linger_as_each_column_does():
    x, _ = series(1000)
    x["white"] = np.random.default_rng(5).standard_normal(1000)
    (copy,) = raystab.make_knockoffs(x, time=np.arange(1000))
    for name in x:
        assert copy[name].autocorr() == pytest.approx(x[name].autocorr(), abs=0.1)
        assert x[name].corr(copy[name]) < 0.6


@pytest.mark.parametrize("shape", [(500, 30), (100, 200)])
def test_copies_keep_the_scale_of_each_row(shape):
    rng = np.random.default_rng(0)
    x = autoregressive(*shape, rng)[0] * np.exp(0.6 * rng.standard_normal((shape[0], 1)))
    real, fake = (np.log(np.std(t, axis=1)) for t in (x, *raystab.make_knockoffs(x)))
    assert np.polyfit(real, fake, 1)[0] == pytest.approx(1, abs=0.12)


def test_a_gap_is_filled_with_its_conditional_mean_and_its_neighbours_are_kept():
    rng, p = np.random.default_rng(0), np.arange(8)
    covariance = 0.7 ** np.abs(p[:, None] - p)
    z, gaps = rng.multivariate_normal(0 * p, covariance, 3000), np.zeros((3000, 8), dtype=bool)
    gaps[:600, 3] = True
    kept, means = stand_ins(gaps, Residuals(z), p, p)
    assert kept[:600, [2, 4]].all() and kept.sum() == 1200
    assert np.abs(means[:600, 3] - (z[:600, 2] + z[:600, 4]) * 0.7 / 1.49).mean() < 0.05
