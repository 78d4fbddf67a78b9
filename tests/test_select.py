import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import LASSO, SMALL_NETS, shared, table

import raystab
from raystab.learners.task import Epoch
from raystab.simulate.designs import Design, linear, power_and_fdp

X, Y = table()


def same(a, b):
    return a.selected == b.selected and np.array_equal(a.scores, b.scores)


def test_the_result_names_the_signals_and_their_directions():
    result = raystab.select(X, Y)
    assert set(result.selected) == {"a", "b", "c"}
    assert result.table["feature"].tolist() == result.table["group"].tolist() == list(X)
    assert result.table["direction"][:3].tolist() == ["positive", "negative", "positive"]
    assert not result.exploratory
    assert result.explore(fdr=0.3).exploratory


def test_the_report_tells_lines_from_curves_and_interactions():
    x, y = table(600)
    y = x["a"] + x["b"] ** 2 + 1.5 * x["c"] * x["noise0"] + (y - x["a"] + x["b"] - x["c"])
    acts = raystab.select(x, y).table["acts"]
    assert acts[0] == "linear"
    assert acts[1] == "non-linear"
    assert "with other features" in acts[2]


def test_units_and_labels_change_nothing():
    base = raystab.select(X, Y)
    assert same(base, raystab.select(X.assign(a=X["a"] * 1e4, b=X["b"] + 1e6), Y / 1000 + 1000))
    codings = [(0, 1), (1, 2), (False, True), ("M", "B")]
    results = [raystab.select(X, np.where(Y > 0, yes, no)) for no, yes in codings]
    assert all(same(results[0], other) for other in results)


def test_one_wild_value_does_no_harm():
    assert "a" in raystab.select(X.assign(a=X["a"].mask(X.index == 5, 1e9)), Y).selected
    assert set(raystab.select(X, Y.mask(Y.index == 5, 1e9)).selected) == {"a", "b", "c"}


def test_the_seed_alone_decides():
    first = raystab.select(X, Y, config={"cluster": {"workers": 1}})
    assert not same(first, raystab.select(X, Y, seed=1))
    assert same(first, raystab.select(X, Y, config={"cluster": {"workers": 2}}))


def test_noise_gives_nothing_with_the_reason_and_a_ranking():
    x = table(150, 50)[0]
    results = [
        raystab.select(x, np.random.default_rng(k + 10).standard_normal(150), seed=k)
        for k in range(5)
    ]
    empty = [result for result in results if not result.selected]
    assert len(empty) >= 4
    assert "Nothing is selected" in empty[0].why_empty
    assert empty[0].ranked["statistic"].is_monotonic_decreasing


@pytest.mark.statistical
def test_fdr_holds_on_a_seeded_simulation():
    design = Design(150, 40, 10, lambda z, rng: 0.4 * linear(z, rng))
    found = []
    for seed in range(60):
        sample = design.sample(np.random.default_rng(seed))
        result = raystab.select(sample.x, sample.y, fdr=0.2, seed=seed, config=LASSO)
        found.append(power_and_fdp(result.table["selected"], sample.signals))
    power, fdr = np.mean(found, axis=0)
    assert fdr <= 0.2 + 2 * np.std(found, axis=0)[1] / 60**0.5
    assert power > 0.6


def test_a_learner_that_favours_slot_0_wins_evenly_over_the_slots(monkeypatch):
    def biased(task, settings, search, device):
        importances = np.zeros((len(settings), *task.x.shape[:2]))
        importances[:, 0] = 1
        yield Epoch(np.ones(len(settings)), importances)

    monkeypatch.setattr("raystab.learners.lasso.train", biased)
    x = np.random.default_rng(0).standard_normal((4, 50, 800))
    result = raystab.select(x[0], x[0, :, 0], knockoffs=x[1:], config=LASSO)
    assert np.abs(np.bincount(result.scores[0, 0].argmax(axis=0)) - 200).max() < 45
    assert not result.selected


def test_a_diverged_setting_is_reported_and_left_out():
    result = raystab.select(X, Y, config={"search": SMALL_NETS | {"lambdas": [0.003, 1e39]}})
    assert [setting["params"]["lambda"] for setting in result.diverged] == [1e39]
    assert not any(result.diverged[0]["weights"].values())
    assert set(result.selected[:3]) == {"a", "b", "c"}


@pytest.mark.parametrize(
    "groups",
    [
        {"pair": ["a", "noise0"]},
        [["a", "noise0"]],
        [0, 1, 2, 0, *range(4, 12)],
        {"a": "g", "noise0": "g"},
    ],
)
def test_a_group_of_the_users_is_selected_whole(groups):
    result = raystab.select(X, Y, groups=groups, config=LASSO)
    assert {"a", "noise0"} <= set(result.selected)
    assert result.table["group"].nunique() == 11


def test_no_groups_and_the_users_knockoffs_switch_grouping_off():
    x = X.assign(twin=X["a"], site=list("pqrs") * 50)
    assert raystab.select(x, Y, groups=None, config=LASSO).table["group"].nunique() == 14
    result = raystab.select(x, Y, knockoffs=raystab.make_knockoffs(x, 5), config=LASSO)
    assert (result.copies, result.table["group"].nunique()) == (5, 14)
    assert not result.table.set_index("feature").loc["twin", "resolved"]
    with pytest.raises(raystab.InputError, match="shape of X"):
        raystab.select(X, Y, knockoffs=np.zeros((200, 3)))


def test_a_confounder_given_as_a_covariate_hides_its_proxies():
    rng = np.random.default_rng(0)
    age = rng.uniform(-2, 2, 400)
    x = pd.DataFrame(age[:, None] ** 2 + rng.standard_normal((400, 8)))
    y = age**2 + 0.5 * rng.standard_normal(400)
    assert len(raystab.select(x, y).selected) >= 6
    assert len(raystab.select(x, y, covariates=pd.Series(age, name="age")).selected) <= 1


def test_a_category_is_one_hypothesis_and_gaps_are_allowed():
    site = np.array(list("pqrst") * 40)
    x = X.assign(site=site).mask(np.random.default_rng(0).random((200, 13)) < 0.05)
    result = raystab.select(x, Y + 2 * (site == "q"))
    assert set(result.selected[:4]) == {"a", "b", "c", "site"}
    assert len(result.table) == 13


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fdr": 10}, "fdr cannot be 10"),
        ({"fdr": 0}, "fdr cannot be 0"),
        ({"config": {"search": {"epocs": 3}}}, "Did you mean 'search.epochs'"),
        ({"config": {"epochs": 3}}, "Did you mean 'search.epochs'"),
        ({"config": {"knockoffs": {"copies": 0}}}, "knockoffs.copies cannot be 0"),
        ({"config": {"search": {"learner": "laso"}}}, "Did you mean 'lasso'"),
        ({"config": "deeplnk"}, "Did you mean 'deeplink'"),
        ({"groups": {"g": ["a", "bb"]}}, "Did you mean 'b'"),
    ],
)
def test_bad_settings_are_named(arguments, message):
    with pytest.raises(raystab.InputError, match=message):
        raystab.select(X, Y, **arguments)


@pytest.mark.system
def test_select_needs_no_ray_mlflow_optuna_or_captum():
    program = """
import sys
sys.modules.update(dict.fromkeys(["ray", "mlflow", "optuna", "captum"]))
import numpy as np, raystab
x = np.random.default_rng(0).standard_normal((100, 5))
result = raystab.select(x, x[:, 2])
result.save("run")
print(raystab.load("run").selected[0])
"""
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
        == "x2\n"
    )


@pytest.mark.parametrize(("n", "p"), [(10, 1), (12, 2), (15, 40), (200, 1)])
@pytest.mark.parametrize("shape", [np.positive, np.sign, np.exp])
def test_tiny_tables_run(n, p, shape):
    x = shape(np.random.default_rng(0).standard_normal((n, p)))
    result = raystab.select(x, x[:, 0] + 0.01 * np.arange(n) ** 0.5)
    assert len(result.table) == p
    assert n < 100 or result.selected == ["x0"]


@pytest.mark.statistical
def test_real_tables():
    pima = pd.read_csv(shared("pima/diabetes.csv"))
    assert {"Glucose", "BMI"} <= set(raystab.select(pima, pima.pop("Outcome")).selected)
    trial = pd.read_csv(shared("gbsg2/gbsg2.csv"))
    directions = (
        raystab.select(trial, trial[["time", "cens"]])
        .table.query("selected")
        .set_index("feature")["direction"]
    )
    assert (directions["pnodes"], directions["horTh"]) == ("positive", "negative")
    mice = pd.read_csv(shared("mice_protein/Data_Cortex_Nuclear.csv.gz"))
    groups = raystab.select(mice.iloc[:, :78], mice["Genotype"], config=LASSO).table.set_index(
        "feature"
    )["group"]
    assert groups["ARC_N"] == groups["pS6_N"]
    wide = pd.read_csv(shared("riboflavin/riboflavin.csv.gz"))
    assert (
        len(raystab.select(wide, wide.pop("y"), config={"knockoffs": {"draws": 2}}).table) == 4088
    )


def test_alternating_cases_and_controls_keep_their_directions():
    case = np.arange(30_000) % 2
    x = np.random.default_rng(0).standard_normal((30_000, 4)) + np.outer(case, [0.3, -0.3, 0.3, 0])
    directions = raystab.select(x, case, config=LASSO).table["direction"]
    assert directions[:3].tolist() == ["positive", "negative", "positive"]
