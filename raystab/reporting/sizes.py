"""Effects, pairs and performance in words, for the terminal and the report."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from raystab.base.errors import printable
from raystab.estimates.records import Effect, Performance, Replication, Validated
from raystab.results.records import AboutOutcome
from raystab.results.result import Result
from raystab.results.tables import marked

_RATIOS = {
    "binary": "odds ratio",
    "multiclass": "odds ratio",
    "survival": "hazard ratio",
    "count": "rate ratio",
}
SEPARATED = (
    "These columns separate the classes, so the data set no upper bound on the odds ratios. "
    "Those shown rest on a weak prior: report the directions, and not the sizes."
)


class Scale(NamedTuple):
    """How effects are shown: as they are, or with their logarithm undone."""

    name: str
    ratio: bool

    @classmethod
    def of(cls, outcome: AboutOutcome) -> "Scale":
        name = _RATIOS.get(outcome["kind"])
        return cls(name or f"change in {printable(outcome['name'])}", name is not None)

    def shown(self, values: Any) -> np.ndarray:
        return np.exp(np.clip(values, -200, 200)) if self.ratio else np.asarray(values)

    def text(self, effect: float, low: float, high: float) -> str:
        return interval(*self.shown([effect, low, high]))


def interval(value: float, low: float, high: float) -> str:
    """With the digits that the interval's width warrants."""
    if low > 0 and high > 30 * low:
        return f"{_three(value)} ({_three(low)} to {_three(high)})"
    places = int(np.clip(1 - np.floor(np.log10(max(high - low, 1e-300))), 0, 12)) * (high > low)
    places = places or 2 * (abs(value) < 10)
    return f"{value:z,.{places}f} ({low:z,.{places}f} to {high:z,.{places}f})"


def _three(value: float) -> str:
    return f"{value:.3g}" if value < 100 or value > 1e6 else f"{float(f'{value:.2g}'):,.0f}"


def multiple(row: Effect) -> float:
    """A round number of the feature's units, of the size of its spread."""
    return 1.0 if 0.2 <= row["step"] < 20 else 10.0 ** np.floor(np.log10(row["step"]) + 0.05)


def unit(row: Effect, outcome: AboutOutcome) -> str:
    per = f"per {multiple(row):,g} units" if multiple(row) != 1 else printable(row["unit"])
    name = printable(marked(row["output"], outcome))
    return per + f", for {'class ' * name.isdigit()}{name}" * bool(name)


def clearest(selection: Result) -> dict[int, Effect]:
    """For each discovery's leading member."""
    effects = selection.estimated.effects if selection.estimated else []
    first: dict[int, Effect] = {}
    for row in effects:
        first.setdefault(row["feature"], row)
    return first


def with_effects(selection: Result, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The rows of `wording.hypotheses`, with `size`, `unit` and `ways`."""
    outcome, effects, pairs = selection.about["outcome"], clearest(selection), selection.pairs
    pairs = pairs[pairs["selected"]]
    for row in rows:
        ways, name = row["acts"].split(", "), row["feature"]
        partners = [
            *pairs["second"][pairs["first"] == name],
            *pairs["first"][pairs["second"] == name],
        ]
        named = [f"interacts with {', '.join(map(printable, partners))}"] if partners else ways[-1:]
        ways = ["curved"] * ("non-linear" in ways) + named
        row["ways"] = ", ".join(w for w in ways if w not in ("linear", "non-linear", "by level"))
        row["size"] = row["unit"] = ""
        if effect := effects.get(row["at"]):
            ends = np.array([effect["effect"], effect["low"], effect["high"]]) * multiple(effect)
            row["size"], row["unit"] = Scale.of(outcome).text(*ends), unit(effect, outcome)
            if row["meaning"] == "unclear" and effect["low"] * effect["high"] > 0:  # of a set
                sign = "positive" if effect["effect"] > 0 else "negative"
                row["meaning"] = f"{sign} for {row['members'][0]}, which stands for the set"
            row["unit"] += ", on average" * bool(row["ways"])
            row["unit"] += f", of {row['members'][0]}" * (len(row["members"]) > 1)
    return rows


def effects_note(selection: Result) -> str:
    given = " and the covariates" if selection.about["covariates"] else ""
    by = ", and go by subject" if selection.subject else ""
    return (
        f"Effects allow for the other discoveries{given}. They and their 95% intervals also allow "
        f"for having been selected{by}; that coverage is measured, not proved. Near the threshold, "
        "an interval may include no effect."
    )


def pair_rows(pairs: pd.DataFrame) -> list[tuple[str, str, str]]:
    """Names, direction and q-value of those that are selected."""
    return [
        (printable(f"{p.first} \u00d7 {p.second}"), printable(p.meaning), _small(p.q_value))
        for p in pairs[pairs["selected"]].itertuples()
    ]


def _small(p: float) -> str:
    return f"{p:.3f}" if p >= 0.001 else "< 0.001"


def score_rows(performance: Performance) -> list[tuple[str, str, str, str]]:
    """Model, value, calibration slope and features. Without covariates, their row is left out."""
    return [
        (
            score["model"],
            f"{score['value']:z.2f} ({score['low']:z.2f} to {score['high']:z.2f})",
            "" if (slope := score["calibration_slope"]) is None else f"{slope:.2f}",
            f"{score['features']:,g}",
        )
        for i, score in enumerate(performance["scores"])
        if i != 1 or score["calibration_slope"] is not None
    ]


def score_header(performance: Performance) -> list[str]:
    return ["predicted from", f"{performance['measure']} (95%)", "calibration slope", "features"]


def folds_note(performance: Performance) -> str:
    return (
        f"On held-out rows: the selection and the fit were repeated without each of "
        f"{performance['folds']} folds, and features are their mean. The model on all columns is a "
        "ridge regression."
    )


def replication_rows(selection: Result, rows: list[Replication]) -> list[tuple[str, ...]]:
    """Name, effect, unit, adjusted p-value and verdict."""
    outcome = selection.about["outcome"]
    effects = {str(selection.features[j]["feature"]): e for j, e in clearest(selection).items()}
    found: list[tuple[str, ...]] = []
    for row in rows:
        size, per = "", ""
        if row["effect"] is not None:
            first = effects[row["feature"]]
            ends = np.array([row["effect"], row["effect_low"], row["effect_high"]]) * multiple(
                first
            )
            size, per = Scale.of(outcome).text(*ends), unit(first, outcome)
        p = _small(row["p_holm"])
        found.append(
            (printable(row["feature"]), size, per, p, "yes" if row["replicated"] else "no")
        )
    return found


def replication_note(validated: Validated) -> str:
    rows = validated["replication"]
    return (
        f"{sum(row['replicated'] for row in rows)} of {len(rows)} replicate: they go the same way, "
        "at a one-sided p of 0.05 after Holm's correction for their number."
    ) * bool(rows)


def methods(selection: Result) -> list[str]:
    """Sentences for a manuscript."""
    if not (found := selection.estimated):
        return []
    model = {
        "binary": "logistic regression",
        "multiclass": "logistic regression of each class against the rest",
        "survival": "Cox regression",
        "count": "quasi-Poisson regression",
    }.get(selection.about["outcome"]["kind"], "linear regression")
    offset = f", with log {found.predictor.per} as the offset" * bool(found.predictor.per)
    errors = " by subject" * bool(selection.subject)
    sentences = [
        found.effects
        and f"Effects come from a {model} on the discoveries and any covariates{offset}, with "
        f"{'splines where a line did not fit, and with ' * bool(found.curves)}the larger of the "
        f"model's and the sandwich standard errors{errors}. Estimates and 95% intervals are "
        "conditional on selection (after Weinstein et al., 2013), for an approximate threshold.",
        selection.pairs["selected"].any()
        and "Interactions among the discoveries and with covariates had score tests given a spline "
        "in each, with the false discovery rate controlled over all pairs of the table by a "
        "weighted form of the method of Benjamini and Hochberg (1995).",
        found.performance
        and "A ridge regression on the discoveries and any covariates was judged by "
        f"{found.performance['folds']}-fold cross-validation, with the selection repeated in each "
        "fold.",
        found.validated
        and f"In a further {found.validated['performance']['rows']:,} observations, each discovery "
        "had a one-sided test of its direction, corrected by the method of Holm (1979).",
    ]
    return [sentence for sentence in sentences if isinstance(sentence, str)]
