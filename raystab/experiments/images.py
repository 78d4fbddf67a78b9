"""Gyawali et al., figure 1: attributions across seeds, on MNIST and CIFAR-10."""

import gzip
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from torch import nn

from raystab.base.errors import InputError
from raystab.config import Count, Importance
from raystab.experiments import common
from raystab.experiments.instability import (
    SUMMARIES,
    Instability,
    largest_correlations,
    mlp,
    one_seed,
)
from raystab.reporting.canvas import panels


class Settings(common.Settings):
    needs_data: ClassVar[bool] = True
    seeds: Count
    epochs: dict[str, Count]  # for mnist and cifar10
    images: Count  # at most this many of each
    vgg_width: Count  # the channels of the first layer; VGG-11 has 64
    methods: list[Importance]


def units(settings: Settings) -> list[dict]:
    return [
        {"data": name, "seed": seed} for name in settings.epochs for seed in range(settings.seeds)
    ]


def read_images(name: str, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """(n, channels, height, width) bytes and labels, from the publishers' files or an .npz."""
    folder = folder / name
    if idx := sorted(folder.rglob("train-*-ubyte.gz")):
        pixels, labels = (np.frombuffer(gzip.decompress(f.read_bytes()), np.uint8) for f in idx)
        return pixels[16:].reshape(-1, 1, 28, 28), labels[8:]
    if batches := sorted(folder.rglob("data_batch_*.bin")):
        rows = np.concatenate([np.fromfile(f, np.uint8) for f in batches]).reshape(-1, 3073)
        return rows[:, 1:].reshape(-1, 3, 32, 32), rows[:, 0]
    if archives := sorted(folder.glob("*.npz")):
        with np.load(archives[0]) as stored:
            x, y = stored["X"], stored["y"]
        return x.reshape(*x.shape[:3], -1).transpose(0, 3, 1, 2), y
    raise InputError(f"{folder} holds no train-*-ubyte.gz, data_batch_*.bin or .npz file.")


def vgg11(width: int) -> nn.Module:
    layers: list[nn.Module] = []
    channels = 3
    for stage in ((1,), (2,), (4, 4), (8, 8), (8, 8)):
        for factor in stage:
            layers += [
                nn.Conv2d(channels, factor * width, 3, padding=1),
                nn.BatchNorm2d(factor * width),
                nn.ReLU(),
            ]
            channels = factor * width
        layers.append(nn.MaxPool2d(2))
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels, 10))


def run(settings: Settings, unit: dict, data: Path) -> list[dict]:
    pixels, labels = (a[: settings.images] for a in read_images(unit["data"], data))
    x = np.ascontiguousarray((pixels - pixels.mean()) / pixels.std(), np.float32)
    train = partial(
        one_seed,
        features=x,
        labels=labels,
        seed=unit["seed"],
        epochs=settings.epochs[unit["data"]],
        methods=settings.methods,
        batch_size=128,
    )
    if unit["data"] == "mnist":
        scores = train(partial(mlp, 784, 512, 10))
    else:
        sgd = partial(torch.optim.SGD, lr=0.01, momentum=0.9, weight_decay=5e-4)
        scores = train(partial(vgg11, settings.vgg_width), optimiser=sgd, cosine_epochs=200)
    largest = largest_correlations(x)
    return [
        {
            "method": method,
            "feature": j,
            "largest_correlation": largest[j],
            **dict(zip(SUMMARIES, pair, strict=True)),
        }
        for method, table in scores.items()
        for j, pair in enumerate(table.T)
    ]


def _results(rows: pd.DataFrame) -> dict[str, Instability]:
    results = {}
    for name, mine in rows.groupby("data", sort=False):
        count = mine["feature"].nunique()
        scores = {
            method: part[list(SUMMARIES)].to_numpy().reshape(-1, count, 2).swapaxes(1, 2)
            for method, part in mine.groupby("method", sort=False)
        }
        results[name] = Instability(
            scores, mine["largest_correlation"].to_numpy()[:count], range(count)
        )
    return results


def tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    summaries = {name: result.summary() for name, result in _results(rows).items()}
    return {"Correlation between seeds, and mean instability": pd.concat(summaries, names=["data"])}


def figure(rows: pd.DataFrame) -> Figure:
    results = _results(rows)
    picture, axes = panels(3 * len(results), 3, (3.4, 2.8))
    for k, (name, result) in enumerate(results.items()):
        result.draw(axes[3 * k : 3 * k + 3])
        axes[3 * k].set_title(name)
    return picture
