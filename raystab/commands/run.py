"""`raystab run` and `raystab demo`."""

import os
import re
import warnings
from collections import Counter

from raystab.commands.common import lasting, read_study, show_tracking
from raystab.config import Config
from raystab.reporting import terminal
from raystab.reporting.terminal import say
from raystab.reporting.tracking import TrackingWarning
from raystab.results.folder import RunFolder
from raystab.search.forecast import forecast


def run_each(configs: list[Config], out: str) -> None:
    """Several targets get a folder each, inside `out`."""
    if len(configs) == 1:
        return run(configs[0], out)
    names = [re.sub(r"\W+", "_", str(config.data.target))[:80] for config in configs]
    alike = Counter(name.lower() for name in names)
    for i, (config, name) in enumerate(zip(configs, names, strict=True), 1):
        say(f"Target {i} of {len(configs)}: {config.data.target}", "bold")
        run(config, f"{out}/{name}" if alike[name.lower()] == 1 else f"{out}/{name}-{i}")
    say("The false discovery rate holds for each list, and not for their union.")


def run(config: Config, out: str) -> None:
    folder, config = lasting(out, config)
    study = read_study(config)
    here = not (config.cluster.address or os.environ.get("RAY_ADDRESS"))
    if not RunFolder(folder).finished:
        say(forecast(study.config, study.cells, len(study.data.features.values), here).describe())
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
