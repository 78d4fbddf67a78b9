"""The errors that users see, and safe wording of their own names."""

from collections.abc import Iterable
from difflib import get_close_matches

from raystab.base.addresses import redact_text


class _Message(Exception):
    """Whatever a message quotes, its addresses lose their secrets."""

    def __init__(self, text: str) -> None:
        super().__init__(redact_text(text))


class InputError(_Message, ValueError):
    """The table or a setting cannot be used. The message names the cause and the remedy."""


class RunError(_Message, RuntimeError):
    """The search stopped early. What it finished is on disk, and the same command resumes."""


def suggest(name: str, known: Iterable[object]) -> str:
    """A sentence that offers the known name nearest to a misspelt one."""
    names = {str(k)[:80].casefold(): str(k)[:80] for k in known}
    if near := get_close_matches(name.casefold(), names, n=1, cutoff=0.5):
        return f"Did you mean {names[near[0]]!r}?"
    listed = ", ".join(repr(n) for n in list(names.values())[:12])
    return f"Known names: {listed}{', ...' if len(names) > 12 else ''}."


def printable(text: object) -> str:
    """With control characters spelled out, so that a name cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))
