"""`raystab run` and `raystab demo`."""

import warnings

from raystab.commands.common import lasting, read_study, show_tracking
from raystab.config import Config
from raystab.reporting import terminal
from raystab.reporting.terminal import say
from raystab.reporting.tracking import TrackingWarning


def run(config: Config, out: str) -> None:
    folder, config = lasting(out, config)
    study = read_study(config)
    # Ray is slow to import, and bad input should not wait for it.
    from raystab.cluster.api import own_search
    from raystab.cluster.session import Session

    warnings.simplefilter("ignore", TrackingWarning)
    with (
        Session(study, folder, custom=False) as session,
        terminal.progress_bar("Searching") as progress,
    ):
        selection = own_search(session, progress=progress).selection
    terminal.show_selection(selection)
    say()
    say(f"Report:  {folder / 'report.html'}")
    say(f"Table:   {folder / 'selection.csv'}")
    assert session.tracker
    show_tracking(session.tracker)
