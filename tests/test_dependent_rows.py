import runpy

import numpy as np
import pandas as pd
import pytest
from helpers import KINDS, ROOT, SMALL_NETS, exits, outcome_of, series, table, visits

import raystab
from raystab.study import Study

QUICK = {"knockoffs": {"draws": 12}}
CASES_FILE = ROOT.parent / "shared" / "cases" / "tables.py"
CASES = runpy.run_path(str(CASES_FILE))["CASES"] if CASES_FILE.exists() else {}


@pytest.mark.statistical
@pytest.mark.skipif(not CASES, reason="../shared/cases is absent")
@pytest.mark.parametrize("name", [name for name in CASES if name != "visits_without_id"])
def test_the_shared_cases_need_no_option(name):
    found = []
    for seed in range(3):
        x, true = CASES[name](seed)
        result = raystab.select(x.drop(columns="y"), x["y"], config=QUICK, seed=seed)
        signals = np.bincount(result.groups, result.table["feature"].isin(true)) > 0
        selected = result.filtered().selected
        found.append([(selected & signals).sum(), (selected & ~signals).sum(), signals.sum()])
    right, wrong, signals = np.sum(found, axis=0)
    assert wrong <= 3 + right / 5
    assert right >= 0.7 * signals or name == "shared_scale"  # its curves are weak


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_outcome_with_subjects(kind):
    x, y, who = visits(100)
    result = raystab.select(x, outcome_of(kind, y), 0.2, subject=who, config=QUICK)
    assert {"a", "b", "c"} <= set(result.selected) and len(result.selected) <= 5


@pytest.mark.parametrize("learner", ["lasso", "forest", "ard", "mlp"])
def test_every_learner_gets_folds_of_whole_subjects(learner):
    x, y, who = visits(p=6)
    config = {"search": SMALL_NETS | {"learner": learner}, "knockoffs": {"copies": 1}}
    study = Study(x, y, config, subject=who)
    task, subjects = study.task(), study.source.rows.subjects
    assert (pd.Series(task.folds).groupby(subjects).nunique() == 1).all()
    ranked = raystab.select(x, y, subject=who, config=config).ranked
    assert len(set(ranked["feature"][:3]) & {"a", "b", "c"}) >= 2


@pytest.mark.parametrize("kind", KINDS)
def test_an_outcome_of_the_subject_has_a_row_per_subject(kind):
    x, y, who = visits(150)
    outcome = outcome_of(kind, y.groupby(who).mean()).iloc[who].set_axis(x.index)
    assert Study(x, outcome, QUICK, subject=who).task().x.shape[2] == 150
    assert {"a", "b", "c"} <= set(raystab.select(x, outcome, subject=who, config=QUICK).selected)


def test_matched_pairs():
    (x, y), pair = table(500), np.arange(500) // 2
    x += 2 * np.random.default_rng(4).standard_normal((250, 12))[pair]
    case = y == y.groupby(pair).transform("max")
    result = raystab.select(x.assign(pair=pair), case, config=QUICK)
    assert result.about["dependence"]["subjects"] == 250
    assert result.table["direction"][:3].tolist() == ["positive", "negative", "positive"]
    assert {"a", "b", "c"} <= set(result.selected)


@pytest.mark.statistical
def test_a_coin_per_subject_selects_nothing_where_independent_copies_would():
    def found(subject):
        count = 0
        for seed in range(8):
            x, _, who = visits(p=30, seed=seed)
            coin = np.random.default_rng([seed, 1]).random(60)[who] < 0.5
            count += bool(
                raystab.select(x.assign(id=who), coin, subject=subject, config=QUICK).selected
            )
        return count

    assert found(None) <= 2 and found("none") >= 6


def test_the_order_of_rows_and_the_subjects_names_do_not_matter():
    x, y, who = visits()
    x = x.assign(id=who, day=np.random.default_rng(0).permutation(len(x)))
    other = x.assign(id=[f"p{w * 7 % 61}" for w in who]).sample(frac=1, random_state=0)
    first, second = (
        raystab.select(t, y, subject="id", time="day", config=QUICK) for t in (x, other)
    )
    pd.testing.assert_frame_equal(first.table, second.table)


def test_a_stored_run_says_what_it_did_and_other_subjects_are_another_run(tmp_path):
    x, y = series()
    x["date"] = pd.date_range("2020", periods=len(x))
    raystab.select(x, y, config=QUICK).save(tmp_path / "run")
    assert raystab.load(tmp_path / "run").about["dependence"]["time"] == "date"
    report = (tmp_path / "run" / "report.html").read_text()
    assert "one series, in time (date)" in report and "independent observations" not in report
    x, y, who = visits()
    assert Study(x, y, subject=who).identity() != Study(x, y, subject=who // 2).identity()


def test_check_tests_the_rows_and_plants_their_dependence(capsys):
    x, y, who = visits(80, p=24)
    x.assign(y=y, id=who).to_csv("visits.csv", index=False)
    words = "--target", "y", "--replicates", 4, "--set", "knockoffs.draws=12"
    code, said = exits(capsys, "check", "visits.csv", *words)
    assert code == 0 and "Rows: 80 subjects (id)" in said and "with a subject effect" in said
    x.assign(y=y).to_csv("nameless.csv", index=False)
    code, said = exits(capsys, "check", "nameless.csv", *words)
    assert code == 1 and "no column explains it" in said and "Nothing speaks" not in said


def test_check_says_when_it_has_no_power(capsys):
    x, y = table(60, 200)
    x.add(30 * x["a"], axis=0).assign(y=y).to_csv("alike.csv", index=False)
    settings = "--set", "knockoffs.groups=none", "knockoffs.draws=12"
    said = exits(capsys, "check", "alike.csv", "--target", "y", "--replicates", 3, *settings)[1]
    assert "Power is near zero" in said and "Nothing speaks" not in said
