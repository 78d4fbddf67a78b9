"""Rewrite the tables and the plot in docs/ from `results/`.

A table goes between the lines `<!-- NAME -->` and `<!-- /NAME -->`.
"""

import re
from pathlib import Path

import pandas as pd
from records import RESULTS, markdown, read, with_error

from raystab.reporting.plots import panels, styled
from raystab.simulate.designs import DESIGNS

DOCS = Path(__file__).parents[1] / "docs"
CORE = list(DESIGNS)[:7]
PEERS = {"shared": ("lasso", "mlr", "mlr_spline", "deeppink"), "own": ("lasso", "hidimstat")}


def runs(source: str) -> pd.DataFrame:
    rows = read("power")
    rows = rows[rows["method"].str.startswith(source)]
    return rows.assign(method=rows["method"].str.split(":").str[1])


def power(source: str) -> pd.DataFrame:
    """The last column is paired: each peer is compared on its own replicates."""
    wide = runs(source).pivot(index=["design", "replicate"], columns="method", values="power_0.1")
    wide = wide[["raystab", *PEERS[source]]].drop("noise")
    table = wide.groupby("design").agg(lambda values: with_error(values.dropna()))
    leads = wide.drop(columns="raystab").rsub(wide["raystab"], axis=0).groupby("design")
    table["least lead"] = [with_error(lead[lead.mean().idxmin()].dropna()) for _, lead in leads]
    table.loc["**mean of the first seven**"] = (
        wide.loc[CORE].groupby("design").mean().mean().map("**{:.2f}**".format)
    )
    table.loc["replicates"] = wide.groupby("design").count().min().astype(str)
    others = [design for design in DESIGNS if design not in (*CORE, "noise")]
    return table.loc[[*CORE, table.index[-2], *others, "replicates"]]


def fdr() -> pd.DataFrame:
    columns = {
        f"{source}, q = {q}": runs(source)
        .query("method == 'raystab'")
        .groupby("design")[f"fdp_{q}"]
        .agg(with_error, 3)
        for source in PEERS
        for q in (0.05, 0.1, 0.2)
    }
    return pd.DataFrame(columns).loc[list(DESIGNS)]


def validity() -> pd.DataFrame:
    cases = read("validity").groupby("case", sort=False)
    return pd.DataFrame(
        {
            f"{word}, q = {q}": cases[f"{key}_{q}"].agg(with_error, digits)
            for key, word, digits in (("fdp", "FDR", 3), ("power", "power", 2))
            for q in (0.1, 0.2)
        }
    )


def stability() -> pd.DataFrame:
    rows = read("stability")
    table = rows.drop(columns="replicate").groupby("design", sort=False).agg(with_error).T
    table["mean"] = rows.groupby("replicate").mean(numeric_only=True).agg(with_error)
    return table.rename_axis("runs and ensemble")


def planted() -> pd.DataFrame:
    rows = read("planted")
    groups = {
        method: rows[rows["method"] == method].groupby("table", sort=False)
        for method in ("raystab", "knockpy")
    }
    columns = {
        f"{method}: {word}, q = {q}": (group[f"{key}_{q}"], digits)
        for key, word, digits in (("fdp", "FDR", 3), ("power", "power", 2))
        for method, group in groups.items()
        for q in (0.1, 0.2)
    }
    table = pd.DataFrame(
        {name: values.agg(with_error, digits) for name, (values, digits) in columns.items()}
    )
    table.loc["mean"] = [
        f"{values.mean().mean():.{digits}f}" for values, digits in columns.values()
    ]
    return table


def hiv() -> pd.DataFrame:
    table = read("hiv").set_index("drug")
    table.loc["all"] = table.agg(
        {
            c: "sum" if c in ("listed", "outside") else "min" if c == "fewest" else "mean"
            for c in table
        }
    )
    return table.round(2)


def grouped(name: str, by: list[str]) -> pd.DataFrame:
    return read(name).drop(columns="replicate").groupby(by, sort=False).agg(with_error)


def plot() -> None:
    with styled():
        figure, axes = panels(2, 1, (9.5, 2.8))
        for ax, (source, title) in zip(
            axes,
            (("shared", "The same single knockoffs"), ("own", "Each tool's defaults")),
            strict=True,
        ):
            cells = runs(source).groupby(["design", "method"])["power_0.1"]
            mean, error = (
                t.unstack().loc[list(DESIGNS)[:-1], ["raystab", *PEERS[source]]]
                for t in (cells.mean(), cells.sem())
            )
            mean.plot.bar(
                ax=ax,
                yerr=error,
                width=0.8,
                rot=0,
                title=title,
                xlabel="",
                ylabel="power at q = 0.1",
                ylim=(0, 1.22),
                fontsize=8,
                error_kw={"lw": 0.6},
            )
            ax.legend(ncols=5, loc="upper right")
        figure.savefig(DOCS / "images" / "power.png", dpi=110)


TABLES = {
    "power-shared": lambda: power("shared"),
    "power-own": lambda: power("own"),
    "fdr": fdr,
    "stability": stability,
    "planted": planted,
    "hiv": hiv,
    "choices": lambda: grouped("choices", ["design", "variant"]).sort_index(
        level=0, sort_remaining=False
    ),
    "validity": validity,
    "searchers": lambda: grouped("searchers", ["search"]),
}


def filled(match: re.Match[str]) -> str:
    name = match[1]
    if not (RESULTS / f"{name.split('-')[0]}.csv").exists() and name != "fdr":
        return match[0]
    table = TABLES[name]() if name in TABLES else pd.read_csv(RESULTS / f"{name}.csv", index_col=0)
    return f"<!-- {name} -->\n{markdown(table)}\n<!-- /{name} -->"


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(re.sub(r"(?s)<!-- ([\w-]+) -->.*?<!-- /\1 -->", filled, page.read_text()))
    plot()
