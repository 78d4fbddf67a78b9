import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import LASSO, table

import raystab
from raystab.commands.check import Check
from raystab.hypotheses.groups import Hypotheses
from raystab.knockoffs import choice
from raystab.knockoffs.blinding import Keys
from raystab.knockoffs.diagnostics import diagnose
from raystab.knockoffs.matching import donors
from raystab.knockoffs.samplers import Drawn
from raystab.simulate.designs import autoregressive, three_factors


def mixed(n=1500):
    z = autoregressive(n, 7, np.random.default_rng(0))[0]
    return pd.DataFrame({
        "flag": z[:, 0] > 0.5,
        "genotype": np.digitize(z[:, 1], [0, 1]),
        "shade": pd.cut(z[:, 2], [-9, -1, 0, 0.5, 1, 9], labels=list("vwxyz")),
        "zeros": np.exp(z[:, 3]) * (z[:, 3] > 0.3),
        "skewed": np.exp(z[:, 4]),
        "gaps": np.where(np.arange(n) % 7, z[:, 5], np.nan),
        "text": np.where(z[:, 6] > 0, "yes", "no"),
        "constant": 1,
    })  # fmt: skip


def checked(x, **config):
    return Check.of(pd.DataFrame(x), raystab.Config.parse(config)).modelled


def drawn(modelled):
    return modelled.copies(np.random.default_rng(0))[0]


@pytest.mark.parametrize("model", ["auto", "copula", "sequential"])
def test_copies_keep_types_support_gaps_and_correlations(model):
    x = mixed()
    for copy in raystab.make_knockoffs(x, 2, config={"knockoffs": {"model": model}}):
        assert copy.dtypes.equals(x.dtypes)
        assert copy.isna().equals(x.isna())
        for name in x:
            assert copy[name].isin(x[name]).all()
        assert copy["flag"].sum() == x["flag"].sum()
        assert (copy["zeros"] == 0).mean() == pytest.approx((x["zeros"] == 0).mean(), abs=0.02)
        real, fake = (
            t.iloc[:, :6].assign(shade=t["shade"].cat.codes).astype(float).rank() for t in (x, copy)
        )
        joint = pd.concat([real, fake], axis=1).corr().to_numpy()
        apart = ~np.eye(6, dtype=bool)
        assert np.abs(joint[:6, :6] - joint[6:, 6:]).max() < 0.12
        assert np.abs(joint[:6, :6] - joint[:6, 6:])[apart].max() < 0.12
        assert np.diag(joint[:6, 6:]).max() < 0.85


@pytest.mark.parametrize("model", ["gaussian", "factor", "scit", "autoencoder"])
def test_each_named_model_copies_a_factor_table(model):
    x = three_factors(600, 40, np.random.default_rng(0))[0]
    modelled = checked(x, knockoffs={"model": model, "groups": "none"})
    knockoffs = modelled.knockoffs
    assert knockoffs.model == model
    assert np.median(knockoffs.diagnostics.separation) > 0.05
    assert np.abs(np.corrcoef(x.T) - np.corrcoef(drawn(modelled).T)).mean() < 0.05


def test_knockoffs_do_not_share_the_stream_that_made_x():
    x = np.random.default_rng(0).standard_normal((500, 10))
    (copy,) = raystab.make_knockoffs(x, seed=0)
    assert np.abs(np.corrcoef(x.T, copy.T)[:10, 10:]).max() < 0.25


@pytest.mark.parametrize("model", ["gaussian", "copula", "sequential"])
def test_copies_follow_a_covariate_through_a_curve(model):
    rng = np.random.default_rng(0)
    age = rng.uniform(-2, 2, 800)
    x = pd.DataFrame(np.cos(2 * age)[:, None] + 0.5 * rng.standard_normal((800, 3))).assign(age=age)
    (copy,) = raystab.make_knockoffs(x, covariates=["age"], config={"knockoffs": {"model": model}})
    assert copy["age"].equals(x["age"])
    assert np.corrcoef(copy[0], np.cos(2 * age))[0, 1] == pytest.approx(
        np.corrcoef(x[0], np.cos(2 * age))[0, 1], abs=0.06
    )


def test_duplicates_sums_and_curved_relations_become_groups():
    x, y = table(600)
    x = x.assign(twin=x["a"], total=x["noise0"] + x["noise1"] + x["noise2"])
    x["square"] = x["noise5"] ** 2 + 0.1 * np.random.default_rng(5).standard_normal(600)
    result = raystab.select(x, y, config=LASSO)
    groups = {
        frozenset(names) for _, names in result.table.groupby("group")["feature"] if len(names) > 1
    }
    assert groups == set(
        map(
            frozenset,
            [("a", "twin"), ("noise0", "noise1", "noise2", "total"), ("noise5", "square")],
        )
    )
    assert {"a", "twin"} <= set(result.selected)


def test_shares_of_a_whole_do_not_collapse_into_one_group():
    x = np.random.default_rng(0).dirichlet(np.ones(60), 400)
    assert checked(x).hypotheses.count > 40


def test_diagnostics_refute_a_wrong_model():
    x = autoregressive(800, 40, np.random.default_rng(0))[0]
    sound = checked(x)
    assert sound.knockoffs.diagnostics.passed
    assert not checked(x, knockoffs={"model": "factor"}).knockoffs.diagnostics.flagged < 0.3
    alone = np.arange(40)
    assert (
        diagnose(sound.features, Drawn(3 + drawn(sound)[None]), alone, sound.rows).off_support == 1
    )


def test_auto_moves_on_from_a_model_that_fails(monkeypatch):
    monkeypatch.setattr(choice, "_candidates", lambda *_: ["factor", "gaussian"])
    knockoffs = checked(
        autoregressive(800, 40, np.random.default_rng(0))[0], knockoffs={"groups": "none"}
    ).knockoffs
    assert knockoffs.model == "gaussian"
    assert "factor" in knockoffs.rejected[0]


def test_a_table_that_no_model_can_copy_is_refused():
    angle = np.random.default_rng(0).uniform(0, 7, (1000, 4))
    with pytest.raises(raystab.InputError, match="No model gives trustworthy"):
        raystab.make_knockoffs(np.hstack([np.sin(angle), np.cos(angle)]))


def test_a_wide_table_is_split_where_its_columns_are_unrelated():
    rng = np.random.default_rng(0)
    x = np.hstack([autoregressive(200, 100, rng)[0] for _ in range(14)])
    modelled = checked(x)
    assert "blocks" in modelled.knockoffs.detail
    neighbours = [np.mean(x[:, 1:] * other[:, :-1]) for other in (x, drawn(modelled))]
    assert neighbours[1] == pytest.approx(neighbours[0], abs=0.04)


def test_blinding_is_undone_and_differs_by_draw():
    keys, scores = Keys(0, Hypotheses.alone(30), 4), np.random.default_rng(0).random((4, 30))
    blind = np.empty_like(scores)
    blind[keys.places(1), np.arange(30)] = scores
    assert (keys.unblind(blind, 1) == scores).all()
    assert (keys.unblind(blind, 2) != scores).mean() > 0.5


def test_a_group_hides_in_one_slot():
    x, y = table()
    study = raystab.Study(x, y, groups=[list(x)])
    tasks = [study.task(draw).x for draw in range(8)]
    real = [
        [(slot == study.source.unblinded().x[0]).all() for slot in task].index(True)
        for task in tasks
    ]
    assert set(real) == {0, 1}


@pytest.mark.parametrize("model", ["gaussian", "copula", "sequential", "scit", "factor"])
def test_a_sampler_that_was_shipped_draws_the_same_copies(model):
    sampler = checked(table()[0], knockoffs={"model": model}).knockoffs.fitted[0].sampler
    here, there = (
        s.draw(np.random.default_rng(0)) for s in (sampler, pickle.loads(pickle.dumps(sampler)))
    )
    assert (here == there).all()
    assert (here != sampler.draw(np.random.default_rng(1))).mean() > 0.5


def test_rows_lend_their_cells_to_near_rows_with_the_same_gaps():
    rng = np.random.default_rng(0)
    fitted, patterns = np.arange(400.0)[None], np.arange(400) % 2
    lenders = donors(fitted, patterns, 50, rng)
    assert (np.sort(lenders) == np.arange(400)).all()
    assert (patterns[lenders] == patterns).all()
    assert np.abs(lenders - np.arange(400)).max() < 32
    assert np.mean(lenders == np.arange(400)) == pytest.approx(1 / 12.5, abs=0.01)


def test_diagnostics_see_a_fault_in_every_other_row():
    x = autoregressive(10_000, 6, np.random.default_rng(0))[0]
    sound, alone = checked(x), np.arange(6)
    copy = drawn(sound).copy()
    copy[1::2] = np.random.default_rng(1).standard_normal((5000, 6))
    assert not diagnose(sound.features, Drawn(copy[None]), alone, sound.rows).passed
