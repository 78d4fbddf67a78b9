"""Several outcomes of one table, which share its model and the draws of the knockoffs."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from raystab.config import Config
from raystab.hypotheses import named
from raystab.knockoffs.modelled import Modelled
from raystab.knockoffs.sharing import on_rows, remembering, with_gaps
from raystab.search.sizing import settled
from raystab.study import Study
from raystab.table.arrangement import arrange_several
from raystab.table.dataset import with_exposure
from raystab.table.frames import as_frame


class Several:
    """Building one checks the inputs. The sampler is fitted when `studies` are first needed."""

    def __init__(
        self,
        X: Any,
        ys: Mapping[Any, Any],
        config: Config,
        *,
        covariates: Any = None,
        groups: Any = "auto",
        subject: Any = None,
        time: Any = None,
        exposure: Any = None,
    ) -> None:
        X, config = with_exposure(X, config, exposure)
        self.whole, rows, measured = arrange_several(X, ys, config, covariates, subject, time)
        features = self.whole.features
        if not (isinstance(groups, str) and groups == "auto"):
            setting = named.as_setting(groups, as_frame(X), features)
            config = config.updated({"knockoffs.groups": setting})
        self.config, self.data = settled(config, features), [m.within(self.whole) for m in measured]
        self._masks = [one.rows[self.whole.kept_rows] for one in measured]
        given = with_gaps(features, self.whole.covariates, self._masks)
        self._modelled = Modelled.of(
            features, given, rows, self.whole.left_out, self.config.knockoffs
        )

    @cached_property
    def studies(self) -> list[Study]:
        whole, studies = remembering(self._modelled), []
        for data, mask in zip(self.data, self._masks, strict=True):
            config = self.config
            if config.data.path is not None:
                config = config.updated({"data.target": data.outcome.name})
            same = mask.all() and whole.covariates is data.covariates
            modelled = whole if same else on_rows(whole, mask, data.covariates)
            studies.append(Study.on(modelled, data, config))
        return studies
