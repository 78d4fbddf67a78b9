"""Rewrite the tables and the plot in docs/ from `results/`.

A table goes between the lines `<!-- NAME -->` and `<!-- /NAME -->`.
"""

import re
from pathlib import Path

import pandas as pd
from records import LEVELS, RESULTS, markdown, read, with_error

from raystab.reporting.canvas import panels, styled
from raystab.simulate.designs import DESIGNS

DOCS = Path(__file__).parents[1] / "docs"
PEERS = {
    "shared": ("lasso", "mlr", "mlr_spline", "deeppink"),
    "own": ("lasso", "mlr", "hidimstat", "ipss_l1", "ipss_gb"),
}
OURS = {"shared": ["raystab"], "own": ["raystab", "exact"]}
SHOWN = [design for design in DESIGNS if design != "noise"]


def runs(source: str) -> pd.DataFrame:
    rows = read("power")
    rows = rows[rows["method"].str.startswith(source)]
    return rows.assign(method=rows["method"].str.split(":").str[1])


def power(source: str) -> pd.DataFrame:
    """The last column is paired: each peer is compared on its own replicates."""
    wide = runs(source).pivot(index=["design", "replicate"], columns="method", values="power_0.1")
    wide = wide[[*OURS[source], *PEERS[source]]].drop("noise").dropna(subset="raystab")
    wide = wide[wide[list(PEERS[source])].notna().any(axis=1).groupby("design").transform("any")]
    usual = wide.groupby("design").count().median().astype(int)

    def cell(values: pd.Series) -> str:
        few = f", n = {values.count()}" * bool(values.count() != usual[values.name])
        return with_error(values.dropna()) + few if values.count() > 1 else ""

    table = wide.groupby("design").apply(lambda part: part.apply(cell))
    leads = wide[list(PEERS[source])].rsub(wide["raystab"], axis=0).groupby("design")
    table["least lead"] = [with_error(lead[lead.mean().idxmin()].dropna()) for _, lead in leads]
    table = table.loc[[design for design in SHOWN if design in table.index]]
    table.loc["replicates"] = usual.astype(str)
    return table


def summary(
    rows: pd.DataFrame, by: str | list[str], fdr: tuple = LEVELS, power: tuple = ()
) -> pd.DataFrame:
    groups = rows.groupby(by, sort=False)
    columns = {f"FDR, q = {q}": groups[f"fdp_{q}"].agg(with_error, 3) for q in fdr}
    return pd.DataFrame(
        columns | {f"power, q = {q}": groups[f"power_{q}"].agg(with_error) for q in power}
    )


def fdr() -> pd.DataFrame:
    own = runs("own")
    exact = summary(own.query("method == 'exact'"), "design", (0.1,)).add_prefix("exact: ")
    return summary(own.query("method == 'raystab'"), "design").join(exact)


def planted() -> pd.DataFrame:
    ours, theirs = (read("planted").query(f"method == '{m}'") for m in ("raystab", "knockpy"))
    table = summary(ours, "table", power=(0.1,))
    same = summary(ours[ours["signals"].str.endswith("same signs")], "table", (0.1,))
    table.insert(3, "the same signs alone, q = 0.1", same.iloc[:, 0])
    return table.join(summary(theirs, "table", (0.1,), (0.1,)).add_prefix("knockpy: "))


def sets() -> pd.DataFrame:
    groups = read("sets").groupby(["signals", "table", "method"])
    cells = groups["inside"].mean().map("{:.2f} / ".format) + groups["worth"].mean().map(
        "{:.2f} / ".format
    )
    table = (cells + groups["fdp"].agg(with_error)).unstack()[["raystab", "susie", "pyblip"]]
    return table.loc[["linear", "curved", "interacting"]]


def cases() -> pd.DataFrame:
    rows = read("cases")
    table = summary(rows, "case", power=(0.1,))
    return table.assign(stopped=rows.groupby("case")["stopped"].mean().map("{:.0%}".format))


def subjects() -> pd.DataFrame:
    rows = read("subjects").sort_values(["table", "outcome"], kind="stable")
    return summary(rows, ["table", "outcome", "method"], (0.1,), (0.1,))


def alarms() -> pd.DataFrame:
    shares = read("alarms").groupby("order", sort=False)[["stopped", "treated"]].mean()
    return shares.map("{:.1%}".format)


def hiv() -> pd.DataFrame:
    table = read("hiv").set_index("drug")
    table.loc["all"] = table.agg(
        {
            c: "sum" if c in ("listed", "outside") else "min" if c == "fewest" else "mean"
            for c in table
        }
    )
    return table.round(2)


def intervals() -> pd.DataFrame:
    sums = read("intervals").drop(columns="signals").groupby("outcome", sort=False).sum()
    shown = {
        "coverage near the threshold": ("covers edge", "edge", 1),
        "of all": ("covers", "effects", 1),
        "of all, for the refit's truth": ("covers refit truth", "effects", 1),
        "width": ("width", "effects", 1),
        "bias": ("bias", "effects", 1),
        "root mean squared error": ("squares", "effects", 0.5),
    }
    table = sums[["effects", "edge"]].rename(columns={"edge": "near the threshold"})
    for title, (name, count, root) in shown.items():
        form = "{:.1%}" if "covers" in name else "{:z.2f}"
        both = (
            ((sums[f"{k} {name}"] / sums[count]) ** root).map(form.format)
            for k in ("ours", "plain")
        )
        table[title] = next(both) + " / " + next(both)
    return table


def means(rows: pd.DataFrame) -> pd.DataFrame:
    """By case, and blank where a figure does not apply."""
    groups = rows.drop(columns="replicate").groupby("case", sort=False)
    table = groups.agg(lambda values: with_error(values, 3) if values.count() else "")
    return table.assign(replicates=groups.size())


def performance() -> pd.DataFrame:
    rows = read("performance")
    rows.insert(4, "difference", rows["reported"] - rows["fresh"])
    return means(rows)


def prediction() -> pd.DataFrame:
    rows = read("prediction").set_index("table")
    for name in ("raystab", "lasso", "ridge"):
        cells = rows.filter(like=f"{name} ").to_numpy()
        rows[name] = ["{:.3f} ({:.2f} to {:.2f}), {:,g}".format(*cell) for cell in cells]
    return rows[["measure", "raystab", "lasso", "ridge"]]


def plan() -> pd.DataFrame:
    powers = read("plan").groupby(["table", "effect", "of"], sort=False)["power"]
    each = powers.agg(lambda values: ", ".join(map("{:.2f}".format, values))).unstack(sort=False)
    mean, error = powers.mean().unstack(sort=False), powers.agg(with_error).unstack(sort=False)
    difference = (mean["predicted"] - mean["true"]).map("{:+.2f}".format)
    return pd.DataFrame(
        {"plans": each["predicted"], "true": error["true"], "difference": difference}
    )


def features() -> pd.DataFrame:
    """A cell has the seconds through `select`, then those of the command and the job, if timed."""
    rows = read("features")
    named = rows["interface"].map({"select": "", "run": "run ", "job": "job "})
    cells = (named + rows["seconds"].map("{:.1f}".format)).groupby(
        [rows["feature"], rows["shape"]], sort=False
    )
    return cells.agg("; ".join).unstack().loc[rows["feature"].unique(), rows["shape"].unique()]


def grouped(name: str, by: list[str]) -> pd.DataFrame:
    return read(name).drop(columns="replicate").groupby(by, sort=False).agg(with_error)


def plot() -> None:
    with styled():
        figure, (ax,) = panels(1, 1, (11, 3))
        cells = runs("own").groupby(["design", "method"])["power_0.1"]
        mean, error = (
            t.unstack().loc[SHOWN, ["raystab", *PEERS["own"]]] for t in (cells.mean(), cells.sem())
        )
        mean.plot.bar(ax=ax, yerr=error, width=0.8, rot=0, fontsize=7.5, error_kw={"lw": 0.6})
        ax.set(xlabel="", ylabel="power at q = 0.1", ylim=(0, 1.2))
        ax.legend(ncols=6, loc="upper right")
        figure.savefig(DOCS / "images" / "power.png", dpi=110)


TABLES = {
    "power-shared": lambda: power("shared"),
    "power-own": lambda: power("own"),
    "fdr": fdr,
    "stability": lambda: grouped("stability", ["case", "method"]),
    "planted": planted,
    "sets": sets,
    "wide": lambda: summary(read("wide"), "table", power=(0.1,)),
    "cases": cases,
    "subjects": subjects,
    "alarms": alarms,
    "hiv": hiv,
    "intervals": intervals,
    "pairs": lambda: means(read("pairs").rename(columns={"fdp": "FDR"})),
    "performance": performance,
    "prediction": prediction,
    "outcomes": lambda: means(read("outcomes")),
    "plan": plan,
    "features": features,
    "choices": lambda: grouped("choices", ["design", "variant"]).sort_index(
        level=0, sort_remaining=False
    ),
    "validity": lambda: summary(read("validity"), "case", power=(0.1,)),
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
