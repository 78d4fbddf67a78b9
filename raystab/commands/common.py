"""What the commands share."""

import os
import shlex
from pathlib import Path

import pandas as pd

from raystab.base.addresses import redact
from raystab.base.errors import InputError
from raystab.config import Config
from raystab.reporting import terminal
from raystab.reporting.terminal import say
from raystab.reporting.tracking import Tracker, tracking_uri
from raystab.several import Several
from raystab.study import Study
from raystab.table.dataset import Dataset
from raystab.table.inputs import read_inputs, read_outcomes
from raystab.table.notes import PRIVATE


def local_folder(text: str) -> Path:
    if "://" in text:
        raise InputError(f"A run's folder must be local or mounted, not {redact(text)}.")
    return Path(text).expanduser()


def lasting(out: str, config: Config) -> tuple[Path, Config]:
    """The output folder, and the configuration with its tracking address made absolute.

    A Ray job runs in a copy of the upload, which later jobs share and Ray may delete. So there,
    relative paths start from RAYSTAB_HOME, or else beside an absolute `out`, or else in ~/raystab.
    """
    path, base = local_folder(out), Path()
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
    _show_private(x)
    study = Study(x, y, config)
    _show_data(study.data, [study.data])
    return study


def read_studies(config: Config, targets: list[str]) -> list[Study]:
    x, ys = read_outcomes(config.data, targets)
    _show_private(x)
    several = Several(x, dict(zip(targets, ys, strict=True)), config)
    _show_data(several.whole, several.data)
    return several.studies


def _show_private(x: pd.DataFrame) -> None:
    for note in x.attrs.get(PRIVATE, []):
        say(note, "yellow")


def _show_data(whole: Dataset, each: list[Dataset]) -> None:
    terminal.show_columns(whole.features, whole.covariates, whole.left_out)
    for data in each:
        say(f"Outcome {data.outcome.name}: {data.outcome.describe()}")
        if dropped := int((~data.kept_rows).sum()):
            say(f"  {dropped:,} rows have no outcome and were dropped")
    for note in dict.fromkeys(note for data in each for note in data.notes):
        say(note)


def show_tracking(tracker: Tracker) -> None:
    uri = redact(tracker.uri)
    if tracker.failure:
        say(f"MLflow at {uri} did not take the run ({tracker.failure}).", "yellow")
        say(
            f"Nothing is lost. {tracker.remedy}",
            "yellow",
        )
    elif uri.startswith("http"):
        say(f"MLflow:  {tracker.page}")
    else:
        say(f"MLflow:  mlflow server --backend-store-uri {shlex.quote(uri)}")
        say(f"         then open {tracker.page}")


def show_tables(tables: dict[str, pd.DataFrame]) -> None:
    for title, table in tables.items():
        say(title, "bold")
        table = table.reset_index().map(lambda v: f"{v:.3g}" if isinstance(v, float) else v)
        terminal.table(list(table), table.to_numpy().tolist())
