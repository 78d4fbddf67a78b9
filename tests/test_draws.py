"""One list from many draws."""

import numpy as np
import pandas as pd
import pytest
from helpers import KINDS, outcome_of, table

import raystab
from raystab.simulate.designs import Design, linear, mean_jaccard, power_and_fdp

X, Y = table()
FEW = {"knockoffs": {"draws": 12}}
WEAK = Design(200, 50, 12, lambda z, rng: 0.25 * linear(z, rng))


def test_draws_have_their_own_knockoffs_folds_and_seeds():
    first, second = map(raystab.Study(X, Y).task, range(2))
    assert not np.array_equal(np.sort(first.x, axis=0), np.sort(second.x, axis=0))
    assert (first.folds != second.folds).any()
    assert first.seed != second.seed


@pytest.mark.parametrize(
    ("config", "shape", "draws", "copies"),
    [
        ({}, (200, 60), 100, 1),
        ({}, (1000, 500), 20, 1),
        ({}, (2000, 1000), 12, 1),
        ({"fdr": 0.05}, (2000, 1000), 12, 2),
        ({"knockoffs": {"draws": 150}}, (200, 60), 150, 1),
        ("exact", (200, 60), 1, 4),
        ("lasso", (200, 60), 1, 4),
        ("gyawali_pima", (200, 60), 1, 5),
    ],
)
def test_the_number_of_draws_follows_the_tables_size(config, shape, draws, copies):
    study = raystab.Study(*table(*shape), config)
    assert (study.draws, study.copies) == (draws, copies)


@pytest.mark.parametrize(
    ("config", "exact"),
    [(FEW, False), ("exact", True), ({"knockoffs": {"draws": 3, "combine": "evalues"}}, True)],
)
def test_a_run_says_which_guarantee_it_has(config, exact):
    result = raystab.select(X, Y, config=config)
    assert set(result.selected[:3]) == {"a", "b", "c"}
    assert result.table["frequency"][:3].tolist() == [1, 1, 1]
    page = result._repr_html_()
    assert (result.exact, "with a finite-sample guarantee" in page) == (exact, exact)
    assert ("no finite-sample proof" in page) != exact


def test_q_values_and_frequencies_differ_and_the_edge_is_labelled():
    sample = WEAK.sample(np.random.default_rng(1))
    result = raystab.select(sample.x, sample.y, config=FEW)
    found = result.ranked.query("selected")
    assert found["q_value"].is_monotonic_increasing
    assert min(found["q_value"].nunique(), found["frequency"].nunique()) >= 3
    assert "&gt;near the edge&lt;" in result._repr_html_()


@pytest.mark.parametrize("kind", KINDS)
def test_the_order_and_names_of_columns_and_the_order_of_rows_change_nothing(kind):
    rng = np.random.default_rng(0)
    x = X.assign(
        twin=X["a"] + 0.1 * X["noise1"], site=rng.choice(list("pqr"), 200), age=X["c"] ** 2
    )
    x = x.assign(flag=X["noise2"] > 0, noise3=X["noise3"].mask(rng.random(200) < 0.1))
    y = outcome_of(kind, Y)
    other = x.sample(frac=1, random_state=1).sample(frac=1, axis=1, random_state=2).add_prefix("z")
    first = raystab.select(x, y, covariates=["age", "noise4"], config=FEW)
    second = raystab.select(other, y, covariates=["znoise4", "zage"], config=FEW)
    tables = first.table.assign(feature="z" + first.table["feature"]), second.table
    shown = ["selected", "q_value", "statistic", "frequency"]
    pd.testing.assert_frame_equal(*(t.set_index("feature").sort_index()[shown] for t in tables))


def test_order_changes_nothing_where_rows_repeat_and_columns_have_equal_counts():
    rng = np.random.default_rng(0)
    x = rng.permuted(np.tile(np.arange(300)[:, None] < 40, 8), axis=0) * 1.0
    y, rows = x[:, 0] + rng.standard_normal(300), rng.permutation(300)
    first, second = (
        raystab.select(*data, config=FEW) for data in ((x, y), (x[rows, ::-1], y[rows]))
    )
    assert (first.scores == second.scores[..., ::-1]).all()


@pytest.mark.statistical
def test_more_draws_steady_the_list():
    def agreement(draws, sample):
        config = {"knockoffs": {"draws": draws}}
        runs = [raystab.select(sample.x, sample.y, config=config, seed=seed) for seed in range(3)]
        return mean_jaccard([set(run.selected) for run in runs])

    samples = [WEAK.sample(np.random.default_rng(seed)) for seed in range(6)]
    one, many = (np.mean([agreement(draws, s) for s in samples]) for draws in (1, 48))
    assert many > max(0.75, one + 0.2)


@pytest.mark.statistical
@pytest.mark.parametrize("signals", [0, 1, 12])
def test_the_pooled_list_holds_its_fdr(signals):
    design, found = Design(200, 50, signals, WEAK.mean), []
    for seed in range(60):
        sample = design.sample(np.random.default_rng(seed))
        result = raystab.select(sample.x, sample.y, 0.2, config=FEW, seed=seed)
        found.append(power_and_fdp(result.table["selected"], sample.signals))
    power, fdr = np.mean(found, axis=0)
    assert fdr <= 0.2 + 2 * np.std(found, axis=0)[1] / 60**0.5
    assert power > 0.4 or not signals
