import numpy as np
import pandas as pd
import pytest
from helpers import table

import raystab
from raystab.table.dataset import assemble
from raystab.table.inputs import read_inputs
from raystab.table.notes import PRIVATE

X, Y = table(30, 4)
NAMES = [f"MCL-{i}" for i in range(30)]
SHEET = pd.DataFrame({"FileName": NAMES, "age": np.arange(30) % 7, "mouse": "m", "y": Y})[::-1]


def inputs(x, sheet=SHEET, **data):
    x.to_csv("t.csv", index=False)
    sheet.to_csv("s.csv", index=False)
    roles = {"path": "t.csv", "outcome_path": "s.csv", "id": "FileName", "target": "y"}
    config = raystab.Config.parse({"data": roles | data})
    return *read_inputs(config.data), config


def matrix(names=NAMES):
    turned = X.set_axis(names).T.reset_index(names="gene")
    turned.insert(1, "Length", [900, 1200, 300, 450])
    return turned


@pytest.mark.parametrize(
    ("x", "data"),
    [
        (X.assign(FileName=NAMES), {}),
        (X.assign(sample=NAMES), {}),
        (X.assign(sample=NAMES), {"id": "sample"}),
        (X.set_axis(NAMES).reset_index(names=""), {}),
        (matrix(), {}),
        (matrix(), {"id": None}),
        (matrix([name.replace("-", ".") for name in NAMES]), {}),
    ],
)
def test_a_sheet_joins_a_table_or_a_matrix(x, data):
    joined = assemble(*inputs(x, covariates=["age"], **data))
    plain = assemble(X.assign(age=np.arange(30) % 7), Y, raystab.Config(), ["age"])
    assert joined.digest() == plain.digest()
    assert joined.left_out["mouse"] == "in the sample sheet"


def test_identifiers_join_as_text_and_the_unmatched_are_named_but_not_stored():
    ids = [f"{900 + i:04}" for i in range(30)]
    sheet = pd.DataFrame({"FileName": ["spare", "929", *ids[:-1]], "y": [1, 2, *Y[:-1]]})
    x, y, config = inputs(X.assign(FileName=ids), sheet)
    data = assemble(x, y, config)
    assert data.outcome.values.tolist() == Y[:-1].tolist()
    assert x.attrs[PRIVATE] == ["Only in t.csv: 0929.", "Only in s.csv: spare, 929."]
    assert "only in" in data.notes[0] and "929" not in " ".join(data.notes)


def test_zeros_that_a_spreadsheet_dropped_do_not_part_the_files():
    x = X.assign(FileName=[f"{i:03}" for i in range(30)])
    data = assemble(*inputs(x, pd.DataFrame({"FileName": range(30), "y": Y})))
    assert data.kept_rows.all() and "leading zeros" in data.notes[0]


def test_visits_join_their_patients():
    x, y, _ = inputs(X.assign(FileName=np.repeat(NAMES[:10], 3)), subject="mouse")
    assert y["y"].tolist() == np.repeat(Y[:10], 3).tolist()
    assert {"FileName", "mouse"} <= set(x)


@pytest.mark.parametrize("x", [matrix([f"{n}.bam" for n in NAMES]), X.assign(FileName="mcl-1")])
def test_a_near_miss_is_shown(x):
    with pytest.raises(raystab.InputError, match=r"near miss: 'MCL-29' and '(MCL-29.bam|mcl-1)'"):
        inputs(x)


def test_two_columns_that_may_hold_the_identifiers_are_not_guessed_between():
    with pytest.raises(raystab.InputError, match="each of mother_id, father_id"):
        inputs(X.assign(mother_id=NAMES, father_id=NAMES[::-1]))
