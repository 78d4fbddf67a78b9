"""Files as people keep them: what is skipped, what is kept, and what is refused."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import raystab
from raystab.table.dataset import assemble
from raystab.table.inputs import read_inputs

RNG = np.random.default_rng(3)
CLEAN = pd.DataFrame({
    "patient": [f"P{i:02}" for i in range(40)],
    "age": RNG.integers(20, 90, 40),
    "weight": RNG.normal(75, 9, 40).round(1),
    "income": RNG.integers(500, 3000, 40),
    "town": np.repeat(["Bern", "Graz", "Oslo", "Riga"], 10),
    "y": RNG.integers(0, 2, 40),
})  # fmt: skip
HEAD, *ROWS = CLEAN.to_csv(index=False).splitlines()


def read(content, name="t.csv", **data):
    if content is not None:
        text = "\n".join(content) + "\n" if isinstance(content, list) else content
        Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    config = raystab.Config.parse({"data": {"path": name, "target": "y"} | data})
    return assemble(*read_inputs(config.data), config)


def same(data):
    return data.digest() == read([HEAD, *ROWS], "clean.csv").digest()


def summary(label, how="sum", rows=slice(None)):
    age, weight, income, y = CLEAN[rows].select_dtypes("number").agg(how)
    return f"{label},{age:.2f},{weight:.2f},{income:.2f},,{y:.2f}"


HALVES = slice(20), slice(20, 40)
UNTIDY = {
    "total": ([HEAD, *ROWS, summary("Total (n=40)")], "row 42: totals"),
    "unlabelled total": ([HEAD, *ROWS, summary("")], "row 42: totals"),
    "total in Finnish": ([HEAD, *ROWS, summary("Yhteensä")], "row 42: totals"),
    "total on top": ([HEAD, summary("Total"), *ROWS], "row 2: totals"),
    "statistics": (
        [HEAD, *ROWS, "", *(summary(how.title(), how) for how in ("mean", "std", "median", "max"))],
        "rows 43, 44, 45, 46: totals",
    ),
    "statistics in German": (
        [HEAD, *ROWS, summary("Mittel", "mean"), summary("Streuung", "std")],
        "rows 42, 43: totals",
    ),
    "subtotals": (
        [
            HEAD,
            *(r for half in HALVES for r in [*ROWS[half], summary("Subtotal", rows=half)]),
            summary("Total"),
        ],
        "rows 22, 43, 44: totals",
    ),
    "notes": ([HEAD, *ROWS, summary("Sum"), "Source: the clinic, 2021"], "row 43: notes"),
    "sections": ([HEAD, "First wave,,,,,", *ROWS[:9], "# second, late", *ROWS[9:]], "rows 2, 12"),
    "page headers": ([HEAD, *ROWS[:20], HEAD, *ROWS[20:]], "row 22: the header again"),
    "units": ([HEAD, ",years,kg,EUR,,", *ROWS], "Rows 1 to 2 are the header"),
    "labels": ([HEAD, "Who,Age,Weight,Pay,Where,Ill?", *ROWS], "Rows 1 to 2 are the header"),
    "headings": (["patient,age,Body,,town,y", ",,weight,income,,", *ROWS], "Rows 1 to 2"),
    "preamble": ([*(f"key {i},value" for i in range(300)), HEAD, *ROWS], "above the header"),
    "error cell": ([HEAD + ",ratio", *(row + ",#DIV/0!" for row in ROWS)], "#DIV/0!"),
}


@pytest.mark.parametrize("name", UNTIDY)
def test_what_is_no_observation_is_skipped_and_reported(name):
    lines, note = UNTIDY[name]
    data = read(lines)
    assert same(data) and data.kept_rows.all()
    assert note in " ".join(data.notes)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.assign(income=CLEAN["income"].map("{:,}".format).str.replace(",", "."))
        .to_csv(sep=";", decimal=",", index=False),
        CLEAN.assign(weight=CLEAN["weight"].astype(str) + " kg").to_csv(index=False),
        CLEAN.assign(**{"tags (a;b)": "a;b"}).to_csv(index=False),
        CLEAN.assign(**{"a\nnote": 'two\nlines, "quoted"'}).to_csv(index=False),
        CLEAN.assign(note='5" disk').to_csv(index=False, quoting=3),
        [HEAD, *ROWS, *[",,,,,"] * 1_100_000],
    ],
    ids=["points", "kg", "semicolons", "two lines", "inches", "blank tail"],
)  # fmt: skip
def test_other_spellings_give_the_same_table(content):
    assert same(read(content))


def test_words_alone_drop_no_row():
    ratings = CLEAN.assign(patient=["Good", "Poor"] * 15 + ["Average"] * 10)
    assert len(read(ratings.to_csv(index=False)).kept_rows) == 40
    once = CLEAN.assign(patient=[*CLEAN["patient"][:-1], "Total"])
    assert len(read(once.to_csv(index=False)).kept_rows) == 40
    small = pd.DataFrame(RNG.integers(0, 3, (14, 3)), columns=list("aby")).assign(grade="Good")
    small.loc[5] = [0, 1, 2, "Average"]
    assert len(read(small.to_csv(index=False), outcome="continuous").kept_rows) == 14
    answers = pd.DataFrame(np.vstack([RNG.integers(1, 6, (3000, 12)), [3] * 12]))
    assert len(read(answers.add_prefix("q").to_csv(index=False), target="q0").kept_rows) == 3001
    ticks = pd.DataFrame({n: RNG.choice([n, "None"], 40) for n in ("Mail", "Web", "Fax")})
    data = read(ticks.assign(y=CLEAN["y"]).to_csv(index=False))
    assert len(data.kept_rows) == 40 and not data.notes


def test_aligned_columns_keep_their_empty_cells():
    gappy = CLEAN.assign(weight=CLEAN["weight"].mask(CLEAN.index % 7 == 0))
    aligned = read(gappy.to_string(index=False, na_rep=""), "t.txt")
    assert aligned.digest() == read(gappy.to_csv(index=False)).digest()


def test_a_region_called_na_is_a_label():
    regions = CLEAN.assign(town=["EU", "NA", "APAC", ""] * 10)
    features = read(regions.to_csv(index=False)).features
    assert set(features.levels[-1]) == {"EU", "NA", "APAC"}
    assert np.isnan(features.values).sum() == 10


def test_an_outcome_typed_in_many_ways_is_binary():
    typed = CLEAN.assign(y=["Yes", "Y", "yes", "no", "N", "No", "-", "unknown"] * 5)
    data = read(typed.to_csv(index=False))
    assert data.outcome.values.tolist() == [1, 1, 1, 0, 0, 0] * 5


def test_two_columns_of_one_name_may_be_ignored():
    assert same(read([HEAD + ",z,z", *(f"{row},1,2" for row in ROWS)], ignore=["z"]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([HEAD, *ROWS[:5], "P99,50,900,Bern,1", *ROWS[5:]], "Row 7 has fewer cells"),
        ([HEAD, *ROWS, "P99,50"], "Row 42 has fewer cells"),
        ([HEAD, *ROWS[:5], ROWS[5] + ",,9", *ROWS[6:]], "Row 7 has more cells"),
        ([HEAD, '"' + ROWS[0], *ROWS[1:]], "Row 2 opens a quote"),
        ([HEAD, '"' + ROWS[0], *ROWS[1:9], ROWS[9].replace(",", '",', 1), *ROWS[10:]], "a quote"),
        ([HEAD, *ROWS, "Total,9000,9000,9000,,30"], "Row 42 is labelled 'Total'"),
        ([HEAD, "P99,ND,ND,ND,Bern,1", *ROWS], "'age', row 2: 'ND'"),
        (ROWS, "header seems to be missing"),
        (RNG.bytes(300_000), "not a table in a supported format"),
        (b"%PDF-1.7\n1 0 obj\n", "not a table in a supported format"),
    ],
    ids=range(10),
)
def test_a_file_in_doubt_is_refused_in_one_line(content, message):
    with pytest.raises(raystab.InputError, match=message) as refusal:
        read(content)
    assert len(str(refusal.value)) < 250 and "P00" not in str(refusal.value)


def test_packed_and_misnamed_files():
    text = CLEAN.to_csv(sep="\t", index=False)
    assert same(read(text, "t.xls"))
    assert same(
        read(gzip.compress(text[:99].encode()) + gzip.compress(text[99:].encode()), "t.bgz")
    )
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.mkdir("data")
        archive.writestr("data/train.tsv", text)
        archive.writestr("__MACOSX/data/._train.tsv", "")
    assert same(read(None, "t.zip"))
    with zipfile.ZipFile("t.zip", "a") as archive:
        archive.writestr("test.tsv", text)
    with pytest.raises(raystab.InputError, match=r"train\.tsv, test\.tsv"):
        read(None, "t.zip")


def test_a_workbook_with_merged_cells_a_codebook_and_a_hidden_sheet():
    book = openpyxl.Workbook()
    for row in [("variable", "meaning"), *((name, "...") for name in [*CLEAN][::-1] * 3)]:
        book.active.append(row)
    for title in ("old", "data"):
        sheet = book.create_sheet(title)
        sheet.append(["patient", "age", "Body", None, "town", "y"])
        sheet.append([None, None, "weight", "income"])
        for row in CLEAN.itertuples(index=False):
            sheet.append(row)
    book["old"].sheet_state = "hidden"
    for cells in ("A1:A2", "B1:B2", "C1:D1", "E1:E2", "F1:F2", "E3:E12", "E13:E22"):
        sheet.merge_cells(cells)
    book.save("t.xlsx")
    data = read(None, "t.xlsx")
    assert same(data) and "merged" in data.notes[-1]
    assert same(read(None, "t.xlsx", sheet="old"))


def test_headings_complete_names_that_repeat():
    data = read(["who,Before,,After,,y", ",a,b,a,b,", *ROWS])
    assert data.features.names == ["Before a", "Before b", "After a", "After b"]
