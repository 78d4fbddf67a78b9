"""`raystab experiment`."""

from pathlib import Path

from raystab.commands.common import lasting, show_tables, show_tracking
from raystab.config import Config, parse_assignments
from raystab.experiments.runner import Experiment
from raystab.reporting import terminal
from raystab.reporting.terminal import say


def experiment(
    name: str, size: str, source: str | None, changes: list[str], data: Path | None, out: str
) -> None:
    chosen = Experiment.load(name, size, source, parse_assignments(changes), data)
    folder, config = lasting(out, Config(tracking=chosen.settings.tracking))
    with terminal.progress_bar("Running") as progress:
        tables = chosen.run(folder, progress)
    show_tables(tables)
    say(f"Figure:  {folder / 'figure.png'}")
    show_tracking(chosen.log(folder, config, tables))
