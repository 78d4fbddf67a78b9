"""Wide tables, which are modelled, copied and screened by block."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from scipy import sparse

import raystab
from raystab.knockoffs import blocks
from raystab.search import screening
from raystab.simulate.designs import autoregressive, genotypes
from raystab.table import storage
from raystab.table.inputs import read_inputs

QUICK = {"knockoffs": {"draws": 12}}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for name, value in {"DENSE_COLUMNS": 100, "SMALLEST": 40, "LARGEST": 80}.items():
        monkeypatch.setattr(blocks, name, value)
    monkeypatch.setattr(screening, "FEWEST_COLUMNS", 60)
    monkeypatch.setattr(screening, "CELLS", 0)


def wide(seed=0, n=300):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(autoregressive(n, 400, rng)[0]).add_prefix("x"), rng.standard_normal(n)


def test_the_working_set_has_signals_that_show_only_beside_others():
    x, noise = wide()
    y = 6 * x["x10"] + 0.5 * x["x200"] + 0.6 * x["x300"].abs() + 0.5 * noise
    study = raystab.Study(x, y, QUICK)
    assert len(study.source.parts) > 3 and study.task().x.shape[1] == 60
    result = raystab.select(x, y, config=QUICK)
    assert {"x10", "x200", "x300"} <= set(result.selected) and len(result.selected) < 6
    assert (
        raystab.select(x.iloc[::-1, ::-1], y[::-1], config=QUICK).scores == result.scores[..., ::-1]
    ).all()


def test_the_working_set_is_the_same_whichever_slot_is_real():
    x, noise = wide(1)
    source = raystab.Study(x, x["x10"] + noise, QUICK).source
    places, groups = source.keys.places(0), source.keys.hypotheses.groups

    def kept(places):
        rngs = np.random.default_rng(0).spawn(len(source.parts))
        return source._task(
            places, list(zip(source.parts, rngs, strict=True)), groups, 0
        ).whole.kept

    assert (kept(places) == kept(places[::-1])).all()
    assert replace(source, room=None).task(0).x.shape == (2, 400, 300)


@pytest.mark.parametrize("case", ["subjects", "gaps", "labels", "survival", "lasso"])
def test_blocks_serve_every_kind_of_table(case):
    x, noise = wide(2)
    y, options = x["x10"] + x["x11"] + x["x200"] + noise, {"config": QUICK}
    if case == "subjects":
        options["subject"] = np.arange(len(x)) // 3
    if case == "gaps":
        x = x.mask(np.random.default_rng(0).random(x.shape) < 0.05)
    if case == "labels":
        x["x200"] = pd.cut(x["x200"], [-9, -0.5, 0.5, 9], labels=list("abc"), ordered=False)
    if case == "survival":
        y = np.exp(y), np.arange(len(x)) % 4 > 0
    if case == "lasso":
        options["config"] = {"search": {"learner": "lasso"}}
    assert {"x10", "x11", "x200"} <= set(raystab.select(x, y, **options).selected)


def test_narrow_storage_gives_the_same_result():
    rng = np.random.default_rng(3)
    x = genotypes(300, 200, rng)
    y = x[:, 50] + rng.standard_normal(300)
    tables = sparse.csr_array(x.astype(float)), x.astype(np.float32)
    assert all(raystab.Study(t, y).data.features.values.dtype == np.int8 for t in tables)
    small, large = (raystab.select(t, y, config=QUICK) for t in tables)
    assert (small.scores == large.scores).all()
    assert small.about["data_hash"] == large.about["data_hash"]
    assert "x50" in small.selected


@pytest.mark.parametrize(
    ("cell", "kind"),
    [(-128, "i1"), (30_001, "i2"), (np.nan, "f2"), (-0.0, "f2"), (70_001, "f4"), (0.1, "f8")],
)
def test_storage_widens_for_a_late_cell_and_changes_none(cell, kind, monkeypatch):
    monkeypatch.setattr(storage, "PART_CELLS", 100)
    rng = np.random.default_rng(5)
    x = genotypes(100, 8, rng).astype(float)
    x[-1, -1] = cell
    values = raystab.Study(x, rng.random(100)).data.features.values
    assert values.dtype == kind and values.astype(float).tobytes() == x.tobytes()


def test_missing_calls_leave_the_groups_the_copies_and_the_size_as_they_were():
    rng = np.random.default_rng(6)
    x = genotypes(600, 60, rng).repeat(4, axis=1)
    x = np.where(rng.random(x.shape) < 0.01, rng.integers(0, 3, x.shape), x)
    gaps = rng.random(x.shape) < 0.04
    whole, holed = (
        raystab.Study(t, rng.random(600), QUICK) for t in (x, np.where(gaps, np.nan, x))
    )
    first, second = (study.modelled.knockoffs for study in (whole, holed))
    assert second.hypotheses.count == pytest.approx(first.hypotheses.count, rel=0.15)
    apart = [np.mean(each.diagnostics.separation) for each in (first, second)]
    assert apart[1] == pytest.approx(apart[0], rel=0.15)
    assert (np.isnan(holed.modelled.copies(rng)[0]) == gaps).all()
    assert len(pickle.dumps(holed.source)) < 3 * x.size


def test_blocks_follow_the_map(tmp_path):
    rng = np.random.default_rng(4)
    x, shuffled = genotypes(400, 300, rng), rng.permutation(300)
    about = {
        "chromosome": ["1"] * 300,
        "bp_position": 1000 * (1 + shuffled),
        "pheno": x[:, 7] + rng.standard_normal(400),
    }
    to_bed(tmp_path / "g.bed", x[:, shuffled], properties=about)
    config = raystab.Config.parse(
        {"data": {"path": str(tmp_path / "g.bed"), "target": "phenotype"}} | QUICK
    )
    modelled = raystab.Study(*read_inputs(config.data), config).modelled
    labels = np.empty(300, dtype=int)
    for label, block in enumerate(modelled.knockoffs.blocks):
        labels[shuffled[modelled.order.features[block]]] = label
    assert 2 < labels.max() <= np.count_nonzero(np.diff(labels)) < 2 * labels.max()
    assert shuffled[modelled.order.features[modelled.sorted[0].along_genome()]].tolist() == list(
        range(300)
    )
