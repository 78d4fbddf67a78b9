"""Benchmark results as CSV rows in `results/`, so that an interrupted benchmark resumes."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock

from raystab.results.result import Result
from raystab.simulate.designs import power_and_fdp

RESULTS = Path(__file__).parent / "results"
DATA = Path(__file__).parents[2] / "shared" / "data"
LEVELS = (0.05, 0.1, 0.2)


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(RESULTS / f"{name}.csv")


def measure(name: str, key: dict, work: Callable[[], dict]) -> None:
    """Append the result of `work`, unless a row with this key is there already."""
    path = RESULTS / f"{name}.csv"
    if path.exists() and (read(name)[list(key)] == pd.Series(key)).all(axis=1).any():
        return
    row = pd.DataFrame([key | work()]).round(4)
    with FileLock(RESULTS / ".lock"):
        row.to_csv(path, mode="a", header=not path.exists(), index=False)


def scored(found: Result | Callable[[float], np.ndarray], signals: np.ndarray) -> dict:
    """Power and FDP at each level: of raystab's groups, or of what a peer selects."""
    row = {}
    for q in LEVELS:
        row[f"power_{q}"], row[f"fdp_{q}"] = (
            found.filtered(fdr=q).score(signals)
            if isinstance(found, Result)
            else power_and_fdp(found(q), signals)
        )
    return row


def with_error(values: pd.Series, digits: int = 2) -> str:
    """The mean, and its standard error in brackets."""
    return f"{values.mean():.{digits}f} ({values.sem():.{digits}f})"


def markdown(table: pd.DataFrame) -> str:
    table = table.reset_index().fillna("")
    rows = [list(table.columns), ["---"] * table.shape[1], *table.to_numpy().tolist()]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)


def write(name: str, table: pd.DataFrame) -> None:
    """For timings, which are taken in one run or not at all."""
    table.round(2).to_csv(RESULTS / f"{name}.csv", index=False)
    print(markdown(table.round(2).set_index(table.columns[0])))
