"""`raystab run` and `raystab demo`."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

from raystab.base.errors import InputError
from raystab.commands.common import lasting, read_studies, read_study, show_tracking
from raystab.commands.predict import Another
from raystab.config import Config
from raystab.reporting import outcomes, terminal
from raystab.reporting.report import render
from raystab.reporting.terminal import say
from raystab.reporting.tracking import TrackingWarning
from raystab.results.folder import RunFolder
from raystab.search.forecast import forecast
from raystab.selection import Selections


def run(config: Config, out: str, targets: Sequence[str] = (), validate: str | None = None) -> None:
    """Several targets get a folder each, inside `out`."""
    folder, config = lasting(out, config)
    several = len(targets) > 1
    studies = read_studies(config, list(targets)) if several else [read_study(config)]
    another = Another.of(validate, studies) if validate else None
    folders = [folder]
    if several:
        folders = [part.path for part in RunFolder(folder).claim_outcomes(list(targets)).values()]
    here = not (config.cluster.address or os.environ.get("RAY_ADDRESS"))
    if not RunFolder(folders[-1]).finished:
        first = studies[0]
        say(forecast(first.config, first.cells, len(first.data.features.values), here).describe())
    # Ray is slow to import, and bad input should not wait for it.
    from raystab.cluster.api import own_search
    from raystab.cluster.session import Session

    warnings.simplefilter("ignore", TrackingWarning)
    selections = []
    for study, path in zip(studies, folders, strict=True):
        with (
            Session(study, path, custom=False) as session,
            terminal.progress_bar("Searching") as progress,
        ):
            selections.append(own_search(session, progress=progress).selection)
            if another and another.judge(selections[-1]):
                session.folder.write_result(selections[-1], render(selections[-1]))
    if several:
        results = Selections(dict(zip(targets, selections, strict=True)))
        RunFolder(folder).write_results(results, outcomes.render(results))
        terminal.show_outcomes(results)
    else:
        terminal.show_selection(selections[0])
    _show_files(folder)
    assert session.tracker
    show_tracking(session.tracker)
    if another and another.faults:
        raise InputError(
            f"The run is stored, but --validate failed. {another.faults[0]} Mend the table and "
            "repeat the command, which will not search again."
        )


def _show_files(folder: Path) -> None:
    say()
    say(f"Report:  {folder / 'report.html'}")
    say(f"Table:   {folder / 'selection.csv'}")
