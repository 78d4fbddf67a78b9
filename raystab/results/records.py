"""The records in a result. They are plain dictionaries, checked against these types when read."""

import math
from typing import Annotated, Any, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from raystab.config import OutcomeKind, Rule
from raystab.estimates.shapes import Shape
from raystab.inference.sets import Signal
from raystab.learners.settings import Params
from raystab.table.columns import Kind
from raystab.table.genome import Place


class Feature(TypedDict):
    feature: Any  # the column's name
    kind: Kind
    resolved: bool
    direction: str
    acts: str
    shape: Shape | None
    # Format 1 has none of these.
    meaning: NotRequired[Annotated[str, Field(default="")]]
    marginal_q: NotRequired[Annotated[float | None, Field(default=None)]]
    explained_by: NotRequired[Annotated[Any, Field(default="")]]
    # Nor has format 2 these: its posterior chance, and its correlation with its group's leader.
    chance: NotRequired[Annotated[float, Field(default=0.0)]]
    correlation: NotRequired[Annotated[float | None, Field(default=None)]]
    place: NotRequired[Place]  # on a map


class Curve(TypedDict):
    """A setting that has been trained."""

    draw: int
    index: int
    family: str
    params: Params
    losses: list[float | None]  # by epoch; None where it has diverged
    device: NotRequired[str]  # cpu or cuda


def least_loss(curve: Curve) -> float:
    return min((loss for loss in curve["losses"] if loss is not None), default=math.inf)


class Member(Curve):
    """A setting, with its part in each ensemble."""

    weights: dict[Rule, float]
    members: dict[Rule, list[int]]  # epochs


class AboutOutcome(TypedDict):
    name: str
    kind: OutcomeKind
    classes: list[str]
    summary: str


class AboutKnockoffs(TypedDict):
    model: str
    detail: str
    rejected: list[str]
    passed: bool
    flagged: float
    flagged_squares: float
    off_support: float
    median_separation: float


class AboutRows(TypedDict):
    """Where the subjects and the time come from is empty if there are none."""

    subjects: int
    subject: str
    time: str


class About(TypedDict):
    rows: int
    rows_without_outcome: int
    outcome: AboutOutcome
    kinds: dict[Kind, int]
    missing_cells: int
    covariates: list[str]
    left_out: dict[str, str]
    data_hash: str
    knockoffs: AboutKnockoffs
    versions: dict[str, str]
    signal_p: NotRequired[float]
    signals: NotRequired[list[Signal]]  # from which sets are cut
    plain_drops: NotRequired[bool]  # see `Located`
    dependence: NotRequired[AboutRows]
    notes: NotRequired[list[str]]  # what was skipped, changed, merged or found in the table
