from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import exits, logged_runs, outcome_of, table

import raystab
from raystab.several import Several

QUICK = {"knockoffs": {"draws": 12}}


def outcomes():
    x, y = table(300, 8)
    noise = np.random.default_rng(4).standard_normal(300)
    gaps = np.arange(300) % 4
    ys = {
        "y": y.mask(gaps == 0),
        "a/b": (x["noise0"] + noise > 0).map({True: "ill", False: "well"}),
    }
    return x, pd.DataFrame(ys).assign(none=pd.Series(noise[::-1]).mask(gaps == 1))


def test_each_outcome_has_its_rows_its_list_and_a_place_in_the_joint_one(capsys):
    x, ys = outcomes()
    results = raystab.select_many(x, ys, config=QUICK)
    assert {name: (r.about["rows"], set(r.selected)) for name, r in results.items()} == {
        "y": (225, set("abc")),
        "a/b": (300, {"noise0"}),
        "none": (225, set()),
    }
    joint = results.table.query("selected")
    assert (joint["q_overall"] > joint["q_value"]).all() and joint["selected_overall"][:3].all()
    results.save("run")
    assert raystab.load("run").table.equals(results.table)
    assert raystab.load("run/a_b").selected == ["noise0"]
    assert Path("run/figures/heat_map.svg").exists()
    assert "4 discoveries for 3 outcomes" in exits(capsys, "show", "run")[1]
    x.to_csv("new.csv", index=False)
    assert exits(capsys, "predict", "run", "new.csv")[0] == 0
    assert pd.read_csv("new-predictions.csv").shape == (300, 4)


def test_outcomes_without_gaps_get_what_select_gives():
    x, y = table(150, 6)
    ys = {"level": y.to_numpy(), "life": outcome_of("survival", y)}
    results = raystab.select_many(x, ys, config=QUICK)
    assert results["level"].about["outcome"]["name"] == "level"
    assert np.array_equal(
        results["life"].scores, raystab.select(x, ys["life"], config=QUICK).scores
    )


def test_the_order_of_rows_and_outcomes_changes_nothing():
    x, ys = outcomes()
    whole = pd.concat([x, ys], axis=1)
    first = raystab.select_many(whole, ["y", "none", "a/b"], config=QUICK)["y"]
    other = raystab.select_many(whole[::-1], ["a/b", "none", "y"], config=QUICK)["y"]
    assert np.array_equal(first.scores, other.scores) and first.effects.equals(other.effects)


def test_copies_are_shared_and_follow_gaps_that_go_with_a_feature():
    x, ys = outcomes()
    ys["y"] = ys["y"].mask(x["noise1"] > 0)
    gappy, whole, _ = Several(x, dict(ys.items()), raystab.Config()).studies
    copies = [s.modelled.copies(np.random.default_rng(0))[0] for s in (gappy, whole)]
    assert np.array_equal(copies[0], copies[1][ys["y"].notna()])
    assert copies[0][:, 4].mean() == pytest.approx(x["noise1"][ys["y"].notna()].mean(), abs=0.1)


@pytest.mark.system
def test_one_run_gives_what_select_many_gives_and_resumes(capsys, database):
    x, ys = outcomes()
    pd.concat([x, ys], axis=1).to_csv("t.csv", index=False)
    words = "run t.csv --target y --target a/b --ignore none --set knockoffs.draws=12 --out run"
    code, text = exits(capsys, *words.split())
    assert code == 0 and "4 discoveries for 2 outcomes" in text and "AUC" in text
    stored, here = raystab.load("run"), raystab.select_many(x, ys[["y", "a/b"]], config=QUICK)
    assert stored.table.equals(here.table)
    assert stored["a/b"].performance.equals(here["a/b"].performance)
    assert {run.info.status for run in logged_runs(database)[0]} == {"FINISHED"}
    Path("run/a_b/result.json").unlink()
    assert exits(capsys, *words.split(), "--set", "performance=false")[0] == 0
    assert raystab.load("run").table.equals(here.table) and len(logged_runs(database)[0]) == 2
    assert exits(capsys, "log", "run")[0] == 0 and len(logged_runs(database)[0]) == 2
    assert "other outcomes" in exits(capsys, *words.split(), "--target", "c")[1]
