"""Gyawali et al., table 1: discoveries on real tables, with five SCIT copies at q = 0.2."""

from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
from matplotlib.figure import Figure

from raystab.api import select
from raystab.config import Count, Data
from raystab.experiments import common
from raystab.reporting.canvas import panels
from raystab.table.formats.read import read_table

RECIPES = {
    "breast_cancer": "gyawali_breast_cancer",
    "pima": "gyawali_pima",
    "alzheimer_csf": "gyawali_proteomics",
    "mice_genotypes": "gyawali_proteomics",
}


class Settings(common.Settings):
    needs_data: ClassVar[bool] = True
    seeds: dict[str, Count]  # per table
    changes: dict[str, dict[str, Any]] = {}  # noqa: RUF012  to each table's recipe


def units(settings: Settings) -> list[dict]:
    return [
        {"table": t, "seed": seed} for t, seeds in settings.seeds.items() for seed in range(seeds)
    ]


def _read(table: str, data: Path) -> tuple[pd.DataFrame, pd.Series, Any]:
    def read(name: str) -> pd.DataFrame:
        return read_table(str(data / table / name), Data())

    if table == "mice_genotypes":  # the shape of the paper's proteomics table
        traits = read("phenotypes.csv").iloc[:675]
        x = read("genotypes.csv.gz").iloc[:675, 1:7597]
        return (
            x,
            traits["Biochem.HDL"].fillna(traits["Biochem.HDL"].median())
            > traits["Biochem.HDL"].median(),
            traits[["GENDER"]],
        )
    file, target, covariates = {
        "breast_cancer": ("data.csv", "diagnosis", None),
        "pima": ("diabetes.csv", "Outcome", None),
        "alzheimer_csf": ("alzheimer_csf.csv", "diagnosis", ["age", "male", "Genotype"]),
    }[table]
    x = read(file)
    return x, x.pop(target), covariates


def run(settings: Settings, unit: dict, data: Path) -> list[dict]:
    x, y, covariates = _read(unit["table"], data)
    config = common.recipe(
        RECIPES[unit["table"]], settings.changes.get(unit["table"], {}) | {"seed": unit["seed"]}
    )
    counts = select(x, y, covariates=covariates, config=config).discoveries
    for learner in ("lasso", "auto"):  # on the same knockoffs
        other = config.updated({"search": {"learner": learner}, "ensemble": {}})
        counts[learner] = len(select(x, y, covariates=covariates, config=other).selected)
    return [{"method": method, "discoveries": count} for method, count in counts.items()]


def tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {"Features selected": common.averaged(rows, ["table", "method"], ["discoveries"])}


def figure(rows: pd.DataFrame) -> Figure:
    picture, axes = panels(rows["table"].nunique(), 4, (2.4, 2.6))
    for ax, (table, mine) in zip(axes, rows.groupby("table", sort=False), strict=True):
        counts = mine.groupby("method", sort=False)["discoveries"]
        ax.bar(counts.mean().index, counts.mean(), yerr=counts.sem().fillna(0))
        ax.set(title=table, ylabel="features selected")
        ax.tick_params("x", rotation=60)
    return picture
