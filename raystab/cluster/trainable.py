"""What a Tune worker runs: train a trial, stream its blocks to the pool, report scalars."""

import gc
import json
import pickle
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import ray
from pydantic import TypeAdapter
from ray import tune

from raystab.base.errors import InputError, suggest
from raystab.base.streams import substream_seed
from raystab.base.threads import threads
from raystab.cluster.actor import Sender, borrowed
from raystab.config import Search
from raystab.learners import catalogue
from raystab.learners.settings import Pack, Setting
from raystab.learners.task import Epoch, Task, Trainer
from raystab.search.source import Source
from raystab.search.trials import BLOCK_SECONDS, Trial, device_bytes, run_trial, trial_threads

if TYPE_CHECKING:
    from raystab.assessment import Assessment

# A user's model: given the blinded data and its parameters, yield (loss, importances) per epoch.
Model = Callable[[Task, dict[str, Any]], Iterable[tuple[float, Any]]]
DIVERGED = 1e30  # what Tune is told, since its schedulers never stop a trial for NaN
# Keys of a trial's configuration: which of a Tuner's studies it is for, and a fold to judge.
STUDY, FOLD = "raystab_study", "raystab_fold"


class Loan(NamedTuple):
    """What the workers get of a study."""

    source: Source
    folder: Path | None  # of its pool, if that is not the actor's own
    assessment: "Assessment | None"


_TRIAL = TypeAdapter(Trial)


def as_config(trial: Trial) -> dict[str, Any]:
    """As text, which Tune does not search for grids or spread over its tables' columns."""
    return {"pack": _TRIAL.dump_json(trial).decode()}


def sent_trial(config: dict[str, Any]) -> Trial:
    return _TRIAL.validate_json(config["pack"])


@dataclass(frozen=True)
class Worker:
    """Everything a trial needs but the data."""

    actor: Any
    search: Search
    draw: int  # of a point in a user's space
    model: Model | None
    cpus: float
    scheduled: bool

    def trial(self, config: dict[str, Any]) -> Trial:
        """Our searchers send whole packs. A point of a user's space is one setting."""
        if "pack" in config:
            return sent_trial(config)
        family = "model" if self.model else self.search.learner
        params = json.loads(json.dumps(config, default=_plain))
        if not self.model:
            check_space(config, self.search)
            params = catalogue.FAMILIES[family].defaults(self.search) | params
        index = substream_seed(0, json.dumps(params, sort_keys=True)) >> 8
        return Trial((Pack(self.draw, (Setting(index, family, params),)),))

    def run(self, config: dict[str, Any]) -> None:
        source, folder, assessment = borrowed(self.actor)[config.get(STUDY, 0)]
        _settle()
        if FOLD in config:
            with threads(1):
                held = pickle.dumps(assessment.held(config[FOLD]))
            ray.get(self.actor.add_fold.remote((config[STUDY], config[FOLD]), held))
            return tune.report({"loss": DIVERGED, "rows": 0})
        packs, progress = self.trial(config).packs, Progress(uuid.uuid4().hex[:12])
        records = ray.get(self.actor.records.remote(packs, folder))
        for record in filter(None, records):  # of an earlier attempt
            progress.note(record.pack, record.losses, 0)
        left = Trial(tuple(pack for pack, record in zip(packs, records, strict=True) if not record))
        trainer = _as_trainer(self.model, config) if self.model else None
        device = "cuda" if ray.get_gpu_ids() and device_bytes() else "cpu"
        length = catalogue.epochs(packs[0].family, self.search)
        every = max(1, length // 10) if self.scheduled else np.inf
        pause = 0 if len(packs) == 1 else BLOCK_SECONDS  # between reports
        sender = Sender(self.actor, progress.attempt, folder)
        with trial_threads(left, max(1, int(self.cpus))):
            for pack, blocks in run_trial(source, left, self.search, device, trainer, every):
                for block in blocks:
                    sender.add(pack, block)
                    progress.note(pack, block.losses, block.first_epoch)
                    if time.monotonic() - progress.since >= pause:
                        sender.flush()  # Tune may stop the trial at a report
                        progress.report()
                sender.add(pack, None)
        sender.flush()
        progress.report()


@cache
def _settle() -> None:
    """The collector leaves the libraries alone from here on, and runs as often as usual."""
    gc.freeze()
    gc.set_threshold(700)


class Progress:
    """What Tune is told: the least loss so far, and how far the trial has come."""

    def __init__(self, attempt: str) -> None:
        self.attempt, self.told, self.since = attempt, 0, time.monotonic()
        self.loss, self.rows, self.place = DIVERGED, 0, {"draw": 0, "epoch": 0}

    def note(self, pack: Pack, losses: np.ndarray, first_epoch: int) -> None:
        self.loss = min(self.loss, float(np.nan_to_num(losses, nan=DIVERGED).min()))
        self.rows += losses.size
        self.place = {"draw": pack.draw, "epoch": first_epoch + losses.shape[1]}

    def report(self) -> None:
        """Unless nothing is new."""
        if self.rows > self.told:
            self.told, self.since = self.rows, time.monotonic()
            tune.report(
                {"loss": self.loss, "rows": self.rows, "attempt": self.attempt} | self.place
            )


def check_space(space: Iterable[str], search: Search) -> None:
    if search.learner == "auto":
        raise InputError(
            "A search space of your own needs a search.learner, such as deeplink, or a model."
        )
    known = catalogue.FAMILIES[search.learner].defaults(search)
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
    import torch

    def train(
        task: Task, settings: Sequence[Setting], search: Search, device: str
    ) -> Iterator[Epoch]:
        torch.manual_seed(substream_seed(task.seed, settings[0].index))
        for epoch in model(task, dict(params)):
            loss, importances = (torch.as_tensor(v).detach().cpu().numpy() for v in epoch)
            yield Epoch(loss.reshape(1), np.abs(importances)[None])

    return train
