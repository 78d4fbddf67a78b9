"""Points of the search, and the packs in which they are trained."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Setting:
    index: int  # unique within a draw
    family: str  # the trainer; importances share a scale only within a family
    params: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Trial:
    draw: int
    settings: tuple[Setting, ...]

    @property
    def name(self) -> str:
        return f"d{self.draw:02d}-s{self.settings[0].index:05d}"

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Trial":
        return cls(fields["draw"], tuple(Setting(**s) for s in fields["settings"]))
