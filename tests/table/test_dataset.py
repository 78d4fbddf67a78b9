import numpy as np
import pandas as pd
import pytest
from helpers import table

import raystab
from raystab.table.dataset import assemble

X, Y = table(60, 4)


def build(x=X, y=Y, covariates=None, **data):
    return assemble(x, y, raystab.Config.parse({"data": data}), covariates)


def test_what_is_left_out_and_why():
    x = X.assign(
        one=1, blank=np.nan, row=np.arange(60), patient_id=np.arange(60) ** 3, y=Y,
        name=[f"n{i}" for i in range(60)], seen=pd.date_range("2020-01-01", periods=60),
    )  # fmt: skip
    data = build(x)
    assert data.features.names == list(X)
    reasons = {
        "one": "constant",
        "blank": "empty",
        "row": "row number",
        "patient_id": "identifier",
        "y": "outcome",
        "name": "identifier",
        "seen": "dates",
    }
    assert build(x, keep=["row"], covariates=["patient_id"]).features.names == [*X, "row"]
    assert all(reason in data.left_out[name] for name, reason in reasons.items())


def test_kinds_of_column():
    x = pd.DataFrame({
        "continuous": X["a"], "binary": ["Yes", "no ", "YES"] * 20, "ordinal": [0, 1, 2] * 20,
        "categorical": ["AA", "Aa", "aa"] * 20, "zero-heavy": X["b"].clip(0),
    })  # fmt: skip
    assert build(x).features.kinds == list(x)
    assert build(x, categorical=["ordinal"]).features.kinds[2] == "categorical"


@pytest.mark.parametrize(
    ("y", "data", "kind"),
    [
        (list("abc") * 20, {}, "multiclass"),
        ([1, 2, 3, 4] * 15, {}, "multiclass"),
        ([1, 2, 3, 4] * 15, {"outcome": "continuous"}, "continuous"),
        ([0] * 30 + [1] * 20 + [2] * 7 + [3, 4, 5], {}, "ordered"),
        ([0] * 35 + [1] * 17 + [2] * 8, {}, "ordered"),
        ([1, 2, 3, 4, 5] * 12, {}, "ordered"),
        (pd.Series([1, 2, 3] * 20, name="tumour grade"), {}, "ordered"),
        (pd.Series([1, 2, 3, 4, 5] * 12, name="subtype"), {}, "multiclass"),
        (list(range(10)) * 6, {}, "multiclass"),
        ([1, 2, 3] * 20, {"outcome": "ordered"}, "ordered"),
        (np.arange(60) % 20, {}, "continuous"),
        (np.arange(60) ** 3 // 20_000, {}, "count"),
        (pd.Series(np.arange(60) ** 3 // 20_000, name="pain score"), {}, "ordered"),
        (pd.Series(5 + np.arange(60) % 20, name="visits"), {}, "count"),
        ([1, 2, 3] * 20, {"outcome": "count"}, "count"),
        (pd.DataFrame({"days": Y.abs(), "died": Y > 0}), {}, "survival"),
        ((Y.abs(), np.where(Y > 0, "dead", "alive")), {}, "survival"),
    ],
)
def test_kinds_of_outcome(y, data, kind):
    assert build(y=y, **data).outcome.kind == kind


def test_rows_without_an_outcome_are_dropped_and_counted():
    data = build(y=Y.mask(Y.index < 7), covariates=X["a"].rename("age") ** 2)
    assert (~data.kept_rows).sum() == 7
    assert len(data.features.values) == len(data.covariates.values) == 53


def test_series_align_by_label():
    assert build(y=Y[::-1]).digest() == build().digest()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": np.ones(60)}, "constant"),
        ({"y": ["a"] * 57 + ["b"] * 3}, "Class 'b'.* too small"),
        ({"y": Y[:50]}, "60 rows and y has 50"),
        ({"y": Y.set_axis(range(100, 160))}, "indexed differently"),
        ({"y": (Y.abs(), 1 + (Y > 0))}, "--event-value"),
        ({"x": X.assign(a=X["a"].mask(X.index == 3, np.inf))}, "'a', row 3: 'inf'"),
        ({"covariates": ["noise00"]}, "Did you mean 'noise0'"),
        ({"x": X["a"].to_numpy()}, "rows and columns"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(raystab.InputError, match=message):
        build(**arguments)
