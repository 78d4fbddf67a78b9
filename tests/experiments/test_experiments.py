import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import ROOT, shared, table

import raystab
from raystab.config import load_config
from raystab.experiments.images import read_images
from raystab.experiments.runner import NAMES, Experiment

TINY = {
    "simulation": {
        "n": 100,
        "p": 30,
        "signals": 8,
        "replicates": 2,
        "seeds": 2,
        "amplitudes": {"unit-norm": [20]},
    },
    "tables": {
        "seeds": {"pima": 1},
        "changes": {"pima": {"search.lambdas": 2, "search.epochs": 5}},
    },
    "wind": {"hours": 300, "replicates": 1},
    "images": {
        "seeds": 2,
        "epochs": {"mnist": 1, "cifar10": 1},
        "images": 100,
        "vgg_width": 2,
        "methods": ["deeplift"],
    },
}


@pytest.mark.statistical
@pytest.mark.parametrize("name", TINY)
def test_an_experiment_gives_its_tables_and_figure(name):
    experiment = Experiment.load(
        name, "reduced", None, TINY[name], None if name == "simulation" else shared("")
    )
    module, settings = experiment.module, experiment.settings
    rows = pd.DataFrame(
        u | row for u in module.units(settings) for row in module.run(settings, u, experiment.data)
    )
    assert all(result.iloc[:, 0].notna().all() for result in module.tables(rows).values())
    assert module.figure(rows).axes


def test_every_ready_configuration_loads():
    for name in NAMES:
        experiment = Experiment.load(name, "paper", None, {}, Path())
        assert experiment.module.units(experiment.settings)
    for path in (ROOT / "conf").glob("*.yaml"):
        assert load_config(path.stem) == load_config(path)
    assert load_config("default") == raystab.Config()


def test_the_publishers_image_files_are_read():
    pixels = np.random.default_rng(0).integers(256, size=(2, 3072), dtype=np.uint8)
    for name in ("mnist", "cifar10"):
        Path(name).mkdir()
    Path("mnist/train-images-idx3-ubyte.gz").write_bytes(
        gzip.compress(bytes(16) + pixels[:, :784].tobytes())
    )
    Path("mnist/train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes(8) + bytes([3, 7])))
    np.column_stack([np.array([3, 7], np.uint8), pixels]).tofile("cifar10/data_batch_1.bin")
    for name, shape in (("mnist", (2, 1, 28, 28)), ("cifar10", (2, 3, 32, 32))):
        x, y = read_images(name, Path())
        assert (x.shape, y.tolist(), x[1, 0, 1, 0]) == (shape, [3, 7], pixels[1, shape[3]])


def test_instability_of_any_model_is_least_for_the_strongest_features():
    x, y = table(400)
    found = raystab.instability(
        lambda: torch.nn.Linear(12, 1),
        x,
        y,
        seeds=3,
        epochs=15,
        batch_size=32,
        optimiser=lambda w: torch.optim.Adam(w, 0.02),
    )
    best = found.features.query("summary == 'best'").set_index("feature")
    assert set(best["instability"].nsmallest(3).index) == {"a", "b", "c"}
    assert best.loc["a", "largest_correlation"] == pytest.approx(
        x.corr()["a"].abs().nlargest(2).min(), abs=1e-3
    )
    assert found.summary().loc[("gradient", "best"), "correlation"] > 0.99
