"""The reported performance: `performance.py REPLICATES`, or `performance.py real`.

Simulated: the default on 400 rows and 50 columns, against 10,000 fresh rows and against the figure
from the rows that made the selection. Real: beside a cross-validated lasso in the same folds.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import records
from real_tables import TABLES
from sklearn.linear_model import LassoCV, LogisticRegressionCV

import raystab
from raystab.assessment import Assessment, select_here
from raystab.base.streams import stream
from raystab.estimates.families import families
from raystab.estimates.performance import Judge, Predicted
from raystab.simulate.designs import autoregressive
from raystab.simulate.outcomes import as_given, outcome_from
from raystab.table.outcomes import Outcome

# The kind, its share of cases or events, and the size of each of eight signals.
CASES = {
    "continuous, weak": ("continuous", 1, 0.17),
    "binary": ("binary", 0.4, 0.45),
    "survival": ("survival", 0.6, 0.27),
    "continuous, noise": ("continuous", 1, 0),
    "binary, noise": ("binary", 0.4, 0),
}


def simulated(case: str, replicate: int) -> dict:
    (kind, level, size), rng = CASES[case], stream(replicate, "performance", case)
    x, beta = autoregressive(10_400, 50, rng)[0], np.zeros(50)
    beta[rng.choice(50, 8, replace=False)] = size * rng.choice([-1, 1], 8)
    y = outcome_from(kind, x @ beta, level, rng)
    own, fresh = ((x[rows], as_given(y.take(rows))) for rows in np.split(np.arange(len(x)), [400]))
    result = raystab.select(*own, seed=replicate, subject="none")
    reported = result.performance.iloc[0]
    found = {"fresh": fresh, "same rows": own}
    found = {name: result.validate(*t).performance["value"].iloc[0] for name, t in found.items()}
    covered = reported["low"] <= found["fresh"] <= reported["high"]
    return {"reported": reported["value"], **found, "covered": 1 * covered}


def real_tables() -> dict:
    def read(name: str, **options: object) -> pd.DataFrame:
        return pd.read_csv(records.DATA / name, **options)

    resistance = np.log(read("hiv_pi/PI_resistances.csv", index_col=0))
    return {
        "alzheimer_csf": (read("alzheimer_csf/alzheimer_csf.csv"), "diagnosis"),
        "khan": (read("khan/Khan_xtrain.csv.gz"), read("khan/Khan_ytrain.csv")["x"]),
        "gbsg2": (read("gbsg2/gbsg2.csv"), ("time", "cens")),
        "hiv_pi, NFV": (TABLES["hiv_pi"](), resistance["NFV"]),
    }


def cox_path(x: np.ndarray, outcome: Outcome, penalties: np.ndarray) -> np.ndarray:
    """By proximal gradient steps, since scikit-learn has no Cox model."""
    (cox,), beta, path = families(outcome), np.zeros(x.shape[1]), []
    step = 0.5 / np.linalg.norm(x, 2) ** 2
    for penalty in penalties * len(x):
        for _ in range(150):
            moved = beta + step * x.T @ cox.at(x @ beta).residual
            beta = np.sign(moved) * (np.abs(moved) - step * penalty).clip(0)
        path.append(beta)
    return np.array(path)


def lasso(x: np.ndarray, outcome: Outcome, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scores for the new rows, and the columns used. Five inner folds choose the penalty."""
    if outcome.kind == "continuous":
        fit = LassoCV(alphas=30, cv=5).fit(x, outcome.values)
        return fit.predict(new)[:, None], fit.coef_ != 0
    if outcome.kind == "survival":
        penalties, total = np.geomspace(0.2, 0.002, 12), 0
        for held in np.arange(5)[:, None] == np.arange(len(x)) % 5:
            (cox,), path = (
                families(outcome.take(held)),
                cox_path(x[~held], outcome.take(~held), penalties),
            )
            total += np.array([cox.at(x[held] @ beta).value for beta in path])
        beta = cox_path(x, outcome, penalties)[total.argmax()]
        return new @ beta[:, None], beta != 0
    options = {"l1_ratios": [1], "solver": "liblinear", "scoring": "neg_log_loss", "cv": 5}
    fits = [
        LogisticRegressionCV(Cs=np.geomspace(0.02, 20, 10), intercept_scaling=30, **options).fit(
            x, y
        )
        for y in outcome.response().T
    ]
    used = np.any([fit.coef_[0] != 0 for fit in fits], axis=0)
    if len(fits) == 1:
        return fits[0].decision_function(new)[:, None], used
    chances = np.column_stack([fit.predict_proba(new)[:, 1] for fit in fits])
    return chances / chances.sum(axis=1, keepdims=True), used


def real(x: pd.DataFrame, y: object) -> dict:
    study = raystab.Study(x, y)
    ours, folds = select_here(study).performance, Assessment.of(study).folds.folds
    outcome, (z, owner) = study.data.outcome, study.data.features.encoded()
    scores, used = np.empty((len(z), len(families(outcome)))), []
    for held in folds == np.unique(folds)[:, None]:
        scores[held], columns = lasso(z[~held], outcome.take(~held), z[held])
        used.append(len(set(owner[columns])))
    theirs = Judge(outcome, np.arange(len(z)), folds).score(Predicted("", scores, np.mean(used)))
    row = {"measure": ours["measure"].iloc[0]}
    for name, score in (("raystab", ours.iloc[0]), ("lasso", theirs), ("ridge", ours.iloc[2])):
        row |= {f"{name} {key}": score[key] for key in ("value", "low", "high", "features")}
    return row


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1] == "real":
        for name, table in real_tables().items():
            records.measure("prediction", {"table": name}, partial(real, *table))
    else:
        for replicate in range(int(sys.argv[1])):
            for case in (c for c in CASES if CASES[c][2] or replicate < 12):  # noise varies little
                key = {"case": case, "replicate": replicate}
                records.measure("performance", key, partial(simulated, case, replicate))
