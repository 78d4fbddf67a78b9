"""The work behind each command: read, search, print."""

import os
import shlex
import warnings
from pathlib import Path

import pandas as pd

from raystab.base.addresses import redact
from raystab.base.errors import InputError
from raystab.config import Config, parse_assignments
from raystab.knockoffs.separation import members
from raystab.reporting import terminal
from raystab.reporting.terminal import say
from raystab.reporting.tracking import Tracker, TrackingWarning, tracking_uri
from raystab.reporting.wording import knockoff_note
from raystab.results.folder import RunFolder, load
from raystab.results.verdict import describe_knockoffs, resized
from raystab.study import Study
from raystab.table.dataset import outcome_decimal, read_inputs
from raystab.table.outcome import present_rows


def lasting(out: str, config: Config) -> tuple[Path, Config]:
    """The output folder, and the configuration with its tracking address made absolute.

    A Ray job runs in a copy of the upload, which later jobs share and Ray may delete. So there,
    relative paths start from RAYSTAB_HOME, or else beside an absolute `out`, or else in ~/raystab.
    """
    if "://" in out:
        raise InputError(f"--out must be a folder, local or mounted, not {redact(out)}.")
    path, base = Path(out).expanduser(), Path()
    if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ:
        base = Path(
            os.environ.get("RAYSTAB_HOME")
            or (path.parent if path.is_absolute() else Path.home() / "raystab")
        )
    return (base / path).resolve(), config.updated(
        {"tracking.uri": tracking_uri(config.tracking, base)}
    )


def read_study(config: Config) -> Study:
    x, y = read_inputs(config.data)
    if y is None:
        raise InputError("Name the outcome's column with --target.")
    study = Study(x, y, config)
    data = study.data
    terminal.show_columns(data.features, data.covariates, data.left_out)
    say(f"Outcome {data.outcome.name}: {data.outcome.describe()}")
    if dropped := int((~data.kept_rows).sum()):
        say(f"  {dropped:,} rows have no outcome and were dropped")
    return study


def run(config: Config, out: str) -> None:
    folder, config = lasting(out, config)
    study = read_study(config)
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


def show_tracking(tracker: Tracker) -> None:
    uri = redact(tracker.uri)
    if tracker.failure:
        say(f"MLflow at {uri} did not take the run ({tracker.failure}).", "yellow")
        say(
            f"Nothing is lost. {tracker.remedy}",
            "yellow",
        )
    elif uri.startswith("http"):
        say(f"MLflow:  {uri}")
    else:
        say(f"MLflow:  mlflow server --backend-store-uri {shlex.quote(uri)}")


def log(folder: Path, uri: str | None) -> bool:
    selection = load(folder)
    stored = selection.config.tracking.uri
    given = uri or os.environ.get("MLFLOW_TRACKING_URI") or stored
    tracker = Tracker(RunFolder(folder), selection.config.updated({"tracking.uri": given}))
    warnings.simplefilter("ignore", TrackingWarning)
    tracker.finish(selection)
    show_tracking(tracker)
    return tracker.failure is None


def show(
    folder: Path, fdr: float | None, rule: str | None, size: int | None, everything: bool
) -> None:
    stored = RunFolder(folder)
    if (folder / "run.json").exists() and not (folder / "result.json").exists():
        status, total = stored.journal.status(), stored.read_json("run.json").get("rows")
        share = f" of {total:,} ({status.rows / total:.0%})" if total else ""
        best = "none yet" if status.best_loss is None else f"{status.best_loss:.4g}"
        say(f"The search has not finished: {status.rows:,} pool rows{share}.")
        say(f"Finished settings: {status.finished_settings}. Best CV loss: {best}.")
        say("The features stay blinded until it ends. If it has stopped, repeat its command.")
        return
    selection = load(folder).explore(fdr, rule)  # type: ignore[arg-type]
    if size is not None and size != selection.config.ensemble.size:
        selection = resized(selection, stored.journal.pool(), size)
    outcome = selection.about["outcome"]
    say(
        f"Outcome {outcome['name']}: {outcome['summary']}. "
        f"Ensemble: {selection.config.ensemble.rule}."
    )
    terminal.show_selection(selection, everything)


def check(config: Config, replicates: int) -> bool:
    """Whether the knockoffs pass their diagnostics and hold the FDR on planted signals."""
    from raystab.commands.check import Check

    x, y = read_inputs(config.data)
    if y is not None:
        x = x[present_rows(y, outcome_decimal(x, y))]
    checked = Check.of(x, config)
    terminal.show_columns(checked.features, checked.covariates, checked.left_out)
    knockoffs, names = checked.knockoffs, checked.features.names
    about = describe_knockoffs(knockoffs)
    for attempt in knockoffs.rejected:
        say(f"Rejected: {attempt}")
    say(f"Knockoffs: {len(knockoffs.first)} copies, {knockoff_note(about)}")
    say(
        f"  features that fail the swap test: {about['flagged']:.0%}; on squared columns: "
        f"{about['flagged_squares']:.0%}; on support: {about['off_support']:.0%}"
    )
    groups = [group for group in members(knockoffs.groups) if len(group) > 1]
    for group in groups[: terminal.SHOWN]:
        say(f"  tested together: {terminal.listed([names[j] for j in group])}")
    if len(groups) > terminal.SHOWN:
        say(f"  ... and {len(groups) - terminal.SHOWN:,} more groups")
    stuck = [names[j] for j in knockoffs.diagnostics.unresolved(knockoffs.groups).nonzero()[0]]
    say(f"  too like their copies to be resolved: {terminal.listed(stuck, 20) or 'none'}")
    if not replicates:
        return about["passed"]
    rows, q = [], config.fdr
    with terminal.progress_bar("Planting signals") as progress:
        for replicate in range(replicates):
            rows.append(checked.replicate(replicate, (q,)))
            progress(replicate + 1, replicates)
    planted = pd.DataFrame(rows)
    power, fdp = planted[f"power_{q}"], planted[f"fdp_{q}"]
    error = fdp.std(ddof=0) / replicates**0.5
    held = fdp.mean() <= q + 2 * error
    say(
        f"Planted signals, {replicates} replicates at q = {q:g}: "
        f"FDR {fdp.mean():.3f} (standard error {error:.3f}), power {power.mean():.2f}"
    )
    if held and about["passed"]:
        say("Nothing speaks against these knockoffs.", "bold green")
    else:
        say(
            "Do not trust these knockoffs. Try another knockoffs.model, or coarser groups.",
            "bold red",
        )
    return held and about["passed"]


def instability(config: Config, seeds: int, out: str) -> None:
    folder, config = lasting(out, config)
    study = read_study(config)
    RunFolder(folder).require_empty()
    from raystab.experiments.instability import of_table

    with terminal.progress_bar("Training"):
        found = of_table(study.data, config, seeds)
    found.save(folder)
    show_tables(
        {"Correlation of the attributions between seeds, and mean instability": found.summary()}
    )
    say(f"Per feature: {folder / 'features.csv'}")
    say(f"Figure:      {folder / 'figure.png'}")


def experiment(
    name: str, size: str, source: str | None, changes: list[str], data: Path | None, out: str
) -> None:
    from raystab.experiments.runner import Experiment

    chosen = Experiment.load(name, size, source, parse_assignments(changes), data)
    folder, config = lasting(out, Config(tracking=chosen.settings.tracking))
    with terminal.progress_bar("Running") as progress:
        tables = chosen.run(folder, progress)
    show_tables(tables)
    say(f"Figure:  {folder / 'figure.png'}")
    show_tracking(chosen.log(folder, config, tables))


def show_tables(tables: dict[str, pd.DataFrame]) -> None:
    for title, table in tables.items():
        say(title, "bold")
        table = table.reset_index().map(lambda v: f"{v:.3g}" if isinstance(v, float) else v)
        terminal.table(list(table), table.to_numpy().tolist())
