"""What a reader tells about its frame, and sentences on what was changed.

Notes are stored and logged, so they name columns and row numbers, and never quote a row.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence

import pandas as pd

# Keys of `DataFrame.attrs`.
NOTES = "notes"
PRIVATE = "private_notes"  # they name identifiers, and are for the terminal alone
GENOME = "genome"
ASIDE = "aside"  # columns that may be given a role but are not tested, with the reason


def some(names: Sequence[object], most: int = 6) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(str(name)[:60] for name in names[:most]) + more


def by_change(changes: Mapping[Hashable, Iterable[str]]) -> list[str]:
    """One sentence for each change, with the columns that had it."""
    columns: dict[str, list[Hashable]] = {}
    for name, phrases in changes.items():
        for phrase in dict.fromkeys(phrases):
            columns.setdefault(phrase, []).append(name)
    return [f"In {some(names)}: {phrase}." for phrase, names in columns.items()]


def skipped(rows: Sequence[int], reason: str) -> list[str]:
    return [f"Skipped row{'s' * (len(rows) > 1)} {some(rows)}: {reason}."] if len(rows) else []


def noted(frame: pd.DataFrame, notes: Iterable[str], key: str = NOTES) -> pd.DataFrame:
    frame.attrs[key] = [*frame.attrs.get(key, []), *notes]
    return frame


def set_aside(frame: pd.DataFrame, names: Iterable[Hashable], reason: str) -> pd.DataFrame:
    frame.attrs[ASIDE] = frame.attrs.get(ASIDE, {}) | dict.fromkeys(names, reason)
    return frame
