"""Judging a study's predictor: the whole selection is repeated without each fold's rows."""

from dataclasses import dataclass, replace

from raystab.base.threads import threads_for
from raystab.config import Config
from raystab.estimates.folds import Folds, Held, fold_count
from raystab.estimates.records import Performance
from raystab.knockoffs.modelled import Modelled
from raystab.knockoffs.sharing import on_rows, remembering
from raystab.search.forecast import search_seconds
from raystab.search.sizing import fewest_draws
from raystab.selection import Selection
from raystab.study import Study, search_here

QUICK = 30  # seconds of one core


@dataclass(frozen=True)
class Assessment:
    """The folds share the model of the columns, which never saw the outcome."""

    folds: Folds
    modelled: Modelled
    config: Config

    @classmethod
    def of(cls, study: Study) -> "Assessment":
        data, modelled = study.data, study.modelled
        order = modelled.order.rows(*data.outcome.response().T, data.outcome.values)
        folds = Folds.of(data, modelled.rows, order, study.config.seed)
        config = study.config.updated({"knockoffs.draws": fewest_draws(study.config)})
        return cls(folds, remembering(modelled), config)

    def held(self, fold: int) -> Held:
        """A fold's whole work, which is the same on a thread and in a Tune worker."""
        whole, kept = self.folds.data, self.folds.folds != fold
        data = whole.on(kept)
        modelled = on_rows(self.modelled, kept, data.covariates, whole.outcome.values)
        study = Study.on(modelled, data, self.config)
        found = study.estimates(search_here(study))
        with threads_for(study.cells):
            return self.folds.held(fold, found.predictor, found.plain, found.used)

    def on_one_core(self) -> "Assessment":
        return replace(self, config=self.config.updated({"cluster.workers": 1}))

    def here(self) -> Performance:
        return self.folds.performance([self.held(fold) for fold in range(self.folds.count)])


def is_quick(studies: list[Study]) -> bool:
    """Whether the folds of all are worth running unasked. That is known for the default alone."""
    config = studies[0].config
    cells = fewest_draws(config) * sum(s.cells * fold_count(s.modelled.rows.count) for s in studies)
    seconds = search_seconds(cells, int(config.knockoffs.copies) + 1)
    return config.search.learner == "auto" and not config.search.needs_tune and seconds < QUICK


def assessable(selection: Selection, study: Study) -> Selection:
    """Its folds then run in this process, when the performance is first asked for."""
    return replace(selection, assess=lambda: Assessment.of(study).here())


def select_here(study: Study) -> Selection:
    selection = study.finish(search_here(study))
    if study.config.performance is True:
        selection.fitted().performance = Assessment.of(study).here()
    return assessable(selection, study)
