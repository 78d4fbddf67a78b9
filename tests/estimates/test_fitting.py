import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score

from raystab.estimates.families import families
from raystab.estimates.fitting import Regression
from raystab.estimates.performance import Judge, Predicted
from raystab.estimates.replication import holm
from raystab.estimates.ridge import ridge
from raystab.inference.intervals import SOFTNESS, selective
from raystab.inference.overall import overall_q
from raystab.simulate.outcomes import outcome_from
from raystab.table.outcomes import Count, Multiclass, Survival

RNG = np.random.default_rng(0)
X = np.column_stack([np.ones(400), RNG.standard_normal((400, 3))])
ETA, UNITS = X[:, 1:] @ [0.6, -0.4, 0], np.arange(400) // 4


def fitted(outcome):
    return Regression(families(outcome)[0], UNITS).fit(X, penalty=np.full(4, 1e-9))


@pytest.mark.parametrize("kind", ["continuous", "binary", "count"])
def test_a_fit_and_its_sandwich_are_those_of_statsmodels(kind):
    rng, options = np.random.default_rng(1), {}
    outcome = outcome_from(kind, ETA, 0.4, rng)
    if kind == "count":
        sizes = rng.uniform(1, 9, 400)
        outcome = Count("y", 1.0 * rng.poisson(sizes * np.exp(ETA)), exposure=sizes)
        options = {"exposure": sizes, "family": sm.families.Poisson()}
    elif kind == "binary":
        options = {"family": sm.families.Binomial()}
    theirs, ours = sm.GEE(outcome.values, X, UNITS, **options).fit(), fitted(outcome)
    assert ours.beta[1:] == pytest.approx(theirs.params[1:], abs=1e-5)
    assert np.linalg.norm(ours._influence, axis=0) == pytest.approx(theirs.bse, rel=1e-3)
    assert (ours.errors(np.eye(4)) > theirs.bse).all()


def test_cox_with_ties_is_that_of_statsmodels():
    drawn = outcome_from("survival", ETA, 0.6, np.random.default_rng(1))
    time = drawn.values.round(1)
    ours = fitted(Survival("t", time, events=drawn.events))
    theirs = sm.PHReg(time, X[:, 1:], drawn.events, ties="breslow").fit()
    assert ours.beta[1:] == pytest.approx(theirs.params, abs=1e-5)
    assert np.diag(ours.inverse)[1:] ** 0.5 == pytest.approx(theirs.bse, rel=1e-3)
    # A subject's influence is what leaving it out changes.
    cox = Survival("t", time, events=drawn.events)
    rest = [
        Regression(families(cox.take(u != UNITS))[0], UNITS[4:]).fit(X[u != UNITS])
        for u in range(100)
    ]
    changes = ours.beta - np.array([fit.beta for fit in rest])
    assert np.corrcoef(changes[:, 1], ours._influence[:, 1])[0, 1] > 0.99
    assert changes[:, 1].std() == pytest.approx(ours._influence[:, 1].std(), rel=0.15)


def test_score_tests_are_not_too_small_under_uneven_noise():
    rng = np.random.default_rng(2)
    outcome = outcome_from("continuous", ETA + 2 * X[:, 1] * rng.standard_normal(400), 1, rng)
    blocks = [X[:, 1:2] * rng.standard_normal((400, 1 + i % 3)) for i in range(600)]
    p = fitted(outcome).tests([*blocks, X[:, 2:3]])
    assert 0.01 < np.mean(p[:-1] < 0.05) < 0.07 and p[-1] == 1


def test_ridge_fits_the_multinomial_model():
    codes = (X[:, 1:] * 1.5 + np.random.default_rng(3).gumbel(size=(400, 3))).argmax(axis=1)
    weights = ridge(families(Multiclass("y", codes, list("abc"))), X, np.array([0, 1, 1, 1]))
    theirs = LogisticRegression(C=1).fit(X[:, 1:], codes).coef_
    assert weights[:, 1:] - weights[:, 1:].mean(axis=0) == pytest.approx(theirs, abs=0.05)


@pytest.mark.parametrize("kind", ["continuous", "binary", "survival"])
def test_the_measures_are_the_usual_ones(kind):
    outcome = outcome_from(kind, ETA, 0.5, np.random.default_rng(4))
    y, scores = outcome.values, ETA.round(1)
    judge = Judge(outcome, np.arange(400), np.zeros(400, dtype=int))
    score = judge.score(Predicted("", scores[:, None], 2))
    if kind == "survival":
        signs = np.sign(scores[:, None] - scores)[(y[:, None] < y) & (outcome.events[:, None] > 0)]
        expected = (1 + signs.mean()) / 2
    else:
        expected = (r2_score if kind == "continuous" else roc_auc_score)(y, scores)
    assert score["value"] == pytest.approx(expected, abs=1e-4)
    assert score["low"] < expected < score["high"] < score["low"] + 0.2
    assert score["calibration_slope"] == pytest.approx(1, abs=0.4)


@pytest.mark.parametrize("mu", [0, 1.5, 3, 6])
def test_intervals_cover_under_their_own_model_of_selection(mu):
    rng = np.random.default_rng(5)
    z = mu + rng.standard_normal(400_000)
    z = z[np.abs(z) + SOFTNESS * rng.standard_normal(len(z)) > 3][:1500]
    low, middle, high = selective(z, 3)
    assert np.mean((low <= mu) & (mu <= high)) > 0.935
    assert (low < middle).all() and (middle < high).all() and (middle * z > 0).all()
    assert selective(np.array([-12.0]), 3)[:, 0] == pytest.approx(
        stats.norm.ppf([0.025, 0.5, 0.975]) - 12
    )


def test_holm():
    p = np.array([0.04, 0.001, 0.03, 0.5])
    assert holm(p) == pytest.approx(sm.stats.multipletests(p, method="holm")[1])


def test_the_joint_list_pays_for_outcomes_without_discoveries():
    lone, none, many = np.array([0.05, 1]), np.ones(2), np.append(np.full(30, 0.05), 1)
    assert overall_q([lone, none, none, none])[0][0] == pytest.approx(0.2)
    assert overall_q([lone, many])[0][0] == pytest.approx(0.05)
