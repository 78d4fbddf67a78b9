"""`raystab predict`, and the reading of another table that `--validate` shares."""

from dataclasses import dataclass, field
from pathlib import PurePath

import pandas as pd

from raystab.base.addresses import redact
from raystab.base.errors import InputError
from raystab.base.files import as_csv, write_text
from raystab.commands.common import local_folder
from raystab.config import Data
from raystab.reporting import terminal
from raystab.reporting.terminal import say
from raystab.results.outcomes import folder_names
from raystab.selection import Selection, Selections, load
from raystab.study import Study
from raystab.table.cohort import TooFew
from raystab.table.columns import IDENTIFIER
from raystab.table.frames import find_columns
from raystab.table.inputs import read_another

SHOWN = 5


@dataclass(frozen=True)
class Another:
    """The table of `--validate`. It is read before the search, and used after it."""

    frame: pd.DataFrame
    data: Data
    faults: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, path: str, studies: list[Study]) -> "Another":
        """The run's sample sheet serves it too, if it lacks the outcome."""
        first, names = studies[0].config.data, [n for s in studies for n in s.data.outcome.columns]
        frame, data = read_another(path, first, names, {})
        if first.outcome_path and names[0] not in map(str, frame):
            frame, data = read_another(path, first, names, {"outcome_path": first.outcome_path})
        find_columns(names, frame, f"the outcome, in {redact(path)}")
        return cls(frame, data)

    def judge(self, result: Selection) -> bool:
        """Whether the result has changed. A fault waits until the result is stored."""
        found = result.fitted()
        try:
            before, found.validated = found.validated, result.judged(self.frame, None, self.data)
        except InputError as error:
            self.faults.append(str(error))
            return False
        return found.validated != before


def predict(name: str, table: str, out: str | None, time: float | None, changes: dict) -> None:
    stored = load(local_folder(name))
    results = stored if isinstance(stored, Selections) else {"": stored}
    first = next(iter(results.values()))
    names = [name for result in results.values() for name in result.fitted().predictor.outcome]
    frame, data = read_another(table, first.config.data, names, changes)
    parts = [_identifiers(frame, data)]
    notes: list[str] = []
    for key, result in results.items():
        predictor = result.fitted().predictor
        cohort, columns = predictor.read(frame, data)
        predicted = predictor.predict(cohort, columns, time)
        named = key != "" and predictor.kind == "multiclass"
        parts.append(predicted.add_prefix(f"{key}: " * named).map(lambda v: float(f"{v:.6g}")))
        notes += cohort.notes
    predictions = pd.concat(parts, axis=1)
    (stem,) = folder_names([PurePath(table.partition("?")[0]).name.partition(".")[0]])
    path, text = local_folder(out or f"{stem}-predictions.csv"), as_csv(predictions)
    if path.exists() and not (path.is_file() and path.read_bytes() == text.encode()):
        raise InputError(f"{path} exists, and nothing is overwritten. Name another with --out.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, text)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    for note in dict.fromkeys(notes):
        say(note, "yellow")
    terminal.table(list(predictions), predictions.head(SHOWN).to_numpy(object).tolist())
    say(f"Predictions for {len(predictions):,} rows: {path}")
    for result in results.values():
        _judge(result, frame, data, notes)


def _identifiers(frame: pd.DataFrame, data: Data) -> pd.DataFrame:
    """The row's number in the file, and the columns that name it."""
    names = [n for n in frame if str(n) in (data.id, data.subject) or IDENTIFIER.fullmatch(str(n))]
    numbered = frame.index.dtype.kind in "iu" and "row" not in names
    parts = [frame.index.to_series(name="row")] * numbered + [frame[n] for n in names[:3]]
    return pd.concat(parts, axis=1) if parts else frame[[]]


def _judge(result: Selection, frame: pd.DataFrame, data: Data, told: list[str]) -> None:
    names = result.fitted().predictor.outcome
    if not set(names) <= set(map(str, frame)):
        return say(
            f"With the column {' and '.join(map(repr, names))}, they would be judged too.", "dim"
        )
    try:
        found = result.judged(frame, None, data)
    except TooFew as error:
        return say(error, "dim")
    found["notes"] = [note for note in found["notes"] if note not in told]
    terminal.show_validated(result, found)
