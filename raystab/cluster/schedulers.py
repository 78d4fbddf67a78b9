"""Early stopping within each draw. Nothing learned from y may cross between draws."""

from copy import deepcopy
from typing import Any

from ray.tune.schedulers import ASHAScheduler, FIFOScheduler, TrialScheduler

from raystab.cluster.trainable import sent_trial
from raystab.config import Search
from raystab.learners import catalogue


def configured(search: Search) -> TrialScheduler | None:
    if search.scheduler == "none":
        return None
    epochs = catalogue.epochs(next(iter(catalogue.families(search))), search)
    return ASHAScheduler(
        "epoch", max_t=epochs + 1, grace_period=max(1, epochs // 5), reduction_factor=2
    )


class PerDraw(FIFOScheduler):
    """Gives each draw's trials a copy of `scheduler` to themselves."""

    def __init__(self, scheduler: TrialScheduler) -> None:
        super().__init__()
        self.pattern = deepcopy(scheduler)
        if not self.pattern.metric:
            self.pattern.set_search_properties("loss", "min")
        self.copies: dict[int, TrialScheduler] = {}

    def _of(self, trial: Any) -> TrialScheduler:
        draw = sent_trial(trial.config).packs[0].draw
        if draw not in self.copies:
            self.copies[draw] = deepcopy(self.pattern)
        return self.copies[draw]

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        self._of(trial).on_trial_add(tune_controller, trial)

    def on_trial_error(self, tune_controller: Any, trial: Any) -> None:
        self._of(trial).on_trial_error(tune_controller, trial)

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict) -> str:
        return self._of(trial).on_trial_result(tune_controller, trial, result)

    def on_trial_complete(self, tune_controller: Any, trial: Any, result: dict) -> None:
        self._of(trial).on_trial_complete(tune_controller, trial, result)

    def on_trial_remove(self, tune_controller: Any, trial: Any) -> None:
        self._of(trial).on_trial_remove(tune_controller, trial)
