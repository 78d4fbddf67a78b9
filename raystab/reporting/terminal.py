"""What the command line prints. Users' text goes out as `Text`, never as markup."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from raystab.base.errors import printable
from raystab.estimates.records import Validated
from raystab.reporting import outcomes, sizes
from raystab.reporting.wording import (
    bystanders,
    direction_note,
    drawn,
    frequency_note,
    guarantee,
    headline,
    hypotheses,
    knockoff_note,
    rows_note,
)
from raystab.results.outcomes import Results
from raystab.results.result import Result
from raystab.table.columns import Columns

SHOWN = 25


def say(text: object = "", style: str = "") -> None:
    Console(soft_wrap=True).print(Text(printable(text), style))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in header:
        grid.add_column(Text(printable(name)), overflow="fold")
    for row in rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 120).print(grid)


def listed(names: Sequence[object], most: int = 40) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def show_columns(features: Columns, covariates: Columns, left_out: dict[Any, str]) -> None:
    say(f"{len(features.values):,} rows and {len(features.names):,} features")
    for kind in dict.fromkeys(features.kinds):
        names = [name for name, k in zip(features.names, features.kinds, strict=True) if k == kind]
        say(f"  {kind} ({len(names):,}): {listed(names)}")
    if covariates.names:
        pairs = zip(covariates.names, covariates.kinds, strict=True)
        say(f"  covariates: {listed([f'{name} ({kind})' for name, kind in pairs])}")
    for reason in dict.fromkeys(left_out.values()):
        say(f"  left out, {reason}: {listed([n for n, why in left_out.items() if why == reason])}")


def show_selection(selection: Result, everything: bool = False) -> None:
    knockoffs, ranked = selection.about["knockoffs"], selection.ranked
    if dependent := rows_note(selection.about.get("dependence")):
        say(f"Rows: {dependent}")
    say(
        f"Knockoffs: {drawn(selection)}, {knockoff_note(knockoffs)}",
        "" if knockoffs["passed"] else "bold red",
    )
    if selection.diverged:
        say(
            f"{len(selection.diverged)} of {len(selection.settings)} settings diverged: left out.",
            "yellow",
        )
    if selection.exploratory:
        say(
            "Exploratory: the guarantee covers only the q and ensemble fixed before the run.",
            "yellow",
        )
    say()
    say(headline(selection), "bold")
    if selection.why_empty:
        say(selection.why_empty)
        say("The best-ranked features, not selected:")
    shown = (
        ranked
        if everything
        else ranked[ranked["selected"]]
        if selection.selected
        else ranked.head(5)
    )
    rows = sizes.with_effects(selection, hypotheses(selection, shown))
    size = f"{sizes.Scale.of(selection.about['outcome']).name} (95%)"
    cells = [
        {
            "feature": r["text"] + " (posterior)" * (r["found_by"] == "posterior"),
            size: f"{r['size']} {r['unit']}".strip(),
            "direction": "; ".join(filter(None, (r["meaning"], r["ways"]))),
            "q-value": f"{r['q_value']:.3f}",
            "frequency": f"{r['frequency']:.0%}" + ", near the edge" * bool(r["edge"]),
        }
        for r in rows[: None if everything else SHOWN]
    ]
    header = [name for name in cells[0] if any(row[name] for row in cells)]
    table(header, [[row[name] for name in header] for row in cells])
    if len(rows) > SHOWN and not everything:
        say(f"... and {len(rows) - SHOWN} more in selection.csv.")
    if others := bystanders(selection):
        say(others)
    say(frequency_note(selection), "dim")
    say(direction_note(selection.about["outcome"]), "dim")
    say(guarantee(selection), "dim")
    show_estimates(selection)


def show_estimates(selection: Result) -> None:
    if not (found := selection.estimated):
        if selection.estimates:
            say("Effects and the predictor belong to the run's own list, and are not shown.", "dim")
        return
    if found.effects:
        say(sizes.effects_note(selection), "dim")
    if found.separated:
        say(sizes.SEPARATED, "yellow")
    if pairs := sizes.pair_rows(selection.pairs):
        say()
        say("Features that act together", "bold")
        table(["pair", "direction", "q-value"], pairs)
    if found.performance:
        say()
        say("How well it predicts", "bold")
        table(sizes.score_header(found.performance), sizes.score_rows(found.performance))
        say(sizes.folds_note(found.performance), "dim")
    if found.validated:
        show_validated(selection, found.validated)


def show_validated(selection: Result, found: Validated) -> None:
    performance, scale = found["performance"], sizes.Scale.of(selection.about["outcome"])
    say()
    name = selection.about["outcome"]["name"]
    say(f"In another cohort, of {performance['rows']:,} rows with {name}", "bold")
    for note in found["notes"]:
        say(note, "yellow")
    table(sizes.score_header(performance), sizes.score_rows(performance))
    if rows := sizes.replication_rows(selection, found["replication"]):
        say(sizes.replication_note(found))
        table(["discovery", f"{scale.name} there (95%)", "unit", "Holm's p", "replicates"], rows)


def show_outcomes(results: Results) -> None:
    say()
    say(outcomes.headline(results), "bold")
    table(*outcomes.summary(results))
    say("The false discovery rate of the joint list is measured in benchmarks, not proved.", "dim")


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar with the time left. A log, which cannot redraw, gets a line at every quarter."""
    console = Console(stderr=True)
    columns = (
        progress.SpinnerColumn(),
        label,
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        speed_estimate_period=300,
    ) as bar:
        task, quarters = bar.add_task(label, total=None), 0

        def update(done: int, total: int) -> None:
            nonlocal quarters
            bar.update(task, completed=done, total=total)
            left = bar.tasks[0].time_remaining
            if not console.is_terminal and quarters < 4 * done // total < 4 and left and left > 10:
                quarters = 4 * done // total
                say(f"{label}: {done / total:.0%}, about {left:.0f} s left")

        yield update
