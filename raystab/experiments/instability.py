"""How much a model's attributions change with its seed: the best epoch against the epochs' mean."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from torch import nn
from torch.nn import functional

from raystab.base.errors import InputError, RunError
from raystab.base.files import write_csv
from raystab.base.streams import stream, substream_seed
from raystab.config import Config, Importance
from raystab.learners.nets.attribution import attribute
from raystab.reporting.canvas import panels, styled
from raystab.table.columns import standardised
from raystab.table.dataset import Dataset

SUMMARIES = ("best", "average")
ATTRIBUTED_ROWS = 200
Optimiser = Callable[[Iterable[nn.Parameter]], torch.optim.Optimizer]


@dataclass(frozen=True)
class Instability:
    scores: dict[str, np.ndarray]  # by method: (seeds, SUMMARIES, features)
    largest_correlation: np.ndarray  # of each feature with another, in the data
    names: Sequence[object]

    @property
    def correlations(self) -> pd.DataFrame:
        """Between the attributions of each pair of seeds."""
        return pd.DataFrame(
            {"method": method, "summary": summary, "correlation": np.corrcoef(a[k], b[k])[0, 1]}
            for method, seeds in self.scores.items()
            for k, summary in enumerate(SUMMARIES)
            for a, b in combinations(seeds, 2)
        )

    @property
    def features(self) -> pd.DataFrame:
        """`strength` is the mean over seeds, and `instability` the standard deviation over that."""
        return pd.concat(
            pd.DataFrame({
                "feature": self.names,
                "method": method,
                "summary": summary,
                "instability": seeds[:, k].std(axis=0) / seeds[:, k].mean(axis=0).clip(1e-30),
                "strength": seeds[:, k].mean(axis=0),
                "largest_correlation": self.largest_correlation,
            })
            for method, seeds in self.scores.items()
            for k, summary in enumerate(SUMMARIES)
        )  # fmt: skip

    def summary(self) -> pd.DataFrame:
        by = ["method", "summary"]
        table = self.correlations.groupby(by, sort=False).mean()
        return table.join(self.features.groupby(by)["instability"].mean()).round(3)

    def figure(self) -> Figure:
        picture, axes = panels(3, 3, (3.3, 3.0))
        self.draw(axes)
        return picture

    def draw(self, axes: Sequence[Any]) -> None:
        boxes = self.correlations.groupby(["method", "summary"], sort=False)["correlation"]
        axes[0].boxplot(
            [values for _, values in boxes], tick_labels=[f"{m[:8]}\n{s}" for (m, s), _ in boxes]
        )
        axes[0].tick_params("x", labelsize=6.5)
        axes[0].set_ylabel("correlation between seeds")
        features, method = self.features, next(iter(self.scores))
        for summary, mine in features[features["method"] == method].groupby("summary", sort=False):
            for ax, x in zip(axes[1:], ("strength", "largest_correlation"), strict=True):
                ax.plot(
                    mine[x],
                    mine["instability"],
                    ".",
                    ms=2 if len(mine) > 200 else 5,
                    alpha=0.6,
                    label=summary,
                )
                ax.set(xlabel=x.replace("_", " "), ylabel=f"instability ({method})")
        axes[1].legend()

    def save(self, folder: str | PathLike[str]) -> None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        write_csv(Path(folder, "features.csv"), self.features)
        write_csv(Path(folder, "correlations.csv"), self.correlations)
        with styled():
            self.figure().savefig(Path(folder, "figure.png"), dpi=110)


def instability(
    build: Callable[[], nn.Module],
    X: Any,
    y: Any,
    *,
    seeds: int = 5,
    epochs: int = 20,
    methods: Sequence[Importance] = ("gradient",),
    batch_size: int = 128,
    optimiser: Optimiser | None = None,
    seed: int = 0,
) -> Instability:
    """Train `build()` from several seeds and compare its attributions.

    An integer y is a class, and the model gives a logit for each; a float y is a regression.
    The optimiser is Adam by default. A fifth of the rows pick the best epoch and are attributed.
    """
    x, labels = np.asarray(X, np.float32), np.asarray(y)
    if len(x) != len(labels) or seeds < 2 or epochs < 1:
        raise InputError("instability needs a y for each row of X, 2 seeds or more, and an epoch.")
    if unknown := set(methods) - {"gradient", "deeplift", "lime", "integrated_gradients"}:
        raise InputError(
            f"{min(unknown)!r} is not gradient, deeplift, lime or integrated_gradients."
        )
    runs = [
        one_seed(build, x, labels, substream_seed(seed, k), epochs, methods, batch_size, optimiser)
        for k in range(seeds)
    ]
    names = list(X.columns) if isinstance(X, pd.DataFrame) else list(range(x[0].size))
    return Instability(
        {m: np.array([run[m] for run in runs]) for m in methods}, largest_correlations(x), names
    )


def one_seed(
    build: Callable[[], nn.Module],
    features: np.ndarray,
    labels: np.ndarray,
    seed: int,
    epochs: int,
    methods: Sequence[Importance],
    batch_size: int,
    optimiser: Optimiser | None = None,
    cosine_epochs: int | None = None,
) -> dict[str, np.ndarray]:
    """By method, the attributions (SUMMARIES, features) of one training run."""
    device, classes = "cuda" if torch.cuda.is_available() else "cpu", labels.dtype.kind in "iub"
    x = torch.tensor(features, device=device)
    y = torch.tensor(labels, dtype=torch.long if classes else torch.float32, device=device)
    order = torch.tensor(stream(0, "validation").permutation(len(x)), device=device)
    held_out, training = order[: len(x) // 5], order[len(x) // 5 :]
    shown = held_out[:ATTRIBUTED_ROWS]

    def loss(rows: torch.Tensor) -> torch.Tensor:
        out = model(x[rows])
        return (
            functional.cross_entropy(out, y[rows])
            if classes
            else functional.mse_loss(out.flatten(), y[rows])
        )

    losses, scores = [], []
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = build().to(device)
        stepper = (optimiser or torch.optim.Adam)(model.parameters())
        schedule = (
            torch.optim.lr_scheduler.CosineAnnealingLR(stepper, cosine_epochs)
            if cosine_epochs
            else None
        )
        for _ in range(epochs):
            model.train()
            for rows in training[torch.randperm(len(training))].tensor_split(
                -(-len(training) // batch_size)
            ):
                stepper.zero_grad()
                loss(rows).backward()
                stepper.step()
            if schedule:
                schedule.step()
            model.eval()
            with torch.no_grad():
                losses.append(sum(float(loss(rows)) * len(rows) for rows in held_out.split(512)))
            if not np.isfinite(losses[-1]):
                raise RunError("Training diverged. Scale X and y, or lower the learning rate.")
            target = y[shown] if classes else None
            scores.append(
                [attribute(model, x[shown], target, m).flatten().cpu().numpy() for m in methods]
            )
    table = np.array(scores)
    return {
        m: np.stack([table[np.argmin(losses), k], table[:, k].mean(axis=0)])
        for k, m in enumerate(methods)
    }


def largest_correlations(x: np.ndarray) -> np.ndarray:
    z = standardised(x[:5000].reshape(min(len(x), 5000), -1).astype(float)).astype(np.float32)
    largest = []
    for start in range(0, z.shape[1], 1000):
        block = np.abs(z[:, start : start + 1000].T @ z) / len(z)
        np.fill_diagonal(block[:, start:], 0)
        largest.append(block.max(axis=1))
    return np.concatenate(largest)


def mlp(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(inputs, width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, outputs),
    )


def of_table(data: Dataset, config: Config, seeds: int) -> Instability:
    """For an MLP with two hidden layers, sized and trained as `search` says."""
    search, outcome, features = config.search, data.outcome, data.features
    if outcome.kind == "survival":
        raise InputError("instability takes a continuous, binary or multiclass outcome.")
    x, owner = features.encoded()
    names = [
        f"{name} = {level}" if kind == "categorical" else name
        for name, kind, levels in zip(features.names, features.kinds, features.levels, strict=True)
        for level in (levels if kind == "categorical" else [None])
    ]
    return instability(
        lambda: mlp(len(owner), search.width, max(1, len(outcome.classes))),
        pd.DataFrame(x, columns=names),
        outcome.values.astype(int) if outcome.classes else outcome.response()[:, 0],
        seeds=seeds,
        epochs=search.epochs,
        methods=["gradient" if search.importance == "builtin" else search.importance],
        batch_size=search.batch_size,
        optimiser=lambda weights: torch.optim.Adam(weights, search.learning_rate),
        seed=config.seed,
    )
