"""Sentences that the terminal and the report share."""

from typing import Any

import pandas as pd

from raystab.base.errors import printable
from raystab.selection import Selection

_LEARNERS = {
    "auto": "Bayesian sparse models (lines, curves and pairwise products) and sparse neural nets",
    "deeplink": "DeepLINK neural nets with a pairwise input layer",
    "mlp": "multilayer perceptrons",
    "ard": "Bayesian neural nets with automatic relevance determination",
    "forest": "random forests",
    "lasso": "the lasso",
}
_RULES = {
    "best": "taken from the model with the least cross-validation loss",
    "average": "averaged over all models",
    "top_m": "averaged over the {size} models of each family with the least cross-validation loss",
    "leverage": "averaged with statistical leverage as weights, over the best {quantile:.0%}",
}


def headline(selection: Selection) -> str:
    found, features = int(selection.filtered().selected.sum()), len(selection.selected)
    covering = f", covering {features} features," if features > found else ""
    noun = "discovery" if found == 1 else "discoveries"
    return f"{found} {noun}{covering} at a false discovery rate of {selection.fdr:g}"


def hypotheses(selection: Selection, table: pd.DataFrame) -> list[dict[str, Any]]:
    """A row per feature or group in `table`, in its order. A group lists its members."""
    rows: dict[int, dict[str, Any]] = {}
    for at, row in zip(table.index, table.to_dict("records"), strict=True):
        entry = rows.setdefault(selection.groups[at], {**row, "at": at, "members": []})
        entry["members"].append(printable(row["feature"]))
        if row["direction"] != entry["direction"]:
            entry["direction"] = "mixed"
    for entry in rows.values():
        several = "at least one of these: " * (len(entry["members"]) > 1)
        entry["text"] = several + ", ".join(entry["members"])
    return list(rows.values())


def direction_note(outcome: dict[str, Any]) -> str:
    name = outcome["name"]
    if outcome["kind"] == "multiclass":
        return "With several classes no direction is given; the report shows each class's curve."
    higher = {"continuous": f"a higher {name}", "survival": "a higher hazard, so a shorter time"}
    goes_with = higher.get(outcome["kind"]) or f"{name} = {outcome['classes'][-1]}"
    return f"Positive: a higher value (or the alphabetically later label) goes with {goes_with}."


def knockoff_note(knockoffs: dict[str, Any]) -> str:
    verdict = "passed" if knockoffs["passed"] else "FAILED, so the FDR may exceed its target"
    return f"{knockoffs['model']} ({knockoffs['detail']}). Diagnostics {verdict}."


def methods(selection: Selection) -> str:
    config, about = selection.config, selection.about
    versions, knockoffs, draws = about["versions"], about["knockoffs"], config.knockoffs.draws
    own = selection.settings[0]["family"] == "model"
    learner = "a model of our own" if own else _LEARNERS[config.search.learner]
    rule = _RULES[config.ensemble.rule].format(**config.ensemble.model_dump())
    models = sum(len(setting["losses"]) for setting in selection.settings)
    count, features = selection.scores.shape[3], len(selection.features)
    given = f" and on {', '.join(about['covariates'])}" if about["covariates"] else ""
    copies = "1 copy" if selection.copies == 1 else f"{selection.copies} copies"
    combined = f", with {draws} draws combined by e-values" if draws != 1 else ""
    sentences = [
        f"We tested {features} features for association with {about['outcome']['name']} "
        f"({about['outcome']['kind']}) in {about['rows']} observations, each conditionally on all "
        f"the others{given}.",
        count < features and f"Related features were tested as groups, giving {count} hypotheses.",
        f"We used model-X knockoffs (Cand\u00e8s et al., 2018) with {copies} of each feature, from "
        f"a {knockoffs['model']} model ({knockoffs['detail']}) fitted without the outcome.",
        about["missing_cells"] and "Missing cells had the same pattern in every copy.",
        f"Blind to which copy was real, importances were computed by {learner} for {models} "
        f"combinations of hyperparameters and epochs, and {rule} (Gyawali et al., 2022).",
        f"The knockoff filter controlled the false discovery rate at {selection.fdr:g}{combined}.",
        "The guarantee assumes independent observations and a correct model of the features; the "
        f"model {'passed' if knockoffs['passed'] else 'failed'} the exchangeability diagnostics.",
        selection.exploratory and "The analysis is exploratory: it was changed after the results.",
        f"Analyses used raystab {versions['raystab']} with Python {versions['python']} and PyTorch "
        f"{versions['torch']}, and seed {config.seed}.",
    ]
    return " ".join(sentence for sentence in sentences if sentence)
