"""`raystab check`: can this table get trustworthy knockoffs?"""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from raystab.api import search_here
from raystab.base.streams import stream, substream_seed
from raystab.config import Config
from raystab.knockoffs.modelled import Modelled
from raystab.reporting import terminal
from raystab.reporting.terminal import say
from raystab.reporting.wording import knockoff_note
from raystab.results.describing import describe_knockoffs
from raystab.search.sizing import settled
from raystab.selection import Selection
from raystab.simulate.designs import power_and_fdp
from raystab.simulate.planting import VARIANTS, plant
from raystab.study import Study
from raystab.table.dataset import Dataset, outcome_decimal, split_columns
from raystab.table.inputs import read_inputs
from raystab.table.outcome_kinds import present_rows
from raystab.table.outcomes import Continuous


@dataclass(frozen=True)
class Check:
    """A table's model, fitted once as a run would fit it, and signals planted in its columns."""

    modelled: Modelled
    left_out: dict[Any, str]
    config: Config

    @classmethod
    def of(cls, x: pd.DataFrame, config: Config) -> "Check":
        features, covariates, left_out = split_columns(x, config.data)
        config = settled(config, features)
        return cls(Modelled.of(features, covariates, left_out, config.knockoffs), left_out, config)

    def planted(self, replicate: int) -> tuple[str, np.ndarray, np.ndarray]:
        """The kind of signal, y, and the hypotheses that y depends on."""
        variant, rng = (
            VARIANTS[replicate % len(VARIANTS)],
            stream(self.config.seed, "plant", replicate),
        )
        y, signals = plant(self.modelled.features, variant, rng)
        return variant, y, self.modelled.hypotheses.any(signals)

    def search(self, y: np.ndarray, replicate: int) -> Selection:
        """The configured search, on new draws."""
        modelled, every = self.modelled, np.ones(len(y), dtype=bool)
        data = Dataset(modelled.features, modelled.covariates, Continuous("y", y), {}, every)
        seed = substream_seed(self.config.seed, "check", replicate)
        study = Study.on(modelled, data, self.config.updated({"seed": seed}))
        if not self.config.search.needs_tune:
            return study.finish(search_here(study))
        from raystab.cluster.api import run  # Ray is slow to import

        return run(study).selection


def check(config: Config, replicates: int) -> bool:
    """Whether the knockoffs pass their diagnostics and hold the FDR on planted signals."""
    x, y = read_inputs(config.data)
    if y is not None:
        x = x[present_rows(y, outcome_decimal(x, y))]
    checked = Check.of(x, config)
    passed = _diagnose(checked)
    if not replicates:
        return passed
    passed = _plant(checked, replicates) and passed
    if passed:
        say("Nothing speaks against these knockoffs.", "bold green")
    else:
        say(
            "Do not trust these knockoffs. Try another knockoffs.model, or coarser groups.",
            "bold red",
        )
    return passed


def _diagnose(checked: Check) -> bool:
    modelled, names = checked.modelled, checked.modelled.features.names
    terminal.show_columns(modelled.features, modelled.covariates, checked.left_out)
    about = describe_knockoffs(modelled.knockoffs)
    for attempt in about["rejected"]:
        say(f"Rejected: {attempt}")
    say(f"Knockoffs: {knockoff_note(about)}")
    say(
        f"  features that fail the swap test: {about['flagged']:.0%}; on squared columns: "
        f"{about['flagged_squares']:.0%}; on support: {about['off_support']:.0%}"
    )
    groups = modelled.hypotheses.together(names)
    for group in groups[: terminal.SHOWN]:
        say(f"  tested together: {terminal.listed(group)}")
    if len(groups) > terminal.SHOWN:
        say(f"  ... and {len(groups) - terminal.SHOWN:,} more groups")
    stuck = [names[j] for j in modelled.unresolved.nonzero()[0]]
    say(f"  too like their copies to be resolved: {terminal.listed(stuck, 20) or 'none'}")
    return about["passed"]


def _plant(checked: Check, replicates: int) -> bool:
    found, q = [], checked.config.fdr
    with ExitStack() as exits:
        if checked.config.search.needs_tune:
            from raystab.cluster.runtime import connected

            exits.enter_context(connected(checked.config.cluster))
        progress = exits.enter_context(terminal.progress_bar("Planting signals"))
        for replicate in range(replicates):
            _, y, signals = checked.planted(replicate)
            found.append(power_and_fdp(checked.search(y, replicate).filtered().selected, signals))
            progress(replicate + 1, replicates)
    (power, fdr), error = np.mean(found, axis=0), np.std(found, axis=0)[1] / replicates**0.5
    say(
        f"Planted signals, {replicates} replicates at q = {q:g}: "
        f"FDR {fdr:.3f} (standard error {error:.3f}), power {power:.2f}"
    )
    return bool(fdr <= q + 2 * error)
