"""The page and the heat map of several outcomes."""

from collections import Counter
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import numpy as np

from raystab.base.errors import printable
from raystab.reporting import sizes, wording
from raystab.reporting.report import page
from raystab.results.folder import Report
from raystab.results.outcomes import Results, folder_names

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ROWS, STRONGEST = 60, 8  # of the heat map; standard errors at the end of its colours
HEADER = ["outcome", "rows", "discoveries", "in the joint list", "prediction", "strongest"]


def headline(results: Results) -> str:
    within, joint = results.counts.sum()
    return (
        f"{within} discoveries for {len(results)} outcomes, at a false discovery rate of "
        f"{results.fdr:g} in each list. The joint list, with that rate across all, has {joint}."
    )


def summary(results: Results) -> tuple[list[str], list[list[str]]]:
    """A header and rows, without the columns that are empty."""
    rows = []
    for (name, result), counts in zip(results.items(), results.counts.to_numpy(), strict=True):
        judged = result.estimated and result.estimated.performance
        score = f"{judged['measure']} {judged['scores'][0]['value']:z.2f}" if judged else ""
        leaders = result.ranked[result.ranked["selected"]].drop_duplicates("group")["feature"]
        strongest = ", ".join(map(printable, leaders[:3]))
        rows.append(
            [printable(name), f"{result.about['rows']:,}", *map(str, counts), score, strongest]
        )
    shown = [i for i in range(len(HEADER)) if any(row[i] for row in rows)]
    return [HEADER[i] for i in shown], [[row[i] for i in shown] for row in rows]


def methods(results: Results) -> str:
    first = next(iter(results.values()))
    return (
        f"We analysed {len(results)} outcomes, each in the observations that had it, with model-X "
        f"knockoffs (Cand\u00e8s et al., 2018): {wording.drawn(first)} of each of "
        f"{len(first.features)} features, from one model shared by all outcomes. Each outcome's "
        f"list had a target false discovery rate of {results.fdr:g}. For the joint list, their "
        "common level was lowered until the expected false discoveries of all lists, with an empty "
        "list counted as of length one, were that share of all discoveries. This rule has no "
        "finite-sample proof; its false discovery rate was measured in raystab's simulations."
    )


def figures(results: Results) -> dict[str, "Figure"]:
    from raystab.reporting.canvas import styled  # matplotlib is slow to import

    with styled():
        return {"heat_map": heat_map(results)} if results.counts["selected"].any() else {}


def heat_map(results: Results) -> "Figure":
    """Features that lead a discovery, by how many outcomes they do so for."""
    from raystab.reporting.canvas import panels, short

    features = next(iter(results.values())).features
    z, joint = np.full((2, len(features), len(results)), np.nan)
    leads: Counter[int] = Counter()
    for k, (name, result) in enumerate(results.items()):
        overall = results.table[results.table["outcome"] == name]["selected_overall"].to_numpy()
        joint[result.ranked.index, k] = overall
        for j, row in sizes.clearest(result).items():
            z[result.groups == result.groups[j], k], leads[j] = (
                row["refit"] / row["error"],
                leads[j] + 1,
            )
    rows = sorted(leads, key=lambda j: (-leads[j], -np.nansum(np.abs(z[j]))))[:ROWS]
    size = max(4.6, 3 + 0.4 * len(results)), max(2.6, 1.5 + 0.19 * len(rows))
    figure, (ax,) = panels(1, 1, size)
    ends: Any = {"vmin": -STRONGEST, "vmax": STRONGEST}
    cells = ax.pcolormesh(z[rows], cmap="coolwarm", edgecolors="white", linewidth=1, **ends)
    y, x = np.nonzero(joint[rows] == 1)
    ax.plot(x + 0.5, y + 0.5, "k.", ms=4)
    ax.set_yticks(np.arange(len(rows)) + 0.5, [short(features[j]["feature"]) for j in rows], size=8)
    names = [short(name, 18) for name in results]
    upright = max(map(len, names)) > 4
    ax.set_xticks(np.arange(len(names)) + 0.5, names, rotation=90 * upright)
    ax.tick_params(top=False, labeltop=True, bottom=False, labelbottom=False, left=False)
    ax.spines[:].set_visible(False)
    ax.invert_yaxis()
    bar: Any = {"shrink": min(1, 2.5 / size[1]), "anchor": (0, 1), "extend": "both"}
    figure.colorbar(cells, ax=ax, label="effect, in standard errors", **bar)
    return figure


def render(results: Results, linked: bool = True) -> Report:
    return page(
        "outcomes.html",
        f"{len(results)} outcomes",
        figures(results),
        results=results,
        headline=headline(results),
        summary=summary(results),
        links=[quote(name) + "/report.html" for name in folder_names(list(results))] * linked,
        methods=methods(results),
        most=ROWS,
    )
