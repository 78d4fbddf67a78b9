import numpy as np
import pytest
import torch
from helpers import KINDS, SMALL_NETS, outcome_of, table, task
from sklearn.linear_model import Lasso

import raystab
from raystab.config import Search
from raystab.learners import catalogue
from raystab.learners.nets import ard
from raystab.learners.settings import Setting
from raystab.simulate.designs import power_and_fdp, simulate


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("learner", ["auto", "deeplink", "mlp", "ard", "forest", "lasso"])
def test_every_learner_finds_plain_signals_for_every_outcome(learner, kind):
    x, y = table()
    config = {"search": SMALL_NETS | {"learner": learner, "width": 8}, "knockoffs": {"copies": 4}}
    result = raystab.select(x, outcome_of(kind, y), covariates=["noise0"], config=config)
    assert result.about["outcome"]["kind"] == kind
    assert set(result.selected[:3]) == {"a", "b", "c"}


@pytest.mark.parametrize("method", ["gradient", "deeplift", "lime", "integrated_gradients"])
def test_captum_importances_feed_the_pool(method):
    search = SMALL_NETS | {"importance": method, "lambdas": 1, "epochs": 8}
    result = raystab.select(*table(), config={"search": search, "knockoffs": {"copies": 4}})
    assert set(result.selected[:3]) == {"a", "b", "c"}


@pytest.mark.statistical
@pytest.mark.parametrize(
    ("design", "least"),
    [
        ("additive", 0.85),
        ("pairs", 0.9),
        ("ridge", 0.8),
        ("few", 1),
        ("heavy", 0.3),
        ("two_sums", 0.7),
        ("thresholds", 0.9),
    ],
)
def test_auto_finds_signals_of_any_shape(design, least):
    sample = simulate(design, 500)
    power, fdp = power_and_fdp(raystab.select(sample.x, sample.y).table["selected"], sample.signals)
    assert power >= least
    assert fdp <= 0.3


@pytest.mark.statistical
def test_auto_finds_the_signals_behind_ordered_classes():
    found = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal((500, 60))
        level = 0.25 * x[:, :15].sum(axis=1) + rng.standard_normal(500)
        result = raystab.select(x, np.digitize(level, [-1.5, -0.5, 0.5, 1.5]).astype(str))
        found.append(power_and_fdp(result.table["selected"], np.arange(60) < 15))
    power, fdr = np.mean(found, axis=0)
    assert power >= 0.75
    assert fdr <= 0.2


def test_the_lasso_is_scikit_learns():
    data, search = task(p=60), Search(learner="lasso", lambdas=[0.2])
    (epoch,) = catalogue.FAMILIES["lasso"].train(data, catalogue.grid(search), search, "cpu")
    x, y = data.x.reshape(-1, 90).T, data.target.values[0]
    expected = Lasso(0.2 * np.abs(x.T @ y).max() / 90, tol=1e-8).fit(x, y).coef_
    assert epoch.importances.ravel() == pytest.approx(np.abs(expected), abs=0.01)


def test_ards_effective_parameters_match_the_explicit_hessian(monkeypatch):
    net = ard.Evidence(task(n=40, p=3, slots=2), Setting(0, "ard", {"width": 3}), "cpu")
    net.alpha = torch.rand(net.alpha.shape, generator=torch.Generator().manual_seed(0)) + 0.5
    net.beta *= 2
    w, v = net.w[-1].double(), net.v[-1].double()
    parts = torch.autograd.functional.jacobian(
        lambda w, v: (v @ (w @ net.x.double()).tanh())[0], (w, v)
    )
    jacobian = torch.cat([part.flatten(1) for part in parts], dim=1)
    alpha = torch.cat([net.alpha[-1].repeat(3), net.alpha_v[-1].repeat(3)]).double()
    each = 1 - alpha * torch.linalg.inv(2 * jacobian.T @ jacobian + alpha.diag()).diag()
    gamma, gamma_v = net.determined(net.forward())
    assert gamma[-1].numpy() == pytest.approx(each[:21].view(3, 7).sum(0).numpy(), abs=1e-3)
    assert float(gamma_v[-1]) == pytest.approx(float(each[21:].sum()), abs=1e-3)
    monkeypatch.setattr(ard, "EXACT_ROWS", 0)
    assert net.determined(net.forward())[0][-1, :6].numpy() == pytest.approx(
        gamma[-1, :6].numpy(), rel=0.6
    )


@pytest.mark.parametrize("n", [150, 600])
def test_ard_raises_the_precisions_of_irrelevant_inputs(n):
    net = ard.Evidence(task(n=n), Setting(0, "ard", {"width": 5}), "cpu")
    start = float(net.alpha[-1, 3])
    list(net.run())
    assert net.alpha[-1, 3:21].median() > 10 * max(start, net.alpha[-1, :3].max())
