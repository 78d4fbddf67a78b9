"""The pool on disk. A block is an .npz file, and a pack counts once its .json file names them.

Every file appears whole or not at all, and the first attempt that commits a pack is the only one
kept, so a replayed pack changes nothing and two attempts are never spliced.
"""

import os
import zipfile
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from pydantic import AliasChoices, BaseModel, Field

from raystab.base.errors import InputError
from raystab.base.files import atomic, write_text
from raystab.learners.settings import Pack
from raystab.search.pool import Block, Fingerprint, Pool, Record

_DAMAGE = (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile)


class _Entry(BaseModel):
    """A record as its .json file has it. A diverged loss is null."""

    pack: Pack = Field(validation_alias=AliasChoices("pack", "trial"))  # `trial` in format 1
    blocks: dict[str, int]
    losses: list[list[float | None]]
    fingerprint: Fingerprint | None = None
    device: str = "cpu"
    seconds: float = 0.0


@dataclass(frozen=True)
class Status:
    rows: int
    finished_settings: int
    best_loss: float | None


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _record_path(self, pack: Pack) -> Path:
        return self.folder / f"{pack.name}.json"

    def write(self, pack: Pack, attempt: str, block: Block) -> str:
        name = f"{pack.name}.{attempt}.{block.first_epoch:06d}.npz"
        with atomic(self.folder / name) as file:
            np.savez(
                file,
                losses=block.losses,
                importances=block.importances,
                device=block.device,
                seconds=block.seconds,
                **asdict(block.fingerprint),
            )
        return name

    def commit(self, pack: Pack, attempt: str) -> Record:
        """Make an attempt's blocks the pack's record, unless it has one."""
        if not self._record_path(pack).exists():
            start = f"{pack.name}.{attempt}."
            names = sorted(name for name in os.listdir(self.folder) if name.startswith(start))
            parts = [self._arrays(n, "losses", "key", "slots", "device", "seconds") for n in names]
            losses = [part["losses"] for part in parts]
            starts = np.cumsum([0, *(part.shape[1] for part in losses)])[:-1]
            if not names or [int(name.split(".")[2]) for name in names] != starts.tolist():
                raise OSError(f"Blocks of the pack {pack.name} are missing from {self.folder}.")
            entry = _Entry(
                pack=pack,
                blocks={name: part.shape[1] for name, part in zip(names, losses, strict=True)},
                losses=np.hstack(losses).tolist(),
                fingerprint=Fingerprint(str(parts[0]["key"]), tuple(parts[0]["slots"].tolist())),
                device=str(parts[0]["device"]),
                seconds=sum(float(part["seconds"]) for part in parts),
            )
            write_text(self._record_path(pack), entry.model_dump_json())
        return self._read(self._record_path(pack))

    def record(self, pack: Pack) -> Record | None:
        path = self._record_path(pack)
        return self._read(path) if path.exists() else None

    def status(self) -> Status:
        """Of a search that may be running, from losses alone. It tells nothing about a feature."""
        records = self.pool().records
        done = {record.pack.name for record in records}
        losses = [record.losses for record in records]
        running = {}
        for path in self.folder.glob("*.npz"):
            pack, _, first_epoch, _ = path.name.split(".")
            if pack not in done:
                with suppress(*_DAMAGE):
                    running[pack, first_epoch] = self._array(path.name, "losses")
        flat = np.concatenate([[], *(part.ravel() for part in [*losses, *running.values()])])
        best = float(np.nanmin(flat)) if np.isfinite(flat).any() else None
        return Status(len(flat), sum(map(len, losses)), best)

    def _read(self, path: Path) -> Record:
        entry = _Entry.model_validate_json(path.read_bytes())
        losses, spent = np.array(entry.losses, float), (entry.device, entry.seconds)
        return Record(entry.pack, losses, entry.blocks, entry.fingerprint, *spent)

    def _arrays(self, name: str, *keys: str) -> dict[str, np.ndarray]:
        with open(self.folder / Path(name).name, "rb") as file, np.load(file) as block:
            return {key: block[key] for key in keys}

    def _array(self, name: str, key: str) -> np.ndarray:
        return self._arrays(name, key)[key]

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
        """Drop damaged packs, and the blocks of attempts that never finished."""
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
