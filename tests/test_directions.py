import numpy as np
import pandas as pd
import pytest
from helpers import table, visits

import raystab
from raystab.reporting import terminal

QUICK = {"knockoffs": {"draws": 12}}


def described(x, y, column="meaning", **more):
    return raystab.select(x, y, config=QUICK, **more).table.set_index("feature")[column]


def test_the_outcomes_level_is_named_in_the_table_and_the_terminal(capsys):
    x, y = table(400)
    result = raystab.select(x, np.where(y > 0, "case", "control"), config=QUICK)
    assert result.table["meaning"][:2].tolist() == ["higher in case", "lower in case"]
    terminal.show_selection(result)
    assert "lower in case" in capsys.readouterr().out


def test_a_features_level_is_named_and_its_order_is_kept():
    x, y = table(400)
    x["a"] = np.where(x["a"] > 0, "high", "low")
    x["b"] = pd.qcut(x["b"], 3, labels=["small", "medium", "large"])
    x["c"] = pd.qcut(x["c"], 3, labels=["red", "blue", "green"]).astype(str)
    assert described(x, y)[:3].tolist() == [
        "y is higher with high",
        "y is higher with a level nearer small",
        "y is highest with green, lowest with red",
    ]


def test_a_member_of_a_group_has_its_own_sign_or_none():
    x, _ = table(400)
    x["b"], x["twin"] = 0.95 * x["a"] + 0.3 * x["b"], x["c"]
    x["noise1"] = 0.99 * x["noise0"] + 0.1 * x["noise1"]
    y = 2 * x["a"] - x["b"] + x["c"] + x["noise0"] + np.random.default_rng(7).standard_normal(400)
    found = described(x, y, "direction", groups=[["a", "b"], ["c", "twin"], ["noise0", "noise1"]])
    assert found[["a", "b", "c", "twin"]].tolist() == ["positive", "negative"] + ["positive"] * 2
    assert found["noise1"] == "unclear"
    assert described(x, y)["b"] == "y falls with it, other things equal"


def test_a_marker_names_its_class():
    x, _ = table(450)
    kind = np.array(["B", "NK", "T"])[np.arange(450) % 3]
    x["a"] += 2 * (kind == "B")
    x["b"] -= 2 * (kind == "T")
    assert described(x, kind)[:2].tolist() == ["higher in B", "lower in T"]


def test_with_subjects_the_direction_is_not_that_of_their_levels():
    x, _, who = visits()
    level = x["a"].groupby(who).transform("mean")
    y = x["a"] - 3 * level + 0.2 * np.random.default_rng(7).standard_normal(len(x))
    assert x["a"].corr(y) < 0 and described(x, y, "direction", subject=who)["a"] == "positive"


@pytest.mark.parametrize("covariates", [["arm"], None])
def test_an_effect_that_reverses_between_arms_names_the_arm(covariates):
    x, y = table(600)
    treated = np.random.default_rng(7).random(600) < 0.65
    x["arm"] = np.where(treated, "drug", "placebo")
    y = y + x["noise0"] * np.where(treated, -1.0, 0.7) + treated
    row = raystab.select(x, y, covariates=covariates, config=QUICK).table.iloc[3]
    assert (row["selected"], row["direction"], row["meaning"]) == (
        True,
        "mixed",
        "reverses with arm",
    )
    assert row["acts"] == ("depends on arm" if covariates else "with other features")


def test_gaps_that_go_with_the_outcome_make_no_curve_of_a_binary_feature():
    x, y = table(600)
    x["a"] = (1.0 * (x["a"] > 1)).mask(y > 2)
    assert described(x, y, "acts")["a"].startswith("linear")
