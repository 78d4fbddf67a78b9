"""Dependent rows, gaps and codes: `python benchmarks/rows.py PART=REPLICATES ...`.

`cases` runs the shared cases, and `real` plants outcomes in three real tables. `peers` gives those
to one mean row per subject and to a mixed model per column. `alarms` tries independent tables.
"""

import runpy
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import pandas as pd
import records
from scipy import stats

import raystab
from raystab.base.streams import stream
from raystab.simulate.designs import Rng, autoregressive, three_factors
from raystab.table.arrangement import arrange

CASES = runpy.run_path(str(records.DATA.parent / "cases/tables.py"))["CASES"]
# The file, its outcomes, its subject, the columns that get no signal, and the signals: count, size.
REAL = {
    "mice_protein": (
        "Data_Cortex_Nuclear",
        ["Genotype", "Treatment", "Behavior", "class"],
        "MouseID",
        [],
        10,
        0.3,
    ),
    "pbcseq": ("pbcseq", ["futime", "status"], "id", ["day", "sex"], 4, 0.15),
    "parkinsons_telemonitoring": (
        "parkinsons_updrs",
        ["motor_UPDRS", "total_UPDRS"],
        "subject#",
        ["test_time"],
        4,
        0.12,
    ),
}
OUTCOMES = ("a coin per subject", "signals and a subject effect", "signals and noise by row")


def scored(result: raystab.Selection, true: set[str]) -> dict:
    return records.scored(result, result.table["feature"].isin(true).to_numpy()) | {"stopped": 0}


def case(name: str, replicate: int) -> dict:
    table, true = CASES[name](replicate)
    try:
        return scored(raystab.select(table.drop(columns="y"), table["y"], seed=replicate), true)
    except raystab.InputError:
        return records.scored(lambda _: np.zeros(1, bool), np.zeros(1, bool)) | {"stopped": 1}


@cache
def real_table(name: str) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    file, outcomes, subject, spared, _, _ = REAL[name]
    x = pd.read_csv(records.DATA / name / f"{file}.csv.gz").drop(columns=outcomes)
    who = pd.factorize(x[subject].astype(str).str.split("_").str[0])[0]
    return x, who, [column for column in x if column not in (subject, *spared)]


def planted(name: str, outcome: str, replicate: int) -> tuple[np.ndarray, set[str]]:
    """Odd replicates have mixed signs."""
    (x, who, columns), rng = real_table(name), stream(replicate, "rows", name, outcome)
    own, noise = rng.standard_normal(who.max() + 1)[who], rng.standard_normal(len(x))
    if outcome == OUTCOMES[0]:
        return 1 * (own > 0), set()
    count, size = REAL[name][4:]
    z = x[rng.choice(columns, count, replace=False)]
    z = ((z - z.mean()) / z.std()).fillna(0)
    mean = z.to_numpy() @ rng.choice([1, -1 if replicate % 2 else 1], count) * size
    return mean + ((own + noise) / np.sqrt(2) if outcome == OUTCOMES[1] else noise), set(z)


def real(name: str, outcome: str, method: str, replicate: int) -> dict:
    (x, who, columns), (y, true) = real_table(name), planted(name, outcome, replicate)
    if method == "raystab":
        return scored(raystab.select(x, y, seed=replicate), true)
    if method == "a mean row per subject":
        means = x[columns].assign(y=y).groupby(who).mean()
        return scored(
            raystab.select(means[columns], means["y"], seed=replicate, subject="none"), true
        )
    p_values = [mixed_model(x[column].to_numpy(float), y, who) for column in columns]
    q_values = stats.false_discovery_control(p_values)
    return records.scored(lambda q: q_values <= q, np.isin(columns, list(true))) | {"stopped": 0}


def mixed_model(x: np.ndarray, y: np.ndarray, who: np.ndarray) -> float:
    """The Wald p-value of one column under a random intercept, whose variance is set by REML."""
    seen = ~np.isnan(x)
    table, who = np.column_stack([np.ones_like(x), x, y])[seen], pd.factorize(who[seen])[0]
    sizes, free, fits = np.bincount(who), seen.sum() - 2, []
    sums = np.column_stack([np.bincount(who, column) for column in table.T])
    for ratio in np.append(0, np.geomspace(1e-3, 1e3, 60)):
        gram = table.T @ table - sums.T * (ratio / (1 + ratio * sizes)) @ sums
        inverse = np.linalg.inv(gram[:2, :2])
        slopes = inverse @ gram[:2, 2]
        variance = (gram[2, 2] - slopes @ gram[:2, 2]) / free
        deviance = (
            free * np.log(variance) + np.log1p(ratio * sizes).sum() - np.log(np.linalg.det(inverse))
        )
        fits.append((deviance, slopes[1] / np.sqrt(variance * inverse[1, 1])))
    return float(2 * stats.norm.sf(abs(min(fits)[1])))


def _independent(rng: Rng) -> pd.DataFrame:
    """Of a random shape and kind, with labels, an identifier and a date that mean nothing."""
    n, p = (int(np.exp(rng.uniform(*np.log(ends)))) for ends in ((40, 2000), (3, 300)))
    z = (three_factors if rng.random() < 0.4 else autoregressive)(n, p, rng)[0]
    z /= z.std(axis=0)
    forms = (
        z,
        np.exp(z),
        1 * (z > 1.5),
        np.digitize(z, [0.3, 1.4]),
        z.round(1),
        rng.poisson(np.exp(z)),
    )
    x = pd.DataFrame(forms[rng.integers(len(forms))]).add_prefix("x")
    signal = (
        z[:, :3] @ rng.normal(0, 1, 3)
        + rng.integers(2) * z[:, 0] * z[:, 1]
        + rng.standard_normal(n)
    )
    y = (
        signal,
        1 * (signal > 0),
        np.array(list("abc"))[np.digitize(signal, np.quantile(signal, [0.3, 0.6]))],
    )
    more = {
        "y": y[rng.integers(3)],
        "site": rng.choice(list("ABCD"), n),
        "family_id": rng.integers(n // 2, size=n),
        "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D"),
    }
    return pd.concat([x, pd.DataFrame(more)], axis=1)


def alarm(order: str, replicate: int) -> dict:
    table = _independent(stream(replicate, "alarms", order))
    if by := {
        "as drawn": [],
        "by the outcome": ["y"],
        "by a column": ["x0"],
        "by both": ["y", "x1"],
    }[order]:
        table = table.sort_values(by, ignore_index=True)
    try:
        data, rows = arrange(table.drop(columns="y"), table["y"], raystab.Config())
    except raystab.InputError:
        return {"stopped": 1, "treated": 0}
    return {"stopped": 0, "treated": int(not rows.independent or "site" in data.covariates.names)}


def jobs(part: str) -> Iterator[tuple[str, dict, Callable[[int], dict]]]:
    if part == "cases":
        yield from (("cases", {"case": name}, partial(case, name)) for name in CASES)
    elif part == "alarms":
        for order in ("as drawn", "by the outcome", "by a column", "by both"):
            yield "alarms", {"order": order}, partial(alarm, order)
    else:
        methods = ["raystab"] if part == "real" else ["a mean row per subject", "mixed model, BH"]
        for name in REAL:
            for outcome in OUTCOMES[part != "real" :]:
                for method in methods:
                    key = {"table": name, "outcome": outcome, "method": method}
                    yield "subjects", key, partial(real, name, outcome, method)


if __name__ == "__main__":
    for part, count in (argument.split("=") for argument in sys.argv[1:]):
        for replicate in range(int(count)):
            for file, key, work in jobs(part):
                records.measure(file, key | {"replicate": replicate}, partial(work, replicate))
