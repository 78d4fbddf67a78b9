"""Where each variant lies, from a PLINK map."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

Place: TypeAlias = tuple[str, int]  # the chromosome, and the position on it


@dataclass(frozen=True, eq=False)
class Genome:
    places: dict[Hashable, Place]

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # pandas copies a frame's `attrs` at every step
