import numpy as np
import pytest
from scipy import optimize

from raystab.knockoffs.covariance import (
    Estimator,
    best_estimator,
    correlation,
    principal_loadings,
    pseudo_loss,
)
from raystab.knockoffs.factor import FactorSampler
from raystab.knockoffs.gaussian import GaussianSampler

N = 150_000
LOADINGS = np.random.default_rng(0).standard_normal((5, 2))
OWN = np.linspace(0.3, 1, 5)
SIGMA = LOADINGS @ LOADINGS.T + np.diag(OWN)


def check_joint_covariance(sampler, s, copies):
    rng = np.random.default_rng(1)
    x = rng.multivariate_normal(np.zeros(5), SIGMA, N)
    joint = np.cov(np.hstack([x, *sampler.sample(x, rng)]).T)
    expected = np.kron(np.ones((copies + 1,) * 2), SIGMA - s) + np.kron(np.eye(copies + 1), s)
    assert np.abs(joint - expected).max() < 0.04


@pytest.mark.parametrize("method", ["entropy", "mvr", "equicorrelated"])
@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("groups", [np.arange(5), np.array([2, 0, 2, 1, 0])])
def test_the_joint_covariance_is_exchangeable(method, copies, groups):
    sampler = GaussianSampler.solve(SIGMA, groups, copies, method)
    s = (sampler.own_root @ sampler.own_root.T).toarray()
    assert not s[groups[:, None] != groups].any()
    assert np.diag(s).min() > 0.05
    check_joint_covariance(sampler, s, copies)


def test_the_factor_sampler_is_exchangeable():
    check_joint_covariance(FactorSampler(2, LOADINGS, OWN), np.diag(OWN), 2)


@pytest.mark.parametrize("method", ["entropy", "mvr"])
def test_s_is_the_optimum(method):
    def objective(s):
        spectrum = np.concatenate([np.linalg.eigvalsh(4 * SIGMA - 3 * np.diag(s)), *[s] * 3])
        if spectrum.min() <= 0:
            return 1e9
        return -np.log(spectrum).sum() if method == "entropy" else (1 / spectrum).sum()

    s = GaussianSampler.solve(SIGMA, np.arange(5), 3, method).own_root.diagonal() ** 2
    assert objective(s) == pytest.approx(
        optimize.minimize(objective, 0.8 * s, method="Nelder-Mead").fun, abs=0.01
    )


def test_held_out_rows_pick_the_structure_that_made_the_data():
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((120, 3)) @ rng.standard_normal((3, 200)) + rng.standard_normal(
        (120, 200)
    )
    chain = rng.multivariate_normal(
        np.zeros(200), 0.8 ** np.abs(np.subtract.outer(*[np.arange(200)] * 2)), 120
    )
    assert best_estimator(factors - factors.mean(axis=0)).factors == 3
    assert best_estimator(chain - chain.mean(axis=0)).sparse


@pytest.mark.parametrize("noise", [1.0, 0.3, 0.01, 0.0])
@pytest.mark.parametrize("estimator", [Estimator(0, True), Estimator(2, True)])
def test_the_quick_loss_is_used_only_where_it_equals_the_dense_one(estimator, noise):
    x = np.random.default_rng(0).standard_normal((300, 20))
    x[:, 1] = x[:, 0] + noise * x[:, 1]
    sample, scale = correlation(x[:200])
    z = x / scale
    structure = estimator.structure(sample, principal_loadings(z[:200], 2), 200)
    precision = np.linalg.inv(estimator.mix(sample, structure.covariance()))
    dense = pseudo_loss(z[200:] @ precision, np.diag(precision))
    assert structure.near_singular == (noise < 0.1)
    assert structure.near_singular != (abs(structure.loss(z[200:]) - dense) < 1e-3)
