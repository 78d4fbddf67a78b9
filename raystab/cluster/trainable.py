"""What a Tune worker runs: train a trial, stream its blocks to the pool, report scalars."""

import json
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import ray
from ray import tune

from raystab.base.errors import InputError, suggest
from raystab.base.streams import substream_seed
from raystab.config import Search
from raystab.learners import catalogue
from raystab.learners.settings import Setting, Trial
from raystab.learners.task import Epoch, Task, Trainer
from raystab.search.trials import run_trial, threads

# A user's model: given the blinded data and its parameters, yield (loss, importances) per epoch.
Model = Callable[[Task, dict[str, Any]], Iterable[tuple[float, Any]]]
DIVERGED = 1e30  # what Tune is told, since its schedulers never stop a trial for NaN


@dataclass(frozen=True)
class Worker:
    """Everything a trial needs but the data. It holds neither the key nor the seed behind it."""

    actor: Any
    search: Search
    draw: int
    model: Model | None
    cpus: float
    scheduled: bool

    def trial(self, config: dict[str, Any]) -> Trial:
        """Our searchers send a whole pack. A point of a user's space is one setting."""
        if "pack" in config:
            return Trial.from_dict(json.loads(config["pack"]))
        family = "model" if self.model else self.search.learner
        params = json.loads(json.dumps(config, default=_plain))
        if not self.model:
            check_space(config, self.search)
            params = catalogue.defaults(family, self.search) | params
        index = substream_seed(0, json.dumps(params, sort_keys=True)) >> 8
        return Trial(self.draw, (Setting(index, family, params),))

    def run(self, config: dict[str, Any], task: Task) -> None:
        import torch

        trial, attempt = self.trial(config), uuid.uuid4().hex[:12]
        if record := ray.get(self.actor.record.remote(trial)):
            self._report(record.losses, record.losses.shape[1], attempt)
            return
        device = "cuda" if ray.get_gpu_ids() and torch.cuda.is_available() else "cpu"
        trainer = catalogue.train if self.model is None else _as_trainer(self.model, config)
        length = catalogue.epochs(trial.settings[0].family, self.search)
        every = max(1, length // 10) if self.scheduled else np.inf
        best = np.full((len(trial.settings), 1), np.nan)
        with threads(max(1, int(self.cpus))):
            for block in run_trial(task, trial, self.search, device, trainer, every):
                ray.get(self.actor.add.remote(trial, attempt, block))
                best = np.fmin(best, np.fmin.reduce(block.losses, axis=1, keepdims=True))
                self._report(best, block.first_epoch + block.losses.shape[1], attempt)
        ray.get(self.actor.commit.remote(trial, attempt))

    def _report(self, losses: np.ndarray, epoch: int, attempt: str) -> None:
        loss = float(np.nan_to_num(losses, nan=DIVERGED).min())
        tune.report({"loss": loss, "epoch": epoch, "draw": self.draw, "attempt": attempt})


def check_space(space: Iterable[str], search: Search) -> None:
    if search.learner == "auto":
        raise InputError(
            "A search space of your own needs a search.learner, such as deeplink, or a model."
        )
    known = catalogue.defaults(search.learner, search)
    for name in space:
        if name not in known:
            raise InputError(f"{search.learner} has no parameter {name!r}. {suggest(name, known)}")


def _plain(value: Any) -> Any:
    return (
        value.tolist()
        if isinstance(value, np.generic | np.ndarray)
        else getattr(value, "__name__", str(value))
    )


def _as_trainer(model: Model, params: dict[str, Any]) -> Trainer:
    def train(
        task: Task, settings: Sequence[Setting], search: Search, device: str
    ) -> Iterator[Epoch]:
        import torch

        torch.manual_seed(substream_seed(task.seed, settings[0].index))
        for epoch in model(task, dict(params)):
            loss, importances = (torch.as_tensor(v).detach().cpu().numpy() for v in epoch)
            yield Epoch(loss.reshape(1), np.abs(importances)[None])

    return train
