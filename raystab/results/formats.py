"""The run folder's JSON files, and the migration of older formats."""

import json
import uuid
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, Field

from raystab.base.errors import InputError
from raystab.base.files import write_text
from raystab.config import Config
from raystab.estimates.estimates import Estimates
from raystab.results.records import About, Feature, Member

FORMAT = 4


class Stored(BaseModel):
    format: int = FORMAT  # as it was written

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            fields = json.loads(path.read_bytes())
            version = int(fields["format"])
            found = cls.model_validate(fields) if version <= FORMAT else None
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
        except (ValueError, KeyError, TypeError) as error:
            cause = " ".join(str(error).split("\n")[:2])
            raise InputError(
                f"{path} is damaged or is not raystab's ({cause}). Restore it, or run anew."
            ) from None
        if found is None:
            raise InputError(f"{path.parent} has format {version}. Upgrade raystab to open it.")
        return found

    def write(self, path: Path) -> None:
        write_text(path, json.dumps(self.model_dump(), default=str))


class RunFile(Stored):
    """`run.json`: which run a folder belongs to."""

    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    identity: dict[str, Any]
    pack: int | None = None  # settings per pack, which a resumed run must keep
    rows: int | None = None  # of the whole pool


class OutcomesFile(Stored):
    """`outcomes.json`: it marks the folder of several outcomes, each with a folder of its own."""

    outcomes: list[Any]


class ResultFile(Stored):
    """`result.json`: all of a result but its arrays."""

    config: Config
    features: list[Feature]
    settings: list[Member]
    about: About
    exploratory: bool
    estimates: Estimates | None = None  # from format 3

    def current(self, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
        """The fields of a `Result`, with the arrays of `scores.npz`."""
        fields = {name: value for name, value in self if name != "format"} | arrays
        if self.format == 1:  # its draws were joined by e-values, and its pool is in X's order
            fields["config"] = self.config.updated({"knockoffs.combine": "evalues"})
            fields["order"] = np.arange(len(self.features))
        if self.format == 3:
            fields["about"] = self.about | {"plain_drops": True}
        return fields
