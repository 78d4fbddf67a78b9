"""A study fits the sampler once, lists the trials, and concludes from a pool."""

import hashlib
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from raystab.base.errors import InputError
from raystab.base.streams import stream
from raystab.base.threads import threads_for
from raystab.config import Config, ConfigSource, Rule, load_config
from raystab.estimates.estimates import Estimates
from raystab.hypotheses import named
from raystab.inference.listing import Listing, listing
from raystab.inference.sets import Located
from raystab.knockoffs.blinding import Keys
from raystab.knockoffs.conditioning import covariate_terms
from raystab.knockoffs.modelled import Modelled
from raystab.knockoffs.samplers import Drawn, with_streams
from raystab.knockoffs.supplied import adopt
from raystab.learners import catalogue
from raystab.learners.settings import Pack
from raystab.learners.task import Task
from raystab.results.describing import describe, estimate
from raystab.results.result import weigh
from raystab.results.unblinding import Unblinded, unblinded
from raystab.search.ensembles import RULES
from raystab.search.forecast import forecast
from raystab.search.local import run_here, workers_here
from raystab.search.locating import locate
from raystab.search.pool import Pool
from raystab.search.screening import room
from raystab.search.sizing import draw_cells, draws_per_trial, is_coded, settled
from raystab.search.source import Part, Source
from raystab.search.trials import bundled, device_bytes
from raystab.selection import Selection
from raystab.table.arrangement import arrange
from raystab.table.dataset import Dataset, as_frame, with_exposure
from raystab.table.rows import Rows
from raystab.table.target import Target
from raystab.table.whitening import is_of_subjects


class Study:
    """Building one checks the inputs and is quick. The sampler is fitted when first needed."""

    _own = False  # whether the learner is the user's

    def __init__(
        self,
        X: Any,
        y: Any,
        config: ConfigSource = None,
        *,
        covariates: Any = None,
        groups: Any = "auto",
        knockoffs: Any = None,
        subject: Any = None,
        time: Any = None,
        exposure: Any = None,
    ) -> None:
        X, config = with_exposure(X, load_config(config), exposure)
        if knockoffs is not None:  # they are not conditional on the depth
            config = config.updated({"data.depth": "none"})
        data, rows = arrange(X, y, config, covariates, subject, time)
        features, supplied = data.features, None
        if not (isinstance(groups, str) and groups == "auto"):
            setting = named.as_setting(groups, as_frame(X), features)
            config = config.updated({"knockoffs.groups": setting})
        if knockoffs is not None:
            if config.knockoffs.draws not in ("auto", 1):
                raise InputError("Your own knockoffs are one draw. Set knockoffs.draws to 1.")
            supplied = adopt(knockoffs, as_frame(X), data.kept_rows, features)
            config = config.updated({"knockoffs.copies": len(supplied), "knockoffs.draws": 1})
        self._asked, self.config = config, settled(config, features)
        self.data = data
        self.modelled = Modelled.of(
            features, data.covariates, rows, data.left_out, self.config.knockoffs, supplied
        )

    @classmethod
    def on(cls, modelled: Modelled, data: Dataset, config: Config) -> "Study":
        """Another outcome or seed for a table that has its model. `config` is settled."""
        study = cls.__new__(cls)
        study.data, study.modelled, study.config, study._asked = data, modelled, config, config
        return study

    def for_own_search(self) -> "Study":
        """The cost of a user's search is unknown, so it gets more than one draw only on request."""
        config = settled(self._asked, self.data.features, one_draw=True)
        modelled = self.modelled
        if config.knockoffs != self.config.knockoffs:
            modelled = replace(modelled, settings=config.knockoffs)
        study = self.on(modelled, self.data, config)
        study._own = True
        return study

    @property
    def copies(self) -> int:
        return int(self.config.knockoffs.copies)

    @property
    def draws(self) -> int:
        return int(self.config.knockoffs.draws)

    @property
    def cells(self) -> int:
        return draw_cells(self.data.features)

    @cached_property
    def source(self) -> Source:
        config, knockoffs = self.config, self.modelled.knockoffs
        table, covariates, rows = self.modelled.sorted
        target, fitted, auto = self._target(rows), knockoffs.fitted, config.search.learner == "auto"
        seen = len(target.strata)
        # `auto` fits the covariates linearly, so it gets their curves as well.
        given = covariate_terms(covariates, 30 * rows.count // seen if auto else rows.count)
        if self.draws == 1:  # all trials would make the same copies
            each = with_streams(fitted, stream(config.seed, "knockoffs", 0))
            with threads_for(self.cells):
                fitted = [replace(f, sampler=Drawn(f.sampler.draw(rng))) for f, rng in each]
        return Source(
            [Part.of(table, b, rows, f) for b, f in zip(knockoffs.blocks, fitted, strict=True)],
            table.owner,
            np.ascontiguousarray(given.T, np.float32),
            target,
            rows,
            Keys(config.seed, knockoffs.hypotheses, self.copies + 1),
            config.search.folds,
            config.seed if config.search.seed is None else config.search.seed,
            room(seen) if auto else None,
            is_coded(config, rows) and not self._own,
        )

    def _target(self, rows: Rows) -> Target:
        """In the order of the sorted `rows`. An outcome of the subject has a row for each."""
        order, outcome = self.modelled.order, self.data.outcome
        target = outcome.target(order.marks)
        places = order.rows(*target.values)
        if rows.independent:
            return target.take(places)
        turning, y = rows.turning, outcome.response()[places].T
        if not is_of_subjects(turning, y):
            return target.take(places).uncensored()
        unusual = np.sum((y - turning.spread(turning.means(y))) ** 2, axis=0).round(9)
        typical = places[np.lexsort((unusual, rows.series))[turning.levels]]
        return outcome.take(typical).target(order.marks[typical])

    def task(self, draw: int = 0) -> Task:
        """What a learner sees of this draw."""
        return replace(self.source, coded=False).task(draw)

    def pack_size(self, device_bytes: float | None = None) -> int:
        n, d = len(self.data.features.values), len(self.data.features.owner)
        return catalogue.pack_size(self.config.search, (self.copies + 1, d, n), device_bytes)

    def packs(self, size: int | None = None) -> list[Pack]:
        """The configured grid, draw after draw."""
        settings, size = catalogue.grid(self.config.search, self.draws), size or self.pack_size()
        return [p for draw in range(self.draws) for p in catalogue.packs(draw, settings, size)]

    @cached_property
    def located(self) -> Located:
        """Only the default's list has sets. Elsewhere the chances just rank a group's members."""
        modelled, config, count = self.modelled, self.config, len(self.data.features.names)
        pooled = self.draws > 1 and config.knockoffs.combine == "pooled"
        free = pooled and config.search.learner == "auto" and modelled.fixed is None
        if not (modelled.hypotheses.count < count or (free and modelled.crowded)):
            return Located([], np.zeros(count))
        found = locate(self.source.unblinded()).renumbered(modelled.order.features, count)
        return found if free else replace(found, signals=[])

    def _listed(self, pool: Pool, rules: Collection[Rule]) -> tuple[Unblinded, Listing]:
        config, hypotheses = self.config, self.modelled.hypotheses
        found = unblinded(pool, config, hypotheses, self.modelled.order.features, rules)
        evidence = weigh(found.scores, found.settings)[config.ensemble.rule]
        tested = evidence.select(config.fdr, config.knockoffs.combine)
        return found, listing(tested, hypotheses.groups, self.located, config.fdr)

    def estimates(self, pool: Pool) -> Estimates:
        """Those that `finish` gives, without the rest."""
        with threads_for(self.cells):
            _, result = self._listed(pool, [self.config.ensemble.rule])
            return estimate(self.data, self.modelled, result, self.config.fdr)

    def finish(self, pool: Pool) -> Selection:
        """Ensemble, unblind and filter."""
        config, modelled = self.config, self.modelled
        hypotheses, order = modelled.hypotheses, modelled.order.features
        with threads_for(self.cells):
            found, result = self._listed(pool, RULES)
            features, about, estimates = describe(
                self.data, modelled, result, self.located, config.fdr
            )
        return Selection(
            config,
            features,
            hypotheses.groups,
            order,
            about=about,
            estimates=estimates,
            **vars(found),
        )

    def identity(self) -> dict[str, Any]:
        """What two runs must share to share a folder."""
        flat = {
            k: v
            for k, v in self.config.flat().items()
            if not k.startswith(("data.", "cluster.", "tracking.", "performance"))
        }
        own = self.modelled.supplied
        rows = self.modelled.rows.digest()
        return (
            flat
            | ({"the subjects and times": rows} if rows else {})
            | {
                "the data": self.data.digest(),
                "the outcome's kind": self.data.outcome.kind,
                "the knockoffs": None if own is None else hashlib.sha256(own.tobytes()).hexdigest(),
            }
        )


def search_here(study: Study) -> Pool:
    """Run the study's grid in this process."""
    config = study.config
    forecast(config, study.data.features, study.modelled.rows)
    gpu = config.cluster.gpus_per_trial != 0 and any(
        f.gpu for f in catalogue.families(config.search).values()
    )
    memory = device_bytes() if gpu else None
    workers = 1 if memory else workers_here(config, study.cells, study.modelled.rows)
    whole_draws = min(1, draws_per_trial(config, study.cells, workers))
    trials = bundled(study.packs(study.pack_size(memory)), whole_draws)
    return run_here(study.source, trials, config, "cuda" if memory else "cpu", workers)
