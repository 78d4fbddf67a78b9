"""`raystab instability`."""

from raystab.commands.common import lasting, read_study, show_tables
from raystab.config import Config
from raystab.experiments.instability import of_table
from raystab.reporting import terminal
from raystab.reporting.terminal import say
from raystab.results.folder import RunFolder


def instability(config: Config, seeds: int, out: str) -> None:
    folder, config = lasting(out, config)
    study = read_study(config)
    RunFolder(folder).require_empty()
    with terminal.progress_bar("Training"):
        found = of_table(study.data, config, seeds)
    found.save(folder)
    show_tables(
        {"Correlation of the attributions between seeds, and mean instability": found.summary()}
    )
    say(f"Per feature: {folder / 'features.csv'}")
    say(f"Figure:      {folder / 'figure.png'}")
