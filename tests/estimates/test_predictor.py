import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import KINDS, exits, outcome_of, table, visits
from sklearn.metrics import r2_score

import raystab
from raystab.assessment import Assessment

QUICK = {"knockoffs": {"draws": 12}}


def cohort(seed, n=300):
    x, y = table(n, 6, seed)
    x["diet"] = np.array(["fish", "meat", "plants"])[np.arange(n) % 3]
    x["smoker"], x["site"] = np.where(np.arange(n) % 5 < 2, "Yes", "No"), 1 + np.arange(n) % 4
    x["ticked"] = np.where(np.arange(n) % 7 < 3, 1, np.nan)
    y += 2 * (x["diet"] == "meat") + (x["smoker"] == "Yes") + x["site"] + x["ticked"].fillna(0)
    return x.assign(y=y)


@pytest.fixture(scope="module")
def result():
    return raystab.select(cohort(1), "y", covariates=["site"], config=QUICK)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_predicts_and_replicates_after_saving(kind):
    (x, y), (new, new_y) = table(300), table(300, seed=2)
    result = raystab.select(x, outcome_of(kind, y), config=QUICK)
    result.save("run")
    predicted = raystab.load("run").predict(new[result.selected])
    assert predicted.equals(result.predict(new))
    if kind == "multiclass":
        assert np.allclose(predicted.sum(axis=1), 1)
        predicted = predicted["high"]
    assert predicted.corr(new_y, "spearman") > 0.9
    performance, replication = result.validate(new, outcome_of(kind, new_y))
    assert performance["value"]["discoveries"] > 0.85 > 0.51 > performance["value"].iloc[1]
    assert set(replication.query("replicated")["feature"]) == set("abc")
    if kind == "survival":
        chance = result.predict(new, time=1)
        assert chance.mean() == pytest.approx(np.mean(new_y > 0), abs=0.05)


def test_a_cell_means_the_same_however_it_is_typed_and_whatever_comes_with_it(result):
    new = cohort(2)
    expected = result.predict(new)
    assert r2_score(new["y"], expected) > 0.93
    typed = new.assign(
        a=new["a"].map(lambda v: f"{v:.4f}".replace(".", ",")),
        diet=new["diet"].str.upper() + " ",
        smoker=new["smoker"].str[0],
        site=new["site"].astype(float),
    )
    assert result.predict(typed.iloc[::-1, ::-1])[::-1].equals(expected)
    for row in range(7):
        assert result.predict(typed.iloc[[row]]).item() == pytest.approx(expected[row])


def test_gaps_unseen_labels_and_missing_columns(result):
    row = cohort(2).iloc[[0] * 4]
    with pytest.warns(UserWarning, match=r"diet: a label that the predictor lacks .* in 1 of"):
        fish, meat, unseen, gap = result.predict(row.assign(diet=["fish", "meat", "air", None]))
    assert fish < unseen == gap < meat
    with pytest.warns(UserWarning, match="-999 is a code"):
        code, gap, mean, _ = result.predict(row.assign(a=[-999, None, cohort(1)["a"].mean(), 1]))
    assert code == gap == pytest.approx(mean)
    with pytest.warns(UserWarning, match="check the units"):
        result.predict(row.assign(a=500.5))
    with pytest.raises(
        raystab.InputError, match=r"lacks 1 of .* needs: diet. Did you mean 'diets'"
    ):
        result.predict(row.rename(columns={"diet": "diets"}))
    with pytest.warns(UserWarning, match="'SITE' for 'site'"):
        assert result.predict(row.rename(columns=str.upper)).equals(result.predict(row))
    with pytest.raises(raystab.InputError, match="'high' is not a number"):
        result.predict(row.assign(a="high"))


def test_nothing_stored_holds_a_row():
    x = cohort(1)
    x.loc[7, ["diet", "a"]] = "secret diet", 4.123456
    result = raystab.select(x, "y", config=QUICK)
    result.save("run")
    assert {"diet", "a"} <= set(result.selected)
    stored = result.estimates.model_dump_json()
    assert "secret" not in stored and "4.1234" not in stored and len(stored) < 15_000
    assert pickle.loads(pickle.dumps(result)).performance is None


def test_the_first_table_is_not_taken_for_another(result):
    with pytest.warns(UserWarning, match="rows that the predictor was fitted on"):
        result.validate(cohort(1)[::-1])


def test_subjects_in_another_table_are_treated_as_in_the_first():
    x, y, who = visits()
    x = x.assign(who=who, y=y - 2 * x["a"].groupby(who).transform("mean"))
    result = raystab.select(x, "y", subject="who", config=QUICK)
    with pytest.warns(UserWarning, match="fitted on"):
        again = result.validate(x[::-1]).replication.set_index("feature")["effect"]
    assert again.to_dict() == pytest.approx(
        result.effects.set_index("feature")["refit"].to_dict(), rel=0.01
    )


def test_only_a_discovery_that_goes_the_same_way_replicates(result):
    new = cohort(2)
    found = result.validate(new.assign(b=-new["b"], c=new["noise0"])).replication
    found = found.set_index("feature")
    assert found["replicated"][["a", "diet", "b", "c"]].tolist() == [True, True, False, False]
    assert found.loc["b", "effect_low"] < 1 < found.loc["b", "effect_high"]


def test_performance_is_computed_on_request_and_is_that_of_new_rows():
    (x, y), (new, new_y) = table(200, 8), table(3000, 8, seed=2)
    result = raystab.select(x, y > 0, covariates=["c"], config=QUICK)
    assert result.estimates.performance is None
    reported, fresh = result.performance, result.validate(new, new_y > 0).performance
    assert list(reported.index) == ["discoveries", "covariates alone", "all columns"]
    for model, value in fresh["value"].items():
        assert reported.loc[model, "low"] < value < reported.loc[model, "high"]
    result.save("run")
    assert raystab.load("run").performance.equals(reported)
    assert Path("run/performance.csv").exists() and Path("run/figures/calibration.svg").exists()


def test_no_fold_sees_its_own_outcomes_or_subjects():
    x, y, who = visits(40, 6)
    study = raystab.Study(x, y, QUICK, subject=who)
    folds = (first := Assessment.of(study)).folds.folds
    assert (pd.Series(folds).groupby(who).nunique() == 1).all()
    study.data.outcome.values.flags.writeable = True
    before = first.held(0).scores
    study.data.outcome.values[folds == 0] *= -1
    assert np.array_equal(first.held(0).scores, before)


def test_an_empty_list_predicts_from_the_covariates():
    x, y = table(200, 8)
    result = raystab.select(
        x.drop(columns=["b", "c"]), y, 0.01, ["a"], config={"search": {"learner": "lasso"}}
    )
    assert not result.selected and "raystab plan" in result.why_empty
    assert result.predict(x[["a"]]).corr(x["a"]) == pytest.approx(1)


def test_the_depth_of_counts_is_computed_for_new_rows():
    rng = np.random.default_rng(0)
    rates, depth = np.exp(0.5 * rng.standard_normal((400, 24))), np.exp(rng.normal(4, 1, (400, 1)))
    x, y = pd.DataFrame(rng.poisson(rates * depth)).add_prefix("g"), np.log(depth[:, 0])
    result = raystab.select(x[:200], y[:200] + 0.1 * rng.standard_normal(200), config=QUICK)
    assert r2_score(y[200:], result.predict(x[200:])) > 0.9
    with pytest.raises(raystab.InputError, match="lacks 1"):
        result.predict(x.drop(columns="g23"))


def test_the_command_writes_predictions_and_judges_them(result, capsys):
    result.save("run")
    new = cohort(2).assign(patient_id=[f"=p{i}" for i in range(300)])
    new.to_csv("new.csv", index=False, sep=";", decimal=",")
    code, text = exits(capsys, "predict", "run", "new.csv")
    assert code == 0 and "R squared" in text and "6 of 6 replicate" in text
    written = pd.read_csv("new-predictions.csv")
    assert written["predicted y"].to_numpy() == pytest.approx(result.predict(new), rel=1e-5)
    assert written["patient_id"][0] == "'=p0"
    new[:3].drop(columns="y").to_excel("new.xlsx", index=False)
    assert "nothing is overwritten" in exits(capsys, "predict", "run", "new.xlsx")[1]
    code, text = exits(capsys, "predict", "run", "new.xlsx", "--out", "few.csv")
    assert code == 0 and "replicate" not in text
    assert pd.read_csv("few.csv")["predicted y"].equals(written["predicted y"][:3])
