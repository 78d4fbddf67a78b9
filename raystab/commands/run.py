"""`raystab run` and `raystab demo`."""

import os
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from raystab.assessment import is_quick
from raystab.base.errors import InputError
from raystab.commands.common import lasting, read_studies, read_study, show_tracking
from raystab.commands.predict import Another
from raystab.config import Config
from raystab.reporting import outcomes, terminal
from raystab.reporting.terminal import say
from raystab.reporting.tracking import Tracker, TrackingWarning
from raystab.results.folder import RunFolder
from raystab.search.forecast import forecast
from raystab.selection import Selection, Selections
from raystab.study import Study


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
        needs = forecast(first.config, first.data.features, first.modelled.rows, here)
        say(needs.describe() + " That is for each outcome." * several)
    if config.performance == "auto" and is_quick(studies):
        wanted = {"performance": True}
        studies = [Study.on(s.modelled, s.data, s.config.updated(wanted)) for s in studies]
    selections, tracker = _search(studies, folders, another)
    if several:
        results = Selections(dict(zip(targets, selections, strict=True)))
        RunFolder(folder).write_results(results, outcomes.render(results))
        terminal.show_outcomes(results)
    else:
        terminal.show_selection(selections[0])
    say()
    if config.performance == "auto" and not config.search.needs_tune and not is_quick(studies):
        say("To judge the predictor in folds, repeat the command with --set performance=true.")
    say(f"Report:  {folder / 'report.html'}")
    say(f"Table:   {folder / 'selection.csv'}")
    show_tracking(tracker)
    if another and another.faults:
        raise InputError(
            f"The run is stored, but --validate failed. {another.faults[0]} Mend the table and "
            "repeat the command, which will not search again."
        )


def _search(
    studies: list[Study], folders: list[Path], another: Another | None
) -> tuple[list[Selection], Tracker]:
    """With the tracker that failed, if one did."""
    # Ray is slow to import, and bad input should not wait for it.
    from raystab.cluster.api import search_together
    from raystab.cluster.session import Session

    warnings.simplefilter("ignore", TrackingWarning)
    work, amend = list(zip(studies, folders, strict=True)), another.judge if another else None
    # A scheduler would compare one outcome's losses with another's.
    teams = [[one] for one in work] if studies[0].config.search.scheduler != "none" else [work]
    selections, trackers = [], []
    for team in teams:
        with ExitStack() as exits:
            host = None
            for study, path in team:
                session = Session(study, path, custom=False, host=host, amend=amend)
                host = exits.enter_context(session).team[0]
            assert host
            progress = exits.enter_context(terminal.progress_bar("Searching"))
            selections += search_together(host, progress=progress)[0]
            trackers += [session.tracker for session in host.team if session.tracker]
    return selections, max(trackers, key=lambda tracker: bool(tracker.failure))
