from pathlib import Path

import pytest
from helpers import LASSO, exits, logged_runs, table, write_table

import raystab
from raystab.base.addresses import redact, redact_text


@pytest.mark.parametrize(
    ("address", "kept"),
    [
        ("s3://KEY:hunter2@bucket/t.csv", "s3://bucket/t.csv"),
        ("s3://KEY:hun/ter2?x@bucket/t.csv?region=eu-1", "s3://bucket/t.csv?region=eu-1"),
        ("s3://KEY:hunter 2#@bucket/t.csv", "s3://bucket/t.csv"),
        ("https://host/t.csv?sv=1&sig=hunter2&scheme=https", "https://host/t.csv?scheme=https"),
        ("https://host:8/?api_key=hunter2#hunter2", "https://host:8/"),
        ("mysql://host/db?passwd=me@hunter2", "mysql://host/db"),
        ("mysql://me:hunter2?a=b@host/db", "mysql://"),
        ("mssql+pyodbc:///?odbc_connect=UID=me;PWD=hunter2", "mssql+pyodbc:///"),
        ("sqlserver://host:1433;PWD=hunter2", "sqlserver://host:1433"),
        ("s3://bucket/t?endpoint_override=me:hunter2@host", "s3://bucket/t"),
        ("sqlite:////home/me@lab/mlflow.db", "sqlite:////home/me@lab/mlflow.db"),
        ("data/a@b?.csv", "data/a@b?.csv"),
    ],
)
def test_only_the_safe_parts_of_an_address_are_kept(address, kept):
    assert redact(address) == kept
    assert redact_text(f"No file '{address}'.", address) == f"No file '{kept}'."


def test_a_secret_that_a_library_quotes_alone_goes_too():
    assert "hunter2" not in redact_text("url: /api?sig=hunter2", "https://host?sig=hunter2")


@pytest.mark.parametrize(
    "words",
    [
        "t.csv s3://KEY:hunter2@bucket/t.csv",
        "t.csv --config s3://KEY:hunter2@bucket/c.yaml",
        "t.csv --outcome-file file://{here}/t.csv?sig=hunter2 --id absent",
        "t.csv --set fdr=https://host?sig=hunter2",
    ],
)
def test_no_error_prints_a_secret(capsys, words):
    write_table("t.csv")
    words = words.format(here=Path.cwd()).split()
    code, text = exits(capsys, "run", *words, "--target", "y", "--out", "run")
    assert (code, "hunter2" in text) == (2, False)


@pytest.mark.parametrize("words", ["show", "show run", "log", "log run", "demo"])
def test_no_stray_argument_prints_a_secret(capsys, words):
    code, text = exits(capsys, *words.split(), "s3://KEY:hunter2@bucket/run")
    assert (code, "hunter2" in text) == (2, False)


def test_no_secret_reaches_the_folder_or_mlflow(capsys, database):
    data = {"path": "https://host/t.csv?sig=hunter2", "outcome_path": "abfs://c/y?api_key=hunter2"}
    config = LASSO | {"data": data, "tracking": {"uri": "mysql://host/db?passwd=hunter2"}}
    raystab.select(*table(), config=config).save("run")
    assert exits(capsys, "log", "run", "--uri", database)[0] == 0
    assert logged_runs(database)[0][0].data.params["data.path"] == "https://host/t.csv"
    assert not any(b"hunter2" in path.read_bytes() for path in Path().rglob("*.*"))
