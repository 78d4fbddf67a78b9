import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import table, visits

import raystab
from raystab.simulate.outcomes import as_given, outcome_from

QUICK = {"knockoffs": {"draws": 12}}
ENDS = ["effect_low", "effect", "effect_high"]


def select(x, y, **more):
    return raystab.select(x, y, config=QUICK, **more)


@pytest.mark.parametrize("kind", ["continuous", "binary", "survival", "count"])
def test_effects_are_in_the_columns_own_units(kind):
    x, _ = table(800, 8)
    x["b"] = np.where(x["b"] > 0, "yes", "no")
    eta = 0.8 * x["a"] - (x["b"] == "yes") + 0.5 * x["c"]
    y = as_given(outcome_from(kind, eta.to_numpy(), 0.5, np.random.default_rng(0)))
    result = select(x.assign(a=1000 + 100 * x["a"]), y, covariates=["c"])
    found = result.table.set_index("feature")[ENDS]
    for name, truth in (("a", 0.008), ("b", -1)):
        low, effect, high = found.loc[name]
        assert low < truth < high and effect == pytest.approx(truth, rel=0.3)
    assert found.drop(result.selected).isna().all(axis=None)
    assert result.effects.set_index("feature").loc["b", "unit"] == "yes against no"


def test_a_clear_effect_is_the_plain_refit_and_a_weak_one_is_shrunk():
    x, y = table(400)
    y = y + 0.07 * x["noise0"]
    result = select(x, y)
    refit = sm.OLS(y, sm.add_constant(x[result.selected])).fit()
    found = result.effects.set_index("feature")
    assert found["refit"].to_dict() == pytest.approx(refit.params[1:].to_dict(), rel=1e-4)
    assert found.loc["a", "effect"] == pytest.approx(refit.params["a"], rel=1e-4)
    assert 0 < found.loc["noise0", "effect"] < 0.99 * refit.params["noise0"]
    assert found.loc["noise0", "effect_low"] < refit.conf_int()[0]["noise0"] - 0.01


def test_a_category_has_a_row_for_each_level_and_a_group_one_effect():
    x, y = table(400)
    x["twin"], x["diet"] = x["a"], np.array(["fish", "meat", "plants"])[np.arange(400) % 3]
    result = select(x, y + 2 * (x["diet"] == "plants"))
    diet = result.effects.query("feature == 'diet'").set_index("unit")["effect"]
    assert diet.to_dict() == pytest.approx(
        {"plants against fish": 2, "meat against fish": 0}, abs=0.15
    )
    both = result.ranked.set_index("feature").filter(["a", "twin"], axis=0)["effect"]
    assert both.count() == 1 and both.sum() == pytest.approx(1, abs=0.1)


def test_errors_go_by_subject():
    x, y, who = visits(80)
    x["a"] = x["a"].groupby(who).transform("mean")
    y = x["a"] + 2 * np.random.default_rng(0).standard_normal(80)[who] + 0.1 * y
    by_subject, by_row = (
        select(x, y, subject=s).effects.set_index("feature").loc["a", "error"]
        for s in (who, "none")
    )
    assert by_subject > 1.7 * by_row


def test_a_curve_is_on_the_outcomes_scale_and_inside_its_band():
    x, y = table(600)
    result = select(x.assign(a=50 + 10 * x["a"]), 7 * (y - x["a"] + x["a"] ** 2))
    (curve,) = result.estimates.curves
    z = (np.array(curve["x"]) - 50) / 10
    truth = 7 * (z**2 - z[np.abs(curve["y"]).argmin()] ** 2)
    assert np.all((curve["low"] <= truth + 1e-6) & (truth - 1e-6 <= curve["high"]))
    assert np.median(np.subtract(curve["high"], curve["low"])) < 5
    assert "curves" in result.figures()


def test_a_rate_is_per_exposure_and_what_goes_with_the_exposure_is_null():
    x, _ = table(500)
    years = np.exp(x["b"] + 0.3 * x.pop("c")).rename("years")
    events = np.random.default_rng(0).poisson(years * np.exp(0.5 * x["a"]))
    result = select(x, events, exposure=years)
    assert result.about["outcome"]["summary"] == "count per years" and result.selected == ["a"]
    assert result.table.loc[0, "effect"] == pytest.approx(0.5, abs=0.06)
    assert result.predict(x.assign(years=years)).sum() == pytest.approx(events.sum(), rel=0.01)
    with pytest.warns(UserWarning, match="rates"):
        assert result.predict(x).name == "predicted y0 per years"
    with pytest.raises(raystab.InputError, match="whole numbers"):
        select(x, events / years, exposure=years)


def test_pairs_are_named_and_two_main_effects_are_no_pair():
    x, _ = table(600)
    x["noise3"] = 0.7 * x["noise2"] + 0.7 * x["noise3"]
    y = x["a"] * x["b"] - x["c"] * x["noise0"] + 2 * x["noise2"] ** 2 + np.exp(x["noise3"])
    pairs = select(x, y + np.random.default_rng(9).standard_normal(600)).pairs
    assert list(pairs)[:4] == ["first", "second", "q_value", "selected"]
    named = {"".join(sorted(row[:2])): row[-1] for row in pairs[pairs["selected"]].to_numpy()}
    assert set(named) == {"ab", "cnoise0"}
    assert "rises" in named["ab"] and "falls" in named["cnoise0"]


def test_a_feature_that_only_changes_the_arms_effect_is_named():
    x, y = table(800)
    x["arm"] = np.where(np.arange(800) % 2, "drug", "placebo")
    y = y + 0.11 * x["noise0"] * np.where(x["arm"] == "drug", 1, -1)
    (pair,) = select(x, y, covariates=["arm"]).pairs.query("selected").itertuples()
    assert (pair.first, pair.second) == ("noise0", "arm")
    assert "higher where arm is drug" in pair.meaning


def test_exploring_another_list_drops_the_estimates():
    result = select(*table())
    same, other = result.explore(ensemble="average"), result.explore(fdr=0.001)
    pd.testing.assert_frame_equal(same.effects, result.effects)
    assert other.effects.empty and other.performance is None
    with pytest.raises(raystab.InputError, match="exploring"):
        other.predict(table()[0])
