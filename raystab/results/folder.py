"""The run folder: its files, its format version, and who may write to it."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock, Timeout

from raystab.base.errors import InputError
from raystab.base.files import atomic, write_csv, write_text
from raystab.config import Config, load_config
from raystab.search.journal import Journal
from raystab.selection import Selection

FORMAT = 1
RESULT_FILES = ("selection.csv", "report.html", "config.yaml", "result.json")
_ARRAYS = ("groups", "scores", "agreement")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def journal(self) -> Journal:
        return Journal(self.path / "pool")

    def read_json(self, name: str) -> dict[str, Any]:
        try:
            fields = json.loads((self.path / name).read_bytes())
            version = int(fields["format"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{self.path / name} is damaged or is not raystab's: {error}"
            ) from None
        if version > FORMAT:
            raise InputError(f"{self.path} has format {version}. Upgrade raystab to open it.")
        return fields

    def write_json(self, name: str, fields: dict[str, Any]) -> None:
        write_text(self.path / name, json.dumps(fields | {"format": FORMAT}, default=str))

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

    @contextmanager
    def claim(self, identity: dict[str, Any]) -> Iterator[None]:
        """Hold the folder for one run: a new one, or the same one resumed."""
        if not (self.path / "run.json").exists():
            self.require_empty()
        lock = FileLock(self.path / ".lock", timeout=0, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another run is using {self.path}. Wait, or name another folder."
            ) from None
        try:
            if (self.path / "run.json").exists():
                stored = self.read_json("run.json")["identity"]
                if changed := [k for k in stored | identity if stored.get(k) != identity.get(k)]:
                    raise InputError(
                        f"{self.path} holds a run that differs in: {', '.join(changed)}. Nothing "
                        "is overwritten: name a new folder, or explore it with raystab show."
                    )
            else:
                self.write_json("run.json", {"id": uuid.uuid4().hex, "identity": identity})
            yield
        finally:
            lock.release()

    def release_if_unused(self) -> None:
        """Undo a start that was refused, so that the corrected command can have the folder."""
        if not (self.path / "result.json").exists() and not any(self.journal.folder.iterdir()):
            self.journal.folder.rmdir()
            for name in ("config.yaml", "run.json"):
                (self.path / name).unlink(missing_ok=True)

    def identifier(self) -> str:
        """What MLflow knows the run by. A result saved from Python gets one when it is logged."""
        if not (self.path / "run.json").exists():
            self.write_json(
                "run.json", {"id": uuid.uuid4().hex, "identity": {"the search": "saved"}}
            )
        return self.read_json("run.json")["id"]

    def remember(self, key: str, value: Any) -> Any:
        """What the run first stored under `key`, or else `value`, which it stores now."""
        fields = self.read_json("run.json")
        if key not in fields:
            self.write_json("run.json", fields | {key: value})
        return fields.get(key, value)

    def write_config(self, config: Config) -> None:
        write_text(self.path / "config.yaml", config.redacted().to_yaml())

    def write_result(self, selection: Selection, report: str) -> None:
        """`result.json` comes last, and marks the result as whole."""
        self.write_config(selection.config)
        write_csv(self.path / "selection.csv", selection.ranked)
        write_text(self.path / "report.html", report)
        with atomic(self.path / "scores.npz") as file:
            np.savez_compressed(file, **{name: getattr(selection, name) for name in _ARRAYS})
        fields = {
            name: getattr(selection, name)
            for name in ("features", "settings", "about", "exploratory")
        }
        self.write_json(
            "result.json", {"config": selection.config.redacted().model_dump(), **fields}
        )


def load(folder: str | PathLike[str]) -> Selection:
    """The result stored in a run folder."""
    run = RunFolder(Path(folder))
    if not (run.path / "result.json").exists():
        unfinished = (run.path / "run.json").exists()
        hint = "Repeat its command to finish it." if unfinished else "Name the --out of a run."
        raise InputError(f"{folder} holds no finished run. {hint}")
    fields = run.read_json("result.json")
    try:
        with open(run.path / "scores.npz", "rb") as file, np.load(file) as stored:
            arrays = {name: stored[name] for name in _ARRAYS}
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        raise InputError(
            f"{run.path / 'scores.npz'} is damaged ({error}). Repeat the run's command."
        ) from None
    del fields["format"]
    return Selection(**{**fields, **arrays, "config": load_config(fields["config"])})
