import numpy as np
import pandas as pd
import pytest
from helpers import series, table, visits
from scipy import stats

import raystab
from raystab.estimates.associations import associations
from raystab.table.arrangement import arrange

QUICK = {"knockoffs": {"draws": 12}}


def alone(x, y, **named):
    data, rows = arrange(x, y, raystab.Config(), **named)
    return associations(data, rows, rows.sorting(np.arange(rows.count)), np.empty(0, int), 0.1)


def null_case(name, seed):
    rng = np.random.default_rng([seed, 1])
    x, _ = table(80, 20, seed)
    if name == "rare class":
        return x > 1, rng.permutation(80) < 10, {"subject": "none"}
    if name == "covariate":
        age = rng.standard_normal(80)
        return (
            x.add(age, axis=0).assign(age=age),
            age + rng.standard_normal(80),
            {"covariates": ["age"]},
        )
    if name == "series":
        x, _ = series(200, 21, seed)
        return x, x.pop("noise0"), {"time": np.arange(200)}
    x, _, who = visits(40, 20, seed)
    own = rng.standard_normal(40)[who]
    return (
        x,
        own > 0 if name == "diagnosis" else own + rng.standard_normal(len(x)),
        {"subject": who},
    )


@pytest.mark.statistical
@pytest.mark.parametrize("name", ["rare class", "covariate", "visits", "diagnosis", "series"])
def test_signal_p_is_uniform_under_noise(name):
    found = [alone(x, y, **named) for x, y, named in (null_case(name, s) for s in range(100))]
    p = np.array([each.signal_p for each in found])
    assert stats.kstest(p, "uniform").pvalue > 0.005 and np.mean(p <= 0.05) <= 0.11
    assert np.mean([each.marginal_q.min() <= 0.1 for each in found]) <= 0.2


def test_signal_p_sees_curves_and_products():
    x, _ = table(500)
    noise = np.random.default_rng(9).standard_normal(500)
    assert all(alone(x, f + noise).signal_p < 0.01 for f in (x["a"] ** 2, 2 * x["a"] * x["b"]))


def test_marginal_q_is_bh_on_the_usual_tests():
    x, y = table(100)
    x["kind"] = pd.qcut(x["a"] + x["noise0"], 4, labels=False).map(dict(enumerate("wxyz")))
    p = [stats.pearsonr(x[name], y).pvalue for name in x.columns[:-1]]
    p.append(stats.f_oneway(*(part for _, part in y.groupby(x["kind"]))).pvalue)
    assert alone(x, y).marginal_q == pytest.approx(stats.false_discovery_control(p), rel=0.01)


def test_a_bystander_is_explained_by_the_discovery_that_it_mirrors():
    x, y = table(400)
    x["noise3"] += x["b"]
    found = raystab.select(x, y, config=QUICK).table.set_index("feature")
    assert found.loc["noise3", "marginal_q"] < 1e-6 and not found.loc["noise3", "selected"]
    assert found.loc["noise3", "explained_by"] == "b"
    assert (found.loc[["a", "b", "c"], "explained_by"] == "").all()


def test_an_empty_list_has_its_true_reason():
    def reason(x, y):
        return raystab.select(x, y, 0.05, config=QUICK).why_empty

    noise = np.random.default_rng(3).standard_normal((2, 300))
    assert "no sign of a signal" in reason(table(300)[0], noise[0])
    assert "30 rows are too few" in reason(table(30)[0], noise[0, :30])
    shared = table(120, 400)[0].add(noise[0, :120], axis=0)
    text = reason(shared, noise[0, :120] + noise[1, :120])
    assert "shared among many" in text and "no sign" not in text
