import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import LASSO, ROOT, exits, table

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
    assert not any(b"hunter2" in path.read_bytes() for path in Path("run").rglob("*.*"))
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


@pytest.mark.parametrize("name", ["format1", "format1-draws", "format2", "format3", "format4"])
def test_a_stored_run_opens_whole_with_the_list_that_it_had(name, capsys, database):
    stored = shutil.copytree(ROOT / "tests" / "fixtures" / name, Path("run"))
    files = {path: path.read_bytes() for path in stored.rglob("*.*")}
    result, written = raystab.load(stored), pd.read_csv(stored / "selection.csv")
    assert result.selected == written.query("selected")["feature"].tolist() != []
    assert result.exact == name.startswith("format1")
    for column in ("q_value", "statistic", "agreement"):
        assert result.ranked[column].to_numpy() == pytest.approx(written[column])
    if name >= "format3":
        assert result.ranked["share"].to_numpy() == pytest.approx(written["share"])
        assert result.predict(table()[0].assign(twin=lambda x: x["a"])).corr(table()[1]) > 0.9
        assert result.performance["value"].iloc[0] > 0.9
    result.save("again")
    assert raystab.load("again").table.equals(result.table)
    assert raystab.load("again")._located.plain_drops == (name == "format3")
    for archive in stored.rglob("*.npz"):
        assert all(array.dtype != object for array in np.load(archive, allow_pickle=False).values())
    text = exits(capsys, "show", stored, "--size", 3)[1]
    assert all(words in text for words in ("Exploratory", " a ", " b ", " c "))
    assert exits(capsys, "log", stored, "--uri", database)[0] == 0
    assert files == {path: path.read_bytes() for path in stored.rglob("*.*")}


def test_a_run_of_format_1_is_not_trained_further():
    folder = RunFolder(shutil.copytree(ROOT / "tests" / "fixtures" / "format1", Path("run")))
    with (
        pytest.raises(raystab.InputError, match="earlier release"),
        folder.claim(folder.run.identity),
    ):
        pass


def test_a_record_that_is_not_whole_is_named():
    raystab.select(*table(), config=LASSO).save("run")
    fields = json.loads(Path("run/result.json").read_text())
    del fields["about"]["rows"]
    Path("run/result.json").write_text(json.dumps(fields))
    with pytest.raises(raystab.InputError, match=r"damaged.*about\.rows"):
        raystab.load("run")


@pytest.mark.parametrize("name", ["scores.npz", "result.json"])
@pytest.mark.parametrize("damage", ["cut", "garbled", "folder", "swapped"])
def test_a_damaged_file_is_named(name, damage, capsys):
    path = shutil.copytree(ROOT / "tests" / "fixtures" / "format2", Path("run")) / name
    content = path.read_bytes()
    if damage == "folder":
        path.unlink()
        path.mkdir()
    elif damage == "swapped":
        with path.open("wb") as file:
            np.savez(
                file, **dict.fromkeys(("groups", "order", "scores", "agreement"), np.arange(2))
            )
    else:
        path.write_bytes(content[:70] + (damage == "garbled") * (b"\xff" * 20 + content[90:]))
    code, text = exits(capsys, "show", "run")
    assert code == 2 and name in text


def test_a_folder_that_cannot_be_written_to_is_refused_at_once(monkeypatch):
    def refuse(**_):  # permissions do not bind root
        raise OSError(errno.EROFS, "Read-only file system")

    stored = RunFolder(shutil.copytree(ROOT / "tests" / "fixtures" / "format2", Path("run")))
    monkeypatch.setattr("raystab.results.folder.TemporaryFile", refuse)
    for folder in (stored, RunFolder(Path("new"))):
        with pytest.raises(raystab.InputError, match="Read-only"), folder.claim({}):
            pass
    assert raystab.load("run").selected
