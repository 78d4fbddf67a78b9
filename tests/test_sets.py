"""Discoveries among columns that could stand in for one another."""

import numpy as np
import pandas as pd
import pytest
from helpers import shared

import raystab

QUICK = {"knockoffs": {"draws": 12}}


def linked(seed, n=300, p=40):
    """Neighbours correlate by 0.97, and x21 is nearly x20."""
    rng = np.random.default_rng(seed)
    covariance = 0.97 ** np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    x = rng.standard_normal((n, p)) @ np.linalg.cholesky(covariance).T
    x[:, 21] = x[:, 20] + 0.01 * rng.standard_normal(n)
    return pd.DataFrame(x).add_prefix("x"), rng


def sets(result):
    chosen = result.ranked[result.ranked["selected"]]
    return [part["feature"].tolist() for _, part in chosen.groupby("group", sort=False)]


def test_a_discovery_is_one_column_or_those_that_cannot_be_told_apart(tmp_path):
    x, rng = linked(0)
    y = 2 * x["x5"] + 2 * x["x20"] + rng.standard_normal(len(x))
    result = raystab.select(x, y, config=QUICK)
    assert sorted(map(sorted, sets(result))) == [["x20", "x21"], ["x5"]]
    table = result.table.set_index("feature")
    assert table.groupby("group")["share"].sum().to_numpy() == pytest.approx(1)
    assert table.loc["x20", "share"] == pytest.approx(0.5, abs=0.25)
    assert table.loc["x5", "found_by"] == "both"
    assert sets(raystab.select(x.iloc[::-1, ::-1], y[::-1], config=QUICK, seed=1)) == sets(result)
    result.save(tmp_path / "run")
    pd.testing.assert_frame_equal(raystab.load(tmp_path / "run").table, result.table)


@pytest.mark.parametrize(
    "options", [{"groups": None}, {"groups": [["x4", "x5", "x6"]]}, {"config": "exact"}]
)
def test_own_groups_and_the_exact_list_are_left_as_they_are(options):
    x, rng = linked(0)
    result = raystab.select(
        x, 2 * x["x5"] + rng.standard_normal(len(x)), **{"config": QUICK} | options
    )
    assert (result.groups == result.hypotheses).all()
    assert set(result.table["found_by"]) <= {"", "knockoffs"}
    assert result.table.groupby("group")["share"].transform("max")[5] == result.table["share"][5]


@pytest.mark.parametrize("kind", ["curved", "product", "binary", "classes", "survival", "subjects"])
def test_sets_hold_the_signal_for_every_shape_and_outcome(kind):
    x, rng = linked(1, n=500)
    noise, who = rng.standard_normal(len(x)), np.arange(len(x)) // 4
    score = 1.5 * x["x30"] + noise
    y = {
        "curved": x["x30"].abs() + noise / 2,
        "product": x["x30"] * x["x2"] + noise,
        "binary": score > 0,
        "classes": pd.cut(score, [-99, -1, 1, 99], labels=list("abc"), ordered=False),
        "survival": (np.exp(score), rng.random(len(x)) < 0.7),
        "subjects": score + noise[who],
    }[kind]
    found = sets(raystab.select(x, y, config=QUICK, subject=who if kind == "subjects" else None))
    assert any("x30" in members and len(members) <= 3 for members in found)


@pytest.mark.statistical
def test_the_fdr_over_sets_holds():
    x, scores = linked(2)[0], []
    for seed in range(16):
        rng = np.random.default_rng(seed)
        signals = np.isin(np.arange(40), rng.choice(40, 2, replace=False))
        y = 0.5 * x.loc[:, signals].sum(axis=1) + rng.standard_normal(len(x))
        scores.append(raystab.select(x, y, config=QUICK, seed=seed).filtered().score(signals))
    power, fdr = np.mean(scores, axis=0)
    assert power > 0.6
    assert fdr <= 0.1 + 2 * np.std(scores, axis=0)[1] / 4


def test_real_genotypes_give_a_set_for_each_true_variant():
    table = pd.read_csv(shared("n3finemapping/n3.csv.gz"))
    found = sets(raystab.select(table.iloc[:, 2:], table["y1"], config=QUICK))
    true = {"snp403", "snp653", "snp773"}
    assert [len(true.intersection(members)) for members in found] == [1, 1, 1]
