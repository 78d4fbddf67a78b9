import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import BIN, free_port, listening, process, shared, table, wait_until

import raystab
from raystab.table import limits
from raystab.table.dataset import assemble
from raystab.table.inputs import read_inputs


def clean():
    x, y = table(40, 4)
    return x.assign(
        **{"Größe (µm)": (1500 + 400 * x["a"] * x["b"]).round(1), "site": list("pqrs") * 10, "y": y}
    )


def read(path, **data):
    config = raystab.Config.parse({"data": {"path": str(path), "target": "y"} | data})
    return assemble(*read_inputs(config.data), config)


def saved(content, name="table.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def csv(frame=None, **options):
    return (clean() if frame is None else frame).to_csv(index=False, **options)


def binary(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def grouped(text):
    return clean().assign(**{"Größe (µm)": clean()["Größe (µm)"].map(text)})


FORMS = {
    "semicolons.csv": lambda: csv(sep=";"),
    "tabs.tsv": lambda: csv(sep="\t"),
    "pipes.txt": lambda: csv(sep="|"),
    "spaces.txt": lambda: csv(sep=" "),
    "decimal-comma.csv": lambda: csv(sep=";", decimal=","),
    "quoted-decimal-comma.csv": lambda: csv(decimal=","),
    "thousands.csv": lambda: csv(grouped("{:,.1f}".format)),
    "currency.csv": lambda: csv(grouped("${:,.2f}".format)),
    "title.csv": lambda: "Cohort A, first visit\n\nExported:,Monday\n" + csv(),
    "hint.csv": lambda: "sep=;\n" + csv(sep=";"),
    "footer.csv": lambda: csv() + ",,,,,,\nSource: the clinic\n",
    "padded.csv": lambda: csv().replace(",", " , "),
    "trailing.csv": lambda: csv().replace("\n", ",\n\n"),
    "bom-crlf.csv": lambda: csv(lineterminator="\r\n").encode("utf-8-sig"),
    "stray-period.csv": lambda: csv().replace(",q,", ",\uff51.,", 1),
    "chinese-title.csv": lambda: "\u4e86\u79c9\u8de8\u5f39\n" + csv(),
    "old-mac.csv": lambda: csv(lineterminator="\r"),
    "windows.csv": lambda: csv().encode("cp1252"),
    "unicode.txt": lambda: csv(sep="\t").encode("utf-16"),
    "row-names.csv": lambda: clean().to_csv(index_label=False),
    "packed.csv.gz": lambda: gzip.compress(csv().encode()),
    "packed.csv.zip": lambda: binary(lambda b: clean().to_csv(b, index=False, compression="zip")),
    "book.xlsx": lambda: binary(lambda b: clean().to_excel(b, index=False, startrow=2, startcol=1)),
    "columns.parquet": lambda: binary(clean().to_parquet),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(name):
    assert read(saved(FORMS[name](), name)).digest() == read(saved(csv())).digest()


def edited(value):
    frame = clean().astype({"b": object})
    frame.loc[4, "b"] = value
    return csv(frame)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: edited("pending"), "'b', row 6: 'pending'"),
        (lambda: edited("inf"), "'b', row 6: 'inf'"),
        (lambda: csv().replace("a,b,", "a,a,", 1), "Two columns are named 'a'"),
        (lambda: csv().replace(",y", ",Y", 1), "Did you mean 'Y'"),
        (lambda: csv() + "1,2,3,4,5,p,6,7\n", "Row 42 has more cells"),
        (lambda: "a\ty\n" + "".join(f"1,{100 + i}\t{i}\n" for i in range(30)), "data.decimal"),
        (lambda: "", "empty"),
        (lambda: "a,y\n", "no rows"),
    ],
)
def test_a_fault_is_named(content, message):
    with pytest.raises(raystab.InputError, match=message):
        read(saved(content()))


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "#N/A", ".", "-", "None"])
def test_gaps_are_gaps(gap):
    assert np.isnan(read(saved(edited(gap))).features.values).sum() == 1


def test_the_outcome_is_joined_by_its_id():
    frame = clean().assign(id=[f"s{i}" for i in range(40)])
    saved(csv(frame.drop(columns="y")))
    joined = {"outcome_path": saved(csv(frame[["id", "y"]][:2:-1]), "y.csv"), "id": "id"}
    data = read("table.csv", **joined)
    assert data.outcome.values.tolist() == frame["y"][3:].tolist()
    assert (~data.kept_rows).sum() == 3
    saved(csv(frame[["id", "y"]].iloc[[0, 1, 1]]), "y.csv")
    with pytest.raises(raystab.InputError, match="'s1' occurs twice"):
        read("table.csv", **joined)


def test_the_sheet_with_the_target_is_read_and_two_are_ambiguous():
    with pd.ExcelWriter("book.xlsx") as book:
        clean().drop(columns="y").to_excel(book, sheet_name="notes", index=False)
        clean().to_excel(book, sheet_name="data", index=False)
    assert read("book.xlsx").digest() == read(saved(csv())).digest()
    with pytest.raises(raystab.InputError, match=r"data\.sheet"):
        read("book.xlsx", target="a")


def test_a_very_wide_file():
    frame = pd.DataFrame(np.random.default_rng(0).random((12, 8000))).add_prefix(
        "gene_of_interest_"
    )
    assert len(read(saved(csv(frame.assign(y=np.arange(12) ** 2)))).features.names) == 8000


def test_tables_past_the_limits_are_refused():
    with pytest.raises(raystab.InputError, match="limit is 1,000,000"):
        read(saved("a,y\n" + "1,2\n" * (limits.MAX_ROWS + 1)))
    with pytest.raises(raystab.InputError, match="limit is 1,000,000"):
        raystab.select(np.zeros((20, limits.MAX_COLUMNS + 1)), np.arange(20))


@pytest.mark.system
def test_a_bucket(monkeypatch):
    from pyarrow import fs

    port = free_port()
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"):
        monkeypatch.setenv(name, "true")
    query = f"?endpoint_override=127.0.0.1:{port}&scheme=http&region=us-east-1"
    query += "&allow_bucket_creation=true"
    with process(BIN / "moto_server", "-H", "127.0.0.1", "-p", port):
        wait_until(lambda: listening(port))
        bucket = fs.FileSystem.from_uri(f"s3://cohort{query}")[0]
        bucket.create_dir("cohort")
        with bucket.open_output_stream("cohort/table.csv.gz") as file:
            file.write(csv().encode())
        assert read(f"s3://cohort/table.csv.gz{query}").digest() == read(saved(csv())).digest()
        with pytest.raises(raystab.InputError, match="no file") as missing:
            read(f"s3://me:hunter2@cohort/absent.csv{query}")
        assert "hunter2" not in str(missing.value)


def test_real_tables_are_read_as_they_are():
    cancer = read(shared("breast_cancer/data.csv"), target="diagnosis")
    assert (len(cancer.features.names), list(cancer.left_out)) == (30, ["id"])
    assert list(read(shared("ames/housing.csv"), target="SalePrice").left_out) == [
        "Unnamed: 0",
        "Order",
        "PID",
    ]
    assert len(read(shared("student/student-mat.csv"), target="G3").features.names) == 32
    old, new = (
        read(shared(f"mice_protein/Data_Cortex_Nuclear.{s}"), target="class")
        for s in ("xls", "csv.gz")
    )
    assert old.features.values == pytest.approx(new.features.values, nan_ok=True)
