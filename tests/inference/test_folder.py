import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import LASSO, ROOT, command, table

import raystab
from raystab.results.folder import RunFolder


def test_a_saved_result_loads_whole_and_is_never_overwritten():
    result = raystab.select(
        *table(), config=LASSO | {"tracking": {"uri": "https://me:hunter2@example.org"}}
    )
    result.save("run")
    loaded = raystab.load("run")
    pd.testing.assert_frame_equal(loaded.table, result.table)
    assert (
        loaded.selected
        == result.selected
        == pd.read_csv("run/selection.csv").query("selected")["feature"].tolist()
    )
    assert not any(b"hunter2" in path.read_bytes() for path in Path("run").iterdir())
    with pytest.raises(raystab.InputError, match="not empty"):
        result.save("run")


def test_a_newer_format_and_a_folder_with_no_run_are_refused():
    with pytest.raises(raystab.InputError, match="no finished run"):
        raystab.load(".")
    Path("result.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(raystab.InputError, match="Upgrade"):
        raystab.load(".")


def test_a_folder_takes_one_run_at_a_time_and_only_the_same_one():
    folder = RunFolder(Path("run"))
    with (
        folder.claim({"seed": 0}),
        pytest.raises(raystab.InputError, match="Another run"),
        folder.claim({"seed": 0}),
    ):
        pass
    with pytest.raises(raystab.InputError, match="differs in: seed"), folder.claim({"seed": 1}):
        pass
    newer = {"seed": 0, "option": 1}
    with pytest.raises(raystab.InputError, match="differs in: option"), folder.claim(newer):
        pass


def test_a_stored_run_of_format_1_opens_whole():
    stored = ROOT / "tests" / "fixtures" / "format1"
    result, written = raystab.load(stored), pd.read_csv(stored / "selection.csv")
    assert result.selected == written.query("selected")["feature"].tolist() != []
    assert result.ranked["q_value"].to_numpy() == pytest.approx(written["q_value"])
    assert "Methods" in result._repr_html_()
    for archive in stored.rglob("*.npz"):
        assert all(array.dtype != object for array in np.load(archive, allow_pickle=False).values())
    shown = command("show", stored, "--size", 3)
    assert "Exploratory" in shown.stdout
    assert all(name in shown.stdout for name in "abc")
