"""Points of the search, and the packs in which they are trained."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

Params: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Setting:
    index: int  # unique within a draw
    family: str  # the trainer; importances share a scale only within a family
    params: Params = field(default_factory=dict)


@dataclass(frozen=True)
class Pack:
    """Settings of one family that train together on one draw. The pool keeps or loses it whole."""

    draw: int
    settings: tuple[Setting, ...]

    @property
    def name(self) -> str:
        return f"d{self.draw:02d}-s{self.settings[0].index:05d}"

    @property
    def family(self) -> str:
        return self.settings[0].family
