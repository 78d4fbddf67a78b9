"""Long tables, which are modelled and copied in runs, and held in narrow numbers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import raystab
from raystab.knockoffs import models
from raystab.knockoffs.residuals import Residuals
from raystab.learners.coded import Coded
from raystab.search.locating import locate
from raystab.simulate.designs import autoregressive


def test_a_long_table_is_selected_from_a_byte_a_cell(monkeypatch):
    monkeypatch.setattr(models, "_COMPLETED_CELLS", 0)
    rng = np.random.default_rng(0)
    z = autoregressive(9000, 34, rng)[0]
    x = pd.DataFrame(z).add_prefix("x")
    x["x1"], x["x5"], x["x33"] = np.exp(z[:, 1]), z[:, 5] > 1, pd.cut(z[:, 33], 3, labels=[*"abc"])
    x["x31"] = x["x31"].mask(rng.random(len(x)) < 0.1)
    effects = z[:, 1] + 2 * x["x5"] + z[:, 10] * z[:, 20] + np.cos(2 * z[:, 25]) + 9 * z[:, 0]
    y = effects + 3 * rng.standard_normal(len(x))
    config = {"knockoffs": {"draws": 4, "copies": 1}}
    study = raystab.Study(x, y, config, covariates=["x0"])
    coded, plain = study.source.task(0).x, study.task(0).x
    assert isinstance(coded, Coded) and np.mean((coded[:, :] - plain) ** 2) < 3e-4
    assert isinstance(study.for_own_search().source.task(0).x, np.ndarray)
    real, copy = study.modelled.features.values, study.modelled.copies(rng)[0]
    assert np.array_equal(np.isnan(real), np.isnan(copy))
    joint = pd.DataFrame(np.hstack([real, copy])).corr().to_numpy()
    assert np.abs((joint[:33, 33:] - joint[:33, :33]) * (1 - np.eye(33))).max() < 0.06
    selected = set(raystab.select(x, y, covariates=["x0"], config=config).selected)
    assert {"x1", "x5", "x10", "x20", "x25"} <= selected and len(selected) < 8


def test_the_posterior_of_a_long_table_is_the_same_by_level_as_by_row():
    rng = np.random.default_rng(2)
    x = autoregressive(8200, 5, rng)[0]
    x[:, 1] = x[:, 0] + 0.1 * x[:, 1]
    y = 0.1 * x[:, 0] + 0.1 * x[:, 2] * x[:, 4] + rng.standard_normal(len(x))
    task = raystab.Study(x, y).source.unblinded()
    coded, plain = (locate(replace(task, x=each)).chances for each in (task.x, task.x[:, :]))
    assert coded == pytest.approx(plain, abs=0.1) and coded.sum() > 2.8


def test_the_covariance_of_a_long_table_is_that_of_all_its_rows():
    rng = np.random.default_rng(1)
    z = rng.standard_normal((200_000, 30))
    before = Residuals(z.astype(np.float16)).covariance()[0].sample_share
    z += z @ rng.normal(0, 0.005, (30, 30))  # too faint for a pilot
    estimator, covariance = Residuals(z.astype(np.float16)).covariance()
    assert estimator.sample_share > before + 0.2
    assert covariance == pytest.approx(z.T @ z / len(z), abs=0.006)
