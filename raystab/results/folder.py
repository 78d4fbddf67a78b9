"""The run folder: its files, and who may write to it."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from raystab.base.errors import InputError
from raystab.base.files import atomic, write_csv, write_text
from raystab.config import Config
from raystab.results.formats import FORMAT, OutcomesFile, ResultFile, RunFile
from raystab.results.outcomes import Results, folder_names
from raystab.results.result import AnyResult, Result
from raystab.results.tables import performance_table
from raystab.search.journal import Journal

RESULT_FILES = ("selection.csv", "report.html", "config.yaml", "result.json")
_ARRAYS = {"groups": "hypotheses", "order": "order", "scores": "scores", "agreement": "agreement"}
TABLE_FILES = ("effects.csv", "pairs.csv", "performance.csv", "validation.csv", "replication.csv")


class Report(NamedTuple):
    page: str
    figures: dict[str, str]  # as SVG

    def write(self, folder: Path) -> None:
        (folder / "figures").mkdir(exist_ok=True)
        for name, figure in self.figures.items():
            write_text(folder / "figures" / f"{name}.svg", figure)
        write_text(folder / "report.html", self.page)


def _tables(result: Result) -> dict[str, pd.DataFrame]:
    """For a manuscript. Those with no row are left out."""
    tables, found = {"effects": result.effects, "pairs": result.pairs}, result.estimated
    if found and found.performance:
        tables["performance"] = performance_table(found.performance).reset_index()
    if validation := result.validation:
        tables["validation"] = validation.performance.reset_index()
        tables["replication"] = validation.replication
    return {name: table for name, table in tables.items() if len(table)}


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def journal(self) -> Journal:
        return Journal(self.path / "pool")

    @property
    def started(self) -> bool:
        return (self.path / "run.json").exists()

    @property
    def finished(self) -> bool:
        return (self.path / "result.json").exists()

    @property
    def run(self) -> RunFile:
        return RunFile.read(self.path / "run.json")

    def write_run(self, run: RunFile) -> None:
        run.write(self.path / "run.json")

    def require_empty(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            foreign = [p for p in self.path.iterdir() if not p.name.startswith(".")]
        except OSError as error:
            raise InputError(
                f"{self.path} cannot be the output folder: {error.strerror}."
            ) from None
        if foreign:
            raise InputError(
                f"{self.path} is not empty, and nothing is overwritten. Name a new folder."
            )
        self._require_writable()

    def _require_writable(self) -> None:
        pool = self.journal.folder
        for folder in (self.path, pool) if pool.exists() else (self.path,):
            try:
                TemporaryFile(dir=folder, prefix=".").close()
            except OSError as error:
                raise InputError(
                    f"{folder} cannot be written to: {error.strerror}. Mend that or name another "
                    "folder. raystab show only reads."
                ) from None

    @contextmanager
    def claim(self, identity: dict[str, Any]) -> Iterator[None]:
        """Hold the folder for one run: a new one, or the same one resumed."""
        if self.started:
            self._require_writable()
        else:
            self.require_empty()
        lock = FileLock(self.path / ".lock", timeout=0, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another run is using {self.path}. Wait, or name another folder."
            ) from None
        except OSError as error:
            raise InputError(f"{lock.lock_file} cannot be opened: {error.strerror}.") from None
        try:
            if self.started:
                self._require_same(identity)
            else:
                self.write_run(RunFile(identity=identity))
            yield
        finally:
            lock.release()

    def _require_same(self, identity: dict[str, Any]) -> None:
        stored = self.run.identity
        if self.run.format < FORMAT:
            fault = "of an earlier release, whose knockoffs this one would not repeat"
        elif changed := [key for key in stored | identity if stored.get(key) != identity.get(key)]:
            fault = f"that differs in: {', '.join(changed)}"
        else:
            return
        raise InputError(
            f"{self.path} holds a run {fault}. Nothing is overwritten: name a new folder, or "
            "explore it with raystab show."
        )

    def release_if_unused(self) -> None:
        """Undo a start that was refused, so that the corrected command can have the folder."""
        if not self.finished and not any(self.journal.folder.iterdir()):
            self.journal.folder.rmdir()
            for name in ("config.yaml", "run.json"):
                (self.path / name).unlink(missing_ok=True)

    def identifier(self) -> str:
        """What MLflow knows the run by. A result saved from Python gets one when it is logged."""
        if not self.started:
            self._require_writable()
            self.write_run(RunFile(identity={"the search": "saved"}))
        return self.run.id

    def write_config(self, config: Config) -> None:
        write_text(self.path / "config.yaml", config.redacted().to_yaml())

    def write_result(self, result: Result, report: Report) -> None:
        """`result.json` comes last, and marks the result as whole."""
        self.write_config(result.config)
        write_csv(self.path / "selection.csv", result.ranked)
        for name, table in _tables(result).items():
            write_csv(self.path / f"{name}.csv", table)
        report.write(self.path)
        with atomic(self.path / "scores.npz") as file:
            np.savez_compressed(file, **{n: getattr(result, f) for n, f in _ARRAYS.items()})
        ResultFile(
            config=result.config.redacted(),
            features=result.features,
            settings=result.settings,
            about=result.about,
            exploratory=result.exploratory,
            estimates=result.estimated,
        ).write(self.path / "result.json")

    @property
    def outcomes(self) -> dict[Any, "RunFolder"]:
        """Empty unless the folder is of several outcomes."""
        path = self.path / "outcomes.json"
        names = OutcomesFile.read(path).outcomes if path.exists() else []
        return {
            n: RunFolder(self.path / f) for n, f in zip(names, folder_names(names), strict=True)
        }

    def claim_outcomes(self, names: list[Any]) -> dict[Any, "RunFolder"]:
        """For a new run of these outcomes, or the same one resumed."""
        if not (known := list(self.outcomes)):
            self.require_empty()
            OutcomesFile(outcomes=names).write(self.path / "outcomes.json")
        elif known != names:
            raise InputError(
                f"{self.path} holds a run of other outcomes: {', '.join(map(str, known))}. Nothing "
                "is overwritten: name a new folder."
            )
        return self.outcomes

    def write_results(self, results: Results, report: Report) -> None:
        """What joins the outcomes' own folders."""
        write_csv(self.path / "selection.csv", results.table)
        report.write(self.path)

    def read_result(self, kind: type[AnyResult]) -> AnyResult:
        if not self.finished:
            hint = (
                "Repeat its command to finish it." if self.started else "Name the --out of a run."
            )
            raise InputError(f"{self.path} holds no finished run. {hint}")
        stored = ResultFile.read(self.path / "result.json")
        try:
            with open(self.path / "scores.npz", "rb") as file, np.load(file) as arrays:
                fields = stored.current({f: arrays[n] for n, f in _ARRAYS.items() if n in arrays})
            if len(fields.get("hypotheses", ())) != len(stored.features):
                raise ValueError("it does not belong to result.json")
            return kind(**fields)
        except (OSError, ValueError, TypeError, EOFError, BadZipFile, zlib.error) as error:
            raise InputError(
                f"{self.path / 'scores.npz'} is damaged ({error}). Repeat the run's command."
            ) from None
