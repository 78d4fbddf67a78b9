"""Writing a file so that a crash leaves the old content or the new."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode())


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    write_text(path, as_csv(table))


def as_csv(table: "pd.DataFrame") -> str:
    """A leading apostrophe keeps a spreadsheet from running a text cell as a formula."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip()[:1] in tuple("=+-@") else cell

    return table.map(inert).rename(columns=inert).to_csv(index=False)
