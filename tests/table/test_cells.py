import numpy as np
import pandas as pd
import pytest
from helpers import table

import raystab
from raystab.table import cells
from raystab.table.dataset import assemble

X, Y = table(120, 4)
RNG = np.random.default_rng(5)
AGES, ANSWERS = RNG.integers(18, 80, 120), RNG.integers(1, 6, 120)


def build(column=None, y=Y, name="v", covariates=None, **data):
    x = X if column is None else X.assign(**{name: column})
    return assemble(x, y, raystab.Config.parse({"data": data}), covariates)


def coded(values, *codes, each=8):
    values = np.array(values, dtype=float)
    values[: each * len(codes)] = np.repeat(codes, each)
    return values


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (X["a"], [-999]),
        (X["a"], [-999, 999]),
        (AGES, [9999]),
        (AGES * 1000, [-9]),
        (ANSWERS, [99]),
        (ANSWERS, [9]),
        (ANSWERS, [77, 99]),
        (ANSWERS % 3, [-9]),
        (X["a"], [np.float32(-999.9)]),
    ],
)
def test_a_code_is_a_gap_in_a_feature_a_covariate_and_the_outcome(values, codes):
    column = coded(values, *codes)
    gaps = np.arange(120) < 8 * len(codes)
    data = build(column)
    assert np.array_equal(np.isnan(data.features.values[:, -1]), gaps)
    assert "In v:" in data.notes[0] and f"{codes[0]:.4g}" in data.notes[0]
    assert np.array_equal(np.isnan(build(column, covariates=["v"]).covariates.values[:, 0]), gaps)
    assert np.array_equal(build(y=column).kept_rows, ~gaps)


@pytest.mark.parametrize(
    "column",
    [
        coded(AGES + 100, 0),
        np.minimum(AGES + 35, 99),
        np.exp(3 * X["a"]).round(),
        ANSWERS % 3 - 1,
        np.array([0, 1, 2, 7])[ANSWERS % 4],
        np.array([0, 5, 10, 100])[ANSWERS % 4],
    ],
)
def test_zeros_ceilings_long_tails_and_doses_are_real(column):
    data = build(column)
    assert np.array_equal(data.features.values[:, -1], column) and not data.notes


def test_wide_counts_have_no_codes():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(rng.normal(-1, 2, 5000) + rng.normal(0, 1.5, (120, 5000))))
    assert not np.isnan(assemble(counts, Y, raystab.Config()).features.values).any()


@pytest.mark.parametrize(("code", "values"), [(99, AGES), (5000, AGES)])
def test_a_doubtful_code_is_asked_about_and_both_answers_work(code, values):
    column = coded(values, code)
    with pytest.raises(raystab.InputError, match=rf"'v' has {code}.*data\.missing.*data\.keep"):
        build(column)
    assert np.isnan(build(column, missing={"v": [code]}).features.values).sum() == 8
    assert np.array_equal(build(column, keep=["v"]).features.values[:, -1], column)
    y = pd.Series(column, name="w")
    assert build(y=y, keep=["w"]).kept_rows.all()
    assert (~build(y=y, missing=code).kept_rows).sum() == 8


@pytest.mark.parametrize("low", ["<0.5", "< 0.5", "<LOD"])
def test_cells_beyond_a_limit_are_ties_beyond_the_measured_ones(low):
    values = cells.as_numbers(pd.Series([low] * 9 + ["0.5", "3", "200", ">200", ">200"]))
    assert pd.Series(values).rank(method="dense").tolist() == [1] * 9 + [2, 3, 4, 5, 5]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (["62.9 kg", "70kg", "81 KG", "55"], [62.9, 70, 81, 55]),
        (["62 kg", "70 kg", "81 kg", "55", "90", "61", "7"], [62, 70, 81, 55, 90, 61, 7]),
        (["1.250", "950", "2.387"], [1250, 950, 2387]),
        (["3,620", "0,400"], [3.62, 0.4]),
        (["3.62%", 0.04, 0.01, 0.08], [3.62, 4, 1, 8]),
        (["3.62%", "4", "1", "8"], [3.62, 4, 1, 8]),
        (["(5)", "$1,200.50", "#DIV/0!"], [-5, 1200.5, np.nan]),
        (["0.05-", "1,200.50-", "3"], [-0.05, -1200.5, 3]),
        (["0", "1", "2", "3+"], [0, 1, 2, 3]),
        (["<20", "20-40", ">40"], None),
        (["1Story", "1Story", "2Story", "1.5Fin"], None),
        (["1", "0", "1", "Yes"], None),
    ],
)
def test_numbers_as_typed(typed, expected):
    values = cells.as_numbers(pd.Series(typed, dtype=object))
    assert values is None if expected is None else values == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ([*(f"{60 + i} kg" for i in range(9)), "150 lb"], "row 9: '150 lb' is not a number in kg"),
        (["ND"] * 40 + [str(i) for i in range(20)], "row 0: 'ND'"),
        (["1.234", "5"], r"data\.decimal"),
        (["$5", "$6", "\u20ac7"], "row 2.*currency"),
    ],
)
def test_numbers_in_doubt_are_refused(typed, message):
    with pytest.raises(raystab.InputError, match=message):
        cells.as_numbers(pd.Series(typed))


@pytest.mark.parametrize(
    ("typed", "levels", "codes"),
    [
        (["high", "low"], ["low", "high"], [1, 0]),
        (["case", "control"], ["control", "case"], [1, 0]),
        (["AD", "healthy"], ["healthy", "AD"], [1, 0]),
        (["Yes", "Y", "no", "N", "-"], ["no", "Yes"], [1, 1, 0, 0, np.nan]),
        (["M", "male", "F"], ["F", "male"], [1, 1, 0]),
        (["+", "-"], ["-", "+"], [1, 0]),
        (["x", None, "X"], ["blank", "X"], [1, 0, 1]),
        (["A/A", "A/a", "a/a"], ["A/A", "A/a", "a/a"], [0, 1, 2]),
        (["EU", "NA", "APAC"], ["EU", "NA", "APAC"], [0, 1, 2]),
        (["WT", "NA", "KO"], ["WT", "KO"], [0, np.nan, 1]),
    ],
)
def test_labels_as_typed(typed, levels, codes):
    found = cells.as_labels(pd.Series(typed))
    assert found[1] == levels and np.array_equal(found[0], codes, equal_nan=True)


def test_ones_among_blanks_are_ticks():
    data = build(np.where(AGES > 50, 1, np.nan))
    assert np.array_equal(data.features.values[:, -1], AGES > 50) and "blank" in data.notes[0]


def test_an_ordered_categorical_keeps_its_order():
    levels = ["low", "middle", "high"]
    column = pd.qcut(X["a"], 3, labels=levels)
    features = build(column).features
    assert (features.kinds[-1], features.levels[-1]) == ("ordinal", levels)
    assert np.array_equal(features.values[:, -1], column.cat.codes)
    assert features.encoded()[0].shape == (120, 5)
    outcome = build(y=column).outcome
    assert (outcome.kind, outcome.classes) == ("ordered", levels)


@pytest.mark.parametrize("name", ["site_id", "Batch", "study centre"])
def test_a_site_coded_as_numbers_is_labels(name):
    assert build(AGES % 15, name=name, covariates=[name]).covariates.kinds == ["categorical"]
    assert build(AGES, name="platelets", covariates=["platelets"]).covariates.kinds != [
        "categorical"
    ]


@pytest.mark.parametrize("name", ["pidnum", "subject#", "seqn", "FID", "family_id", "MouseID"])
def test_identifiers_are_never_tested(name):
    for column in (AGES % 8, [f"s{age % 8}" for age in AGES]):
        assert build(column, name=name).left_out == {name: "an identifier"}


DAYS = pd.Series(pd.date_range("2021-01-03", periods=120, freq="5D"))


@pytest.mark.parametrize(
    "column",
    [
        DAYS,
        DAYS.dt.date,
        DAYS.dt.strftime("%Y%m%d").astype(int),
        (DAYS - pd.Timestamp("1899-12-30")).dt.days,
        *(DAYS.dt.strftime(form) for form in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d")),
        *(DAYS.dt.strftime(form) for form in ("%d-%b-%Y", "%B %d, %Y", "%Y%m%d 1:00", "%d%b%Y")),
    ],
)
def test_dates_in_any_form_are_left_out_and_give_their_days(column):
    assert "dates" in build(column, name="visit_date").left_out["visit_date"]
    assert cells.as_days(column.rename("visit_date")).tolist() == list(range(0, 600, 5))


def test_what_only_looks_like_a_date_or_a_row_number_is_tested():
    assert cells.as_days(pd.Series(40_000 + AGES, name="income")) is None
    assert not build(40_000 + AGES, name="income").left_out
    assert not build(RNG.permutation(120) + 18, name="age").left_out


def test_a_column_with_too_many_labels_is_left_out():
    x = pd.DataFrame({"a": [f"s{i % 201}" for i in range(1000)], "b": np.arange(1000) % 7})
    assert "limit of 200" in assemble(x, np.arange(1000), raystab.Config()).left_out["a"]


def test_knockoffs_made_for_typed_cells_are_taken_back():
    x = X.assign(crp=np.where(X["a"] < -1, "<1", AGES.astype(str)), grade=coded(ANSWERS, 99))
    study = raystab.Study(x, Y, knockoffs=raystab.make_knockoffs(x))
    copy, real = study.modelled.supplied[0], study.data.features.values
    assert np.array_equal(np.sort(copy, axis=0), np.sort(real, axis=0), equal_nan=True)
