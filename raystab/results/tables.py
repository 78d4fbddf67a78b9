"""The estimates of a result, as tables."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from raystab.estimates.records import Effect, Pair, Performance, Replication, Validated
from raystab.results.records import AboutOutcome, Feature

ENDS = {"effect": "effect", "low": "effect_low", "high": "effect_high"}


class Validation(NamedTuple):
    """What another table shows: how well the predictor does, and which discoveries replicate."""

    performance: pd.DataFrame
    replication: pd.DataFrame

    @classmethod
    def of(cls, found: Validated) -> "Validation":
        replication = pd.DataFrame(found["replication"], columns=list(Replication.__annotations__))
        types = dict.fromkeys(ENDS.values(), float) | {"replicated": bool}
        return cls(performance_table(found["performance"]), replication.astype(types))


def effect_columns(effects: list[Effect], features: int) -> dict[str, np.ndarray]:
    """For each feature, its clearest row."""
    ends = np.full((len(ENDS), features), np.nan)
    for row in reversed(effects):
        ends[:, row["feature"]] = row["effect"], row["low"], row["high"]
    return dict(zip(ENDS.values(), ends, strict=True))


def effects_table(
    effects: list[Effect], features: list[Feature], outcome: AboutOutcome
) -> pd.DataFrame:
    table = pd.DataFrame(effects, columns=list(Effect.__annotations__)).rename(columns=ENDS)
    table["feature"] = [features[row["feature"]]["feature"] for row in effects]
    table["class"] = [marked(row["output"], outcome) for row in effects]
    columns = ["feature", "unit", "class", *ENDS.values(), "refit", "error"]
    return table[[c for c in columns if c != "class" or outcome["kind"] == "multiclass"]]


def marked(output: int, outcome: AboutOutcome) -> str:
    return outcome["classes"][output] if outcome["kind"] == "multiclass" else ""


def pairs_table(pairs: list[Pair], features: list[Feature], fdr: float) -> pd.DataFrame:
    names = {str(feature["feature"]): feature["feature"] for feature in features}
    table = pd.DataFrame(pairs, columns=list(Pair.__annotations__)).astype({"q_value": float})
    table.insert(3, "selected", table["q_value"] <= fdr)
    return table.assign(**{s: [names.get(n, n) for n in table[s]] for s in ("first", "second")})


def performance_table(performance: Performance) -> pd.DataFrame:
    table = pd.DataFrame(performance["scores"]).set_index("model")
    table.insert(0, "measure", performance["measure"])
    return table.astype({"calibration_slope": float})
