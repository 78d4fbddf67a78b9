"""Sentences on what was changed in a table. They name columns, and never quote a row."""

from collections.abc import Hashable, Iterable, Mapping, Sequence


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
