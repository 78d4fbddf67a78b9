"""`raystab check`: can this table get trustworthy knockoffs?"""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from raystab.base.streams import stream, substream_seed
from raystab.config import Config
from raystab.knockoffs.modelled import Modelled
from raystab.reporting import terminal
from raystab.reporting.terminal import say
from raystab.reporting.wording import knockoff_note, rows_note
from raystab.results.describing import describe_knockoffs, describe_rows
from raystab.search.sizing import settled
from raystab.selection import Selection
from raystab.simulate.planting import VARIANTS, plant
from raystab.study import Study, search_here
from raystab.table.arrangement import arrange_either
from raystab.table.dataset import Dataset
from raystab.table.finding import DependentRows, belongs_to_subjects
from raystab.table.inputs import read_inputs
from raystab.table.notes import PRIVATE
from raystab.table.outcomes import Continuous

NO_POWER = 0.1


@dataclass(frozen=True)
class Check:
    """A table's model, fitted once as a run would fit it, and signals planted in its columns."""

    modelled: Modelled
    left_out: dict[Any, str]
    notes: list[str]
    config: Config
    by_subject: bool  # whether the outcome is the same in all rows of a subject

    @classmethod
    def of(cls, x: pd.DataFrame, config: Config, y: Any = None) -> "Check":
        """y serves only to tell how the rows depend on each other."""
        found, rows, outcome = arrange_either(x, y, config)
        by_subject = outcome is not None and belongs_to_subjects(rows, outcome)
        config = settled(config, found.features)
        modelled = Modelled.of(
            found.features, found.covariates, rows, found.left_out, config.knockoffs
        )
        return cls(modelled, found.left_out, found.notes, config, by_subject)

    def planted(self, replicate: int) -> tuple[str, np.ndarray, np.ndarray]:
        """The kind of signal, y, and the features that y depends on."""
        variant, rng = (
            VARIANTS[replicate % len(VARIANTS)],
            stream(self.config.seed, "plant", replicate),
        )
        y, signals = plant(
            self.modelled.features, self.modelled.rows, variant, rng, self.by_subject
        )
        return variant, y, signals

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
    for note in x.attrs.get(PRIVATE, []):
        say(note, "yellow")
    try:
        checked = Check.of(x, config, y)
    except DependentRows as error:
        say(error, "bold red")
        return False
    passed = _diagnose(checked)
    if not replicates:
        return passed
    held, power = _plant(checked, replicates)
    passed = passed and held
    if power < NO_POWER:
        say(
            "Power is near zero: even strong planted signals were hardly ever found. So this FDR "
            "says little, and an empty list from this table would not mean that nothing matters. "
            "More rows or subjects, fewer columns, or coarser groups would help.",
            "bold yellow",
        )
    if passed and power >= NO_POWER:
        say("Nothing speaks against these knockoffs.", "bold green")
    elif not passed:
        say(
            "Do not trust these knockoffs. Try another knockoffs.model, or coarser groups.",
            "bold red",
        )
    return passed


def _diagnose(checked: Check) -> bool:
    modelled, names = checked.modelled, checked.modelled.features.names
    terminal.show_columns(modelled.features, modelled.covariates, checked.left_out)
    for note in checked.notes:
        say(note)
    declared = checked.config.data.subject == "none" and modelled.rows.independent
    plain = "declared independent" if declared else "no dependence was found"
    say(f"Rows: {rows_note(describe_rows(modelled.rows)) or plain}")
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


def _noise(checked: Check) -> str:
    rows = checked.modelled.rows
    if checked.by_subject:
        return " in an outcome of the subject"
    kinds = {"a subject effect": rows.subjects, "noise that lingers in time": rows.time}
    found = [kind for kind, values in kinds.items() if values is not None]
    return f" with {' and '.join(found)}" if found else ""


def _plant(checked: Check, replicates: int) -> tuple[bool, float]:
    """Whether the FDR held, and the power."""
    found, q = [], checked.config.fdr
    with ExitStack() as exits:
        if checked.config.search.needs_tune:
            from raystab.cluster.runtime import connected

            exits.enter_context(connected(checked.config.cluster))
        progress = exits.enter_context(terminal.progress_bar("Planting signals"))
        for replicate in range(replicates):
            _, y, signals = checked.planted(replicate)
            found.append(checked.search(y, replicate).filtered().score(signals))
            progress(replicate + 1, replicates)
    (power, fdr), error = np.mean(found, axis=0), np.std(found, axis=0)[1] / replicates**0.5
    say(
        f"Planted signals{_noise(checked)}, {replicates} replicates at q = {q:g}: "
        f"FDR {fdr:.3f} (standard error {error:.3f}), power {power:.2f}"
    )
    return bool(fdr <= q + 2 * error), power
