"""The formats of genetics, omics and trials, and any table in any form."""

import gzip
import subprocess
import sys
from pathlib import Path

import anndata
import bed_reader
import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from helpers import shared, table
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from scipy import sparse

import raystab
from raystab.config import Data
from raystab.table import cells, limits
from raystab.table.dataset import assemble
from raystab.table.formats.read import read_table
from raystab.table.inputs import read_inputs

X, Y = table(40, 4)


def read(path, **data):
    config = raystab.Config.parse({"data": {"path": str(path), "target": "y"} | data})
    return assemble(*read_inputs(config.data), config)


def build(x, y=Y, covariates=None):
    return assemble(x, y, raystab.Config(), covariates)


def cell_table(store=np.asarray):
    obs = pd.DataFrame({"y": Y.to_numpy(), "phase": list("GS") * 20, "size": Y.to_numpy() ** 2})
    # anndata before 0.13 cannot write pandas' own strings
    obs.index = pd.Index([f"cell{i}" for i in range(40)], dtype=object)
    obs["phase"] = obs["phase"].astype(pd.CategoricalDtype(pd.Index(["G", "S"], dtype=object)))
    return anndata.AnnData(store(X.to_numpy()), obs, pd.DataFrame(index=X.columns.astype(object)))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix, sparse.csc_array])
def test_anndata_in_memory_and_on_disk(store):
    expected = build(X.assign(phase=list("GS") * 20), covariates=["phase"]).digest()
    cell_table(store).write_h5ad("t.h5ad")
    data = read("t.h5ad", covariates=["phase"])
    assert data.digest() == expected and data.left_out["size"] == "in obs"
    held = cell_table(store)
    assert build(held, "y", ["phase"]).digest() == expected
    assert build(held, held.obs["y"][::-1], held.obs[["phase"]]).digest() == expected


def test_polars_sparse_and_bytes():
    x = X.assign(site=list("pq") * 20)
    assert build(pl.from_pandas(x), pl.Series(Y)).digest() == build(x).digest()
    assert build(sparse.coo_array(X)).digest() == build(X.to_numpy()).digest()
    stored = build(x.assign(site=[b"p ", b"q"] * 20, a=X["a"].astype(str).str.encode("ascii")))
    assert stored.digest() == build(x).digest() and stored.features.levels[-1] == ["p", "q"]


def test_a_column_of_lists_does_not_stop_a_run():
    X.assign(tags=[[1, 2]] * 40, y=Y).to_parquet("t.parquet")
    assert "lists" in read("t.parquet").left_out["tags"]


def test_plink():
    genotypes = np.random.default_rng(0).integers(0, 3, (40, 3)).astype(float)
    genotypes[9, 1] = np.nan
    people = {"fid": [f"f{i // 2}" for i in range(40)], "iid": [f"{i:03}" for i in range(40)]}
    variants = {"sid": ["rs1", ".", "rs1"], "chromosome": list("222"), "bp_position": [5, 6, 7]}
    others = {"pheno": ["-9", "0", *"12" * 19], "sex": [1, 2] * 20, "allele_1": list("ACG")}
    bed_reader.to_bed("t.bed", genotypes, people | variants | others)
    data = read("t.bed", target="phenotype", covariates=["sex"])
    assert data.features.names == ["rs1", "2:6:C", "rs1 (2)"]
    assert np.array_equal(data.features.values, genotypes[2:], equal_nan=True)
    assert (data.outcome.kind, list(data.left_out)) == ("binary", ["FID", "IID"])
    pd.DataFrame({"who": people["iid"], "y": Y})[::-1].to_csv("y.csv", index=False)
    assert read("t.bed", outcome_path="y.csv", id="who").outcome.values.tolist() == Y.tolist()
    Path("t.bim").unlink()
    with pytest.raises(raystab.InputError, match=r"\.bim file"):
        read("t.bed")


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_and_declared_missing_codes(suffix):
    frame = pd.DataFrame({"arm": [1, 2, 3, 1] * 10, "agree": [1, 2, 3, 6] * 10, "y": Y})
    labels = {"arm": {1: "c", 2: "b", 3: "a"}, "agree": {1: "not at all", 6: "Refused"}}
    if suffix == "sav":
        pyreadstat.write_sav(
            frame.assign(y=Y.mask(Y.index < 3, 0.25)),
            "t.sav",
            variable_value_labels=labels,
            missing_ranges={"y": [0.25]},
            variable_measure={"arm": "ordinal"},
        )
    else:
        pyreadstat.write_dta(
            frame.assign(y=Y.astype(object).mask(Y.index < 3, "a")),
            "t.dta",
            variable_value_labels=labels,
            missing_user_values={"y": ["a"]},
        )
    data = read(f"t.{suffix}")
    assert data.outcome.values.tolist() == Y[3:].tolist()
    assert data.features.levels == [list("cba" if suffix == "sav" else "abc"), []]
    assert np.isnan(data.features.values[:, 1]).sum() == 10 and "agree" in data.notes[0]


def test_an_absent_extra_is_named(monkeypatch):
    pyreadstat.write_sav(X, "t.sav")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(raystab.InputError, match=r"raystab\[stats\]"):
        read("t.sav")


SAVERS = {
    "t.csv": lambda t, p: t.to_csv(p, index=False),
    "quoted.csv": lambda t, p: t.to_csv(p, index=False, quoting=1, lineterminator="\r\n"),
    "german.csv": lambda t, p: t.to_csv(p, index=False, sep=";", decimal=","),
    "t.tsv.gz": lambda t, p: t.to_csv(p, index=False, sep="\t", na_rep="NA"),
    "spaces.txt": lambda t, p: t.to_csv(p, index=False, sep=" "),
    "wide.txt": lambda t, p: t.to_csv(p, index=False, sep="|", encoding="utf-16"),
    "t.xlsx": lambda t, p: t.to_excel(p, index=False),
    "t.parquet": lambda t, p: t.to_parquet(p),
    "t.feather": lambda t, p: t.to_feather(p),
    "t.sav": pyreadstat.write_sav,
    "t.dta": pyreadstat.write_dta,
    "old.dta": lambda t, p: t.to_stata(p, write_index=False),
    "t.xpt": pyreadstat.write_xport,
}
WORDS = ["Total", "Average", "Mean", "a b", "a, b", "a;b", 'a "b"', "c0", "c1", "y", "#1", "None"]
CELLS = [
    st.integers(0, 2),
    st.integers(-2000, 2000),
    st.integers(-99_999, 99_999).map(lambda i: i / 1000),
    st.none() | st.integers(0, 9999).map(lambda i: i / 8),
    st.sampled_from(WORDS),
    st.none() | st.sampled_from(WORDS),
]


@st.composite
def tables(draw):
    n = draw(st.integers(10, 16))
    kinds = draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4))
    columns = {f"c{j}": draw(st.lists(k, min_size=n, max_size=n)) for j, k in enumerate(kinds)}
    columns["y"] = draw(st.lists(draw(st.sampled_from(CELLS[:3])), min_size=n, max_size=n))
    frame = pd.DataFrame(columns)[draw(st.permutations(list(columns)))]
    assume(frame.count().all())
    return frame


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(tables())
def test_any_table_in_any_form_reads_back_or_is_refused(frame):
    for name, save in SAVERS.items():
        save(frame, name)
        try:
            back = read_table(name, Data(target="y"))
            numbers = {c: cells.as_numbers(back[c], back.attrs.get("decimal")) for c in back}
        except raystab.InputError as error:
            assert name.endswith((".txt", "german.csv")) or "is labelled" in str(error), name
            continue
        assert (list(back), len(back)) == (list(frame), len(frame)), name
        for column, written in frame.items():
            if written.dtype.kind in "fi":
                assert numbers[column] == pytest.approx(written.to_numpy(), nan_ok=True), name
            else:
                assert back[column].fillna("").tolist() == written.fillna("").tolist(), name


@pytest.mark.parametrize("name", SAVERS)
def test_each_form_is_held_to_the_limits_before_it_is_loaded(name, monkeypatch):
    SAVERS[name](X.assign(y=Y), name)
    monkeypatch.setattr(limits, "MAX_CELLS", 60)
    with pytest.raises(raystab.InputError, match="cells and the limit is 60"):
        read_table(name, Data())


@pytest.mark.system
@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_huge_files_are_refused_under_a_cap_on_memory():
    with open("huge.csv", "wb") as file:
        file.truncate(5 * 2**30)
    block = gzip.compress((b"0," * 19_999 + b"0\n") * 100)
    header = ",".join(f"g{j}" for j in range(20_000)) + "\n"
    Path("wide.csv.gz").write_bytes(gzip.compress(header.encode()) + block * 110)
    program = """
import resource
from raystab.base.errors import InputError
from raystab.config import Data
from raystab.table.inputs import read_inputs
resource.setrlimit(resource.RLIMIT_DATA, (3 * 10**9, 3 * 10**9))
for name in ("huge.csv", "wide.csv.gz"):
    try:
        read_inputs(Data(path=name))
    except InputError as error:
        print(error)
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
    assert "limit of 4 GiB" in printed and "limit is 200,000,000" in printed


def test_real_files_of_each_field():
    people = str(shared("plink_chr2/population.csv"))
    genes = read(shared("plink_chr2/chr2.bed"), outcome_path=people, id="IID", target="population")
    assert genes.features.values.shape == (503, 10_025)
    blood = read(shared("pbmc/pbmc68k_reduced.h5ad"), target="bulk_labels")
    assert (blood.features.values.shape, len(blood.outcome.classes)) == ((700, 765), 10)
    assert {"seqn", "id"} <= set(read(shared("nhefs/nhefs.dta"), target="wt82_71").left_out)
    liver = read(shared("spss/pbc.sav"), target="TIME", event="STATUS")
    assert np.nanmin(liver.features.values) == 0 and "-9 is a code" in liver.notes[0]
