"""Running one of the papers' experiments: its units on Ray, then its tables, figure and log.

An experiment is a module with `Settings`, `units(settings)`, `run(settings, unit, data)`, which
gives rows, `tables(rows)` and `figure(rows)`.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd
import yaml

from raystab.base.errors import InputError, suggest
from raystab.base.files import write_csv, write_text
from raystab.base.threads import threads
from raystab.config import Config, read_yaml
from raystab.experiments.common import Settings
from raystab.reporting.canvas import styled
from raystab.reporting.tracking import Tracker
from raystab.results.folder import RunFolder

NAMES = ("images", "simulation", "tables", "cubic", "wind")


@dataclass(frozen=True)
class Experiment:
    name: str
    module: ModuleType
    settings: Settings
    data: Path

    @classmethod
    def load(
        cls, name: str, size: str, source: str | None, changes: dict[str, Any], data: Path | None
    ) -> "Experiment":
        if name not in NAMES:
            raise InputError(f"There is no experiment {name!r}. {suggest(name, NAMES)}")
        sizes = read_yaml(source or name, "experiments")
        if size not in sizes:
            raise InputError(f"There is no size {size!r}. {suggest(size, sizes)}")
        module = import_module(f"raystab.experiments.{name}")
        if module.Settings.needs_data and not (data and data.is_dir()):
            raise InputError(f"The experiment {name} needs --data, the folder that holds its data.")
        return cls(
            name,
            module,
            module.Settings.parse(sizes[size]).updated(changes),
            (data or Path()).resolve(),
        )

    @property
    def identity(self) -> dict[str, Any]:
        return {"experiment": self.name} | self.settings.model_dump(exclude={"cluster", "tracking"})

    def run(self, out: Path, progress: Callable[[int, int], None]) -> dict[str, pd.DataFrame]:
        """Each unit's rows are stored as it ends, so the same command resumes."""
        from raystab.cluster.tasks import spread  # Ray is slow to import

        with RunFolder(out).claim(self.identity):
            (out / "units").mkdir(exist_ok=True)
            units = {
                out / "units" / f"{i:05d}.json": u
                for i, u in enumerate(self.module.units(self.settings))
            }
            work = {
                p: partial(_unit, self.module.run, self.settings, u, self.data)
                for p, u in units.items()
                if not p.exists()
            }
            for done, (path, found) in enumerate(spread(work, self.settings.cluster), 1):
                write_text(path, json.dumps([units[path] | row for row in found], default=float))
                progress(done, len(work))
            rows = pd.DataFrame([row for path in units for row in json.loads(path.read_bytes())])
            tables = self.module.tables(rows)
            write_csv(out / "rows.csv", rows)
            write_text(out / "config.yaml", yaml.safe_dump(self.identity, sort_keys=False))
            write_text(
                out / "tables.txt",
                "\n\n".join(f"{title}\n{table.to_string()}" for title, table in tables.items())
                + "\n",
            )
            with styled():
                self.module.figure(rows).savefig(out / "figure.png", dpi=110)
        return tables

    def log(self, out: Path, config: Config, tables: dict[str, pd.DataFrame]) -> Tracker:
        first = next(iter(tables.values())).select_dtypes("number")
        metrics = {
            " ".join(map(str, (*row, column) if isinstance(row, tuple) else (row, column))): value
            for column in first
            for row, value in first[column].dropna().items()
        }
        tracker = Tracker(RunFolder(out), config)
        tracker.close(
            self.identity, metrics, ("rows.csv", "tables.txt", "figure.png", "config.yaml")
        )
        return tracker


def _unit(run: Callable[..., list[dict]], *arguments: Any) -> list[dict]:
    with threads(1):
        return run(*arguments)
