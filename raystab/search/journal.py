"""The pool on disk. A block is an .npz file, and a trial counts once its .json file names them.

Every file appears whole or not at all, and the first attempt that commits a trial is the only one
kept, so a replayed trial changes nothing and two attempts are never spliced.
"""

import json
import zipfile
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from raystab.base.errors import InputError
from raystab.base.files import atomic
from raystab.learners.settings import Trial
from raystab.search.pool import Block, Pool, Record

_DAMAGE = (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Status:
    rows: int
    finished_settings: int
    best_loss: float | None


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _record_path(self, trial: Trial) -> Path:
        return self.folder / f"{trial.name}.json"

    def write(self, trial: Trial, attempt: str, block: Block) -> str:
        name = f"{trial.name}.{attempt}.{block.first_epoch:06d}.npz"
        with atomic(self.folder / name) as file:
            np.savez(file, losses=block.losses, importances=block.importances)
        return name

    def commit(self, trial: Trial, attempt: str) -> Record:
        """Make an attempt's blocks the trial's record, unless it has one."""
        if not self._record_path(trial).exists():
            paths = sorted(self.folder.glob(f"{trial.name}.{attempt}.*.npz"))
            losses = [self._array(path.name, "losses") for path in paths]
            starts = np.cumsum([0, *(part.shape[1] for part in losses)])[:-1]
            if not paths or [int(path.name.split(".")[2]) for path in paths] != starts.tolist():
                raise OSError(f"Blocks of the trial {trial.name} are missing from {self.folder}.")
            fields = {
                "trial": asdict(trial),
                "blocks": {p.name: part.shape[1] for p, part in zip(paths, losses, strict=True)},
                "losses": [
                    [v if np.isfinite(v) else None for v in row]
                    for row in np.hstack(losses).tolist()
                ],
            }
            with atomic(self._record_path(trial)) as file:
                file.write(json.dumps(fields).encode())
        return self._read(self._record_path(trial))

    def record(self, trial: Trial) -> Record | None:
        path = self._record_path(trial)
        return self._read(path) if path.exists() else None

    def status(self) -> Status:
        """Of a search that may be running, from losses alone. It tells nothing about a feature."""
        records = self.pool().records
        done = {record.trial.name for record in records}
        losses = [record.losses for record in records]
        running = {}
        for path in self.folder.glob("*.npz"):
            trial, _, first_epoch, _ = path.name.split(".")
            if trial not in done:
                with suppress(*_DAMAGE):
                    running[trial, first_epoch] = self._array(path.name, "losses")
        flat = np.concatenate([[], *(part.ravel() for part in [*losses, *running.values()])])
        best = float(np.nanmin(flat)) if np.isfinite(flat).any() else None
        return Status(len(flat), sum(map(len, losses)), best)

    def _read(self, path: Path) -> Record:
        fields = json.loads(path.read_bytes())
        losses = np.array(fields["losses"], dtype=float)
        return Record(Trial.from_dict(fields["trial"]), losses, fields["blocks"])

    def _array(self, name: str, key: str) -> np.ndarray:
        with open(self.folder / Path(name).name, "rb") as file, np.load(file) as block:
            return block[key]

    def importances(self, name: str) -> np.ndarray:
        try:
            return self._array(name, "importances")
        except _DAMAGE as error:
            raise self._damaged(error) from None

    def pool(self) -> Pool:
        try:
            return Pool(
                [self._read(p) for p in sorted(self.folder.glob("*.json"))], self.importances
            )
        except _DAMAGE as error:
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> InputError:
        return InputError(
            f"The pool in {self.folder} is damaged ({error}). Repeat the run's command to mend it."
        )

    def mend(self) -> None:
        """Drop damaged trials, and the blocks of attempts that never finished."""
        self.folder.mkdir(exist_ok=True)
        sound = set()
        for path in self.folder.glob("*.json"):
            try:
                names = list(self._read(path).blocks)
                for name in names:
                    self._array(name, "importances")  # reading checks the archive's CRC
            except _DAMAGE:
                continue
            sound |= {path.name, *names}
        for path in self.folder.iterdir():
            if path.name not in sound and path.suffix in (".json", ".npz", ".tmp"):
                path.unlink()
