import numpy as np
import pandas as pd
import pytest
from helpers import series, shared, table, visits

import raystab
from raystab.table.arrangement import arrange
from raystab.table.rows import Rows
from raystab.table.turning import Turning
from raystab.table.whitening import Whitening


def arranged(x, y, **named):
    return arrange(x, y, raystab.Config(), **named)


def same_groups(found, who):
    return np.array_equal(pd.factorize(found)[0], pd.factorize(who)[0])


def test_turning_is_orthogonal_and_puts_each_mean_first():
    turning = Turning(np.array([1, 2, 2, 5, 300]), timed=True)
    x = np.random.default_rng(0).standard_normal((700, 310))
    turned = turning.turn(x)
    assert np.allclose(turning.back(turned), x)
    assert np.allclose(turned @ turned.T, x @ x.T)
    assert np.allclose(turned[:, turning.levels], turning.means(x) * np.sqrt(turning.sizes))
    assert np.allclose(turning.turn(x[0]), turned[0])


@pytest.mark.parametrize("timed", [False, True])
def test_whitening_leaves_noise_that_is_independent(timed):
    rng = np.random.default_rng(0)
    turning = Turning(np.array([3000]) if timed else np.full(500, 6), timed)
    x, noise = rng.standard_normal((5, 3000)), rng.standard_normal(3000)
    if timed:
        noise = pd.Series(noise).ewm(alpha=0.2).mean().to_numpy()
    else:
        noise = noise + turning.spread(2 * rng.standard_normal(500))
    white = Whitening.fit(turning, (3 * x[0] + noise)[None], np.ones((1, 3000)), x)
    assert pd.Series(noise).autocorr() > 0.6
    assert abs(pd.Series(white(noise)).autocorr()) < 0.08


def test_folds_and_samples_keep_subjects_whole_and_a_series_in_stretches():
    who, rng = visits()[2], np.random.default_rng(0)
    rows = Rows(len(who), who)
    for labels in (rows.folds(5, who % 2, rng), rows.held_out(50)):
        assert (pd.Series(labels).groupby(who).nunique() == 1).all()
    assert pd.crosstab(rows.folds(5, who % 2, rng), who % 2).min(axis=None) > 0
    time = rng.permutation(400).astype(float)
    folds = Rows(400, time=time).folds(5, np.zeros(400), rng)[time.argsort()]
    assert set(folds) == set(range(5)) and np.count_nonzero(np.diff(folds)) < 20


@pytest.mark.parametrize(
    "name, label",
    [
        ("patient_id", lambda who, _: who + 1001),
        ("Family", lambda who, _: [f"F{w}" for w in who]),
        ("tube", lambda who, at: [f"{w}_{a}" for w, a in zip(who, at, strict=True)]),
        ("tube", lambda who, at: [f"P{w:02}v{a}" for w, a in zip(who, at, strict=True)]),
        ("whose", lambda who, _: [f"name {w}" for w in who]),
        ("kode", lambda who, _: who * 37 % 101),
    ],
)
def test_a_repeating_identifier_is_the_subject_in_any_order(name, label):
    x, y, who = visits(p=30)
    x[name] = label(who, pd.Series(who).groupby(who).cumcount())
    order = np.random.default_rng(0).permutation(len(x))
    data, rows = arranged(x.iloc[order], y.iloc[order])
    assert same_groups(rows.subjects, who[order])
    assert name in data.notes[-1] and "60 subjects" in data.notes[-1]
    assert name not in data.features.names or name == "kode"


def test_the_subject_may_be_named_given_or_in_the_index():
    x, y, who = visits()
    for frame, given in (
        (x.assign(w=who), "w"),
        (x, who),
        (x.set_axis(pd.Index(who, name="w")), "w"),
    ):
        data, rows = arranged(frame, y.to_numpy(), subject=given)
        assert same_groups(rows.subjects, who) and data.features.names == list(x)
    assert arranged(x.assign(id=who), y, subject="none")[1].independent
    with pytest.raises(raystab.InputError, match="no column 'idd'"):
        arranged(x.assign(id=who), y, subject="idd")
    with pytest.raises(raystab.InputError, match="must hold dates or numbers"):
        arranged(x.assign(when="soon"), y, time="when")


def test_families_are_preferred_to_their_members_only_if_relatives_are_alike():
    x, y, who = visits(120, p=30)
    ids = {"person_id": who, "family_id": who // 3}
    assert arranged(x.assign(**ids), y)[1].subject_source == "person_id"
    x += np.random.default_rng(2).standard_normal((40, 30))[who // 3]
    assert arranged(x.assign(**ids), y)[1].subject_source == "family_id"


@pytest.mark.parametrize("code", [lambda s: s + 1, lambda s: np.array(list("ABCDEF"))[s]])
def test_a_site_that_shifts_the_columns_is_conditioned_on_as_labels(code):
    (x, y), rng = table(), np.random.default_rng(3)
    site = rng.integers(6, size=len(x))
    assert arranged(x.assign(site=code(site)), y + site)[0].covariates.names == []
    data, rows = arranged((x + rng.standard_normal((6, 12))[site]).assign(site=code(site)), y)
    assert rows.independent and "site" not in data.features.names
    assert (data.covariates.names, data.covariates.kinds) == (["site"], ["categorical"])


def test_a_date_is_the_time_only_if_the_rows_depend_on_it():
    dates = pd.date_range("2021-03-01", periods=300).strftime("%Y-%m-%d")
    x, y = series()
    data, rows = arranged(x.assign(seen=dates).sample(frac=1, random_state=0), y)
    assert rows.time_source == "seen" and data.left_out == {"seen": "the time"}
    x, y = table(300)
    assert arranged(x.assign(seen=dates), y)[1].independent
    by_outcome = dates[y.rank().astype(int) - 1]  # as a date of death is
    assert arranged(x.assign(seen=by_outcome), y)[1].independent


def test_a_subjects_rows_are_in_time_by_their_visit_or_their_order():
    x, y = series(600)
    who = np.arange(600) // 15
    assert arranged(x.assign(id=who, week=np.arange(600) % 15), y)[1].time_source == "week"
    assert "order" in arranged(x.assign(id=who), y)[1].time_source


@pytest.mark.parametrize("noise", [0, 0.1, 0.25])
def test_repeated_rows_are_one_subject(noise):
    (x, y), rng = table(p=20), np.random.default_rng(0)
    who = rng.permutation(np.r_[np.arange(200), np.arange(60), np.arange(10)])
    x = x.to_numpy()[who] + noise * rng.standard_normal((len(who), 20))
    assert same_groups(arranged(x, y.to_numpy()[who])[1].subjects, who)


def test_rows_of_a_sparse_table_that_match_by_chance_are_not_repeats():
    rng = np.random.default_rng(0)
    x = 1 * (rng.random((800, 40)) < 0.04)
    y = x[:, :5].sum(axis=1) + rng.standard_normal(800)
    assert pd.DataFrame(x).duplicated().mean() > 0.3 and arranged(x, y)[1].independent


def test_dependence_that_nothing_explains_stops_the_run():
    x, y, _ = visits(100, p=40)
    for frame, outcome in ((x, y), (x.sample(frac=1, random_state=0), y), series()):
        with pytest.raises(raystab.InputError, match=r"correlation of 0\.\d\d.*--subject none"):
            arranged(frame, outcome)
        assert arranged(frame, outcome, subject="none")[1].independent


@pytest.mark.parametrize("by", [["y"], ["class"], ["a"], ["class", "b"]])
@pytest.mark.parametrize("p", [4, 40])
def test_a_table_that_is_only_sorted_is_independent(by, p):
    x, y = table(600, p)
    x = x.add(x["a"], axis=0).assign(y=y, **{"class": y > 0}).sort_values(by, ignore_index=True)
    outcome = x["class" if "class" in by else "y"]
    assert arranged(x.drop(columns=["y", "class"]), outcome)[1].independent


def test_serial_names_given_after_sorting_have_no_stem():
    x, y = table(400)
    x = x.sort_values("a").assign(sample=[f"S{i:04}" for i in range(400)])
    assert arranged(x, y)[1].independent


def test_an_outcome_of_a_few_subjects_is_refused():
    x, _, who = visits()
    with pytest.raises(raystab.InputError, match="only 6 observations"):
        arranged(x, who % 6 < 3, subject=who % 6)


@pytest.mark.parametrize(
    "file, target, subjects, time",
    [
        ("mice_protein/Data_Cortex_Nuclear.csv.gz", "Genotype", 72, ""),
        ("pbcseq/pbcseq.csv.gz", "bili", 312, "day"),
        ("parkinsons_telemonitoring/parkinsons_updrs.csv.gz", "total_UPDRS", 42, "test_time"),
        ("wind/Task15_W_Zone1.csv", "TARGETVAR", 1, "TIMESTAMP"),
        ("ames/housing.csv", "SalePrice", 1, ""),
        ("breast_cancer/data.csv", "diagnosis", 1, ""),
    ],
)
def test_real_tables(file, target, subjects, time):
    x = pd.read_csv(shared(file))
    rows = arranged(x.drop(columns=target), x[target])[1]
    assert (rows.series.max() + 1, rows.time_source) == (subjects, time)
