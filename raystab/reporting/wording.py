"""Sentences that the terminal and the report share."""

from typing import Any

import numpy as np
import pandas as pd

from raystab.base.errors import printable
from raystab.learners.catalogue import families
from raystab.reporting import sizes
from raystab.results.records import AboutKnockoffs, AboutOutcome, AboutRows
from raystab.results.result import Result

EDGE, MEMBERS = 0.1, 12
_RULES = {
    "best": "taken from the model with the least cross-validation loss",
    "average": "averaged over all models",
    "top_m": "averaged over the {size} models of each family with the least cross-validation loss",
    "leverage": "averaged with statistical leverage as weights, over the best {quantile:.0%}",
}


def headline(selection: Result) -> str:
    found, features = int(selection.filtered().selected.sum()), len(selection.selected)
    covering = f", covering {features} features," if features > found else ""
    noun = "discovery" if found == 1 else "discoveries"
    return f"{found} {noun}{covering} at a false discovery rate of {selection.fdr:g}"


def hypotheses(selection: Result, table: pd.DataFrame) -> list[dict[str, Any]]:
    """A row per feature or group in `table`, in its order. A group lists its members."""
    rows: dict[int, dict[str, Any]] = {}
    edge = near_edge(selection)
    for at, row in zip(table.index, table.to_dict("records"), strict=True):
        entry = rows.setdefault(selection.groups[at], {**row, "at": at, "members": []})
        entry["edge"] = edge[selection.groups[at]]
        entry["members"].append(printable(row["feature"]))
        if row["direction"] != entry["direction"]:
            entry["direction"] = "mixed"
        meanings = entry.setdefault("meanings", {})
        meanings.setdefault(printable(row["meaning"]), []).append(entry["members"][-1])
    for entry in rows.values():
        entry["meaning"] = _meaning(entry["meanings"]) or entry["direction"]
        more = len(entry["members"]) - MEMBERS
        several = "at least one of these: " * (len(entry["members"]) > 1)
        entry["text"] = (
            several + ", ".join(entry["members"][:MEMBERS]) + f" and {more} more" * (more > 0)
        )
    return list(rows.values())


def _meaning(members: dict[str, list[str]]) -> str:
    """A group's members are named only if they go different ways."""
    ways = {text.removeprefix("with its group, ") for text in members if text}
    if len(ways) < 2:
        return "".join(ways)
    own = {text: names for text, names in members.items() if text in ways}
    return "; ".join(f"{', '.join(names)}: {text}" for text, names in own.items())


def bystanders(selection: Result) -> str:
    """On the features that are associated alone and not selected. Empty if there are none."""
    table = selection.table
    left = table[(table["marginal_q"] <= selection.fdr) & ~table["selected"]]
    if not selection.selected or left.empty:
        return ""
    return (
        f"Associated on their own, but not selected: {len(left):,} (marginal_q, a different "
        f"question). The discoveries account for {(left['explained_by'] != '').sum():,} of them "
        "(explained_by)."
    )


def direction_note(outcome: AboutOutcome) -> str:
    name = outcome["name"]
    if outcome["kind"] == "multiclass":
        return "With several classes, the report shows each class's curve."
    higher = {"survival": "a higher hazard, so a shorter time"}.get(
        outcome["kind"], f"a higher {name}"
    )
    goes_with = f"{name} = {outcome['classes'][-1]}" if outcome["kind"] == "binary" else higher
    return f"Directions allow for the other discoveries. Positive means {goes_with}."


def rows_note(rows: AboutRows | None) -> str:
    """Empty for independent rows."""
    if not rows or not (rows["subject"] or rows["time"]):
        return ""
    who = f"{rows['subjects']:,} subjects ({rows['subject']})" if rows["subject"] else "one series"
    return who + f", in time ({rows['time']})" * bool(rows["time"])


def knockoff_note(knockoffs: AboutKnockoffs) -> str:
    verdict = "passed" if knockoffs["passed"] else "FAILED, so the FDR may exceed its target"
    return f"{knockoffs['model']} ({knockoffs['detail']}). Diagnostics {verdict}."


def drawn(selection: Result) -> str:
    copies = "1 copy" if selection.copies == 1 else f"{selection.copies} copies"
    return copies if selection.draws == 1 else f"{selection.draws} draws of {copies}"


def located(selection: Result) -> int:
    """How many discoveries are sets from the posterior."""
    return int(np.isin(selection.filtered().found_by, ("posterior", "both")).sum())


def frequency_note(selection: Result) -> str:
    plain = "The frequency is the share of knockoff draws in which it passes the threshold"
    if not located(selection):
        return f"{plain}."
    return (
        f"{plain} or, where the sparse model's posterior chose the members, their chance to hold "
        'a signal. "(posterior)" marks one that the knockoffs did not find.'
    )


def guarantee(selection: Result) -> str:
    if selection.exact:
        return "Guarantee: the finite-sample theorem holds, given the model of the columns."
    what = "pooled draws and of the posterior's sets" if located(selection) else "pooled draws"
    return (
        f"Guarantee: the FDR of {what} is measured in benchmarks, not proved. "
        "--exact has the theorem."
    )


def near_edge(selection: Result) -> np.ndarray:
    """The hypotheses that another seed might well put on the other side of the list's end."""
    if selection.firmness is None:
        return np.zeros(selection.groups.max() + 1, dtype=bool)
    return (selection.firmness > EDGE) & (selection.firmness < 1 - EDGE)


def _control(selection: Result) -> str:
    q = f"the false discovery rate at {selection.fdr:g}"
    if not selection.exact:
        return (
            f"To hold {q}, the wins of features and of knockoffs over all draws set the length of "
            "the list, which was filled in the order of the mean statistic. This rule has no "
            "finite-sample proof; its false discovery rate was measured in raystab's simulations "
            "and on signals planted in real tables."
        )
    joined = ", with the draws joined by e-values (Ren and Barber, 2024)" * (selection.draws > 1)
    return f"The knockoff filter controlled {q}, with a finite-sample guarantee{joined}."


def methods(selection: Result) -> str:
    config, about = selection.config, selection.about
    versions, knockoffs, draws = about["versions"], about["knockoffs"], selection.draws
    own = selection.settings[0]["family"] == "model"
    learner = (
        "a model of our own"
        if own
        else " and ".join(f.title for f in families(config.search).values())
    )
    rule = _RULES[config.ensemble.rule].format(**config.ensemble.model_dump())
    models = sum(len(setting["losses"]) for setting in selection.settings)
    count, features = selection.scores.shape[3], len(selection.features)
    given = f" and on {', '.join(about['covariates'])}" if about["covariates"] else ""
    rows = about.get("dependence")
    dependent = rows_note(rows)
    independent = (
        "independent subjects "
        if rows and rows["subject"]
        else "stationarity "
        if rows
        else "independent observations "
    )
    within = "within each draw " * (draws > 1)
    sentences = [
        f"We tested {features} features for association with {about['outcome']['name']} "
        f"({about['outcome']['kind']}) in {about['rows']} observations, each conditionally on all "
        f"the others{given}.",
        count < features and f"Related features were tested as groups, giving {count} hypotheses.",
        f"We used model-X knockoffs (Cand\u00e8s et al., 2018) with {drawn(selection)} of each "
        f"feature, from a {knockoffs['model']} model ({knockoffs['detail']}) fitted without "
        "the outcome.",
        dependent
        and f"The observations came from {dependent}, and the copies kept that dependence: each "
        "subject's mean and its contrasts were copied apart, and folds kept together the rows "
        "that belong together.",
        about["missing_cells"] and "Missing cells had the same pattern in every copy.",
        f"Blind to which copy was real, importances were computed by {learner} for {models} "
        f"combinations of draws, settings and epochs, and {within}{rule} (Gyawali et al., 2022).",
        _control(selection),
        located(selection)
        and "Where features could stand in for one another, the posterior of the sparse model on "
        "the real table gave the smallest sets likely to hold a signal (Spector and Janson, 2025), "
        f"with their expected errors counted towards the same rate. These {located(selection)} "
        "discoveries rest on that model, and not on the knockoffs alone.",
        f"This assumes {independent}and a correct model of the features; the "
        f"model {'passed' if knockoffs['passed'] else 'failed'} the exchangeability diagnostics.",
        *sizes.methods(selection),
        selection.exploratory and "The analysis is exploratory: it was changed after the results.",
        f"Analyses used raystab {versions['raystab']} with Python {versions['python']} "
        f"and seed {config.seed}.",
    ]
    return " ".join(sentence for sentence in sentences if sentence)
