"""Discoveries of several members, and the evidence along a genome."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from raystab.base.errors import printable
from raystab.reporting.canvas import BLUE, GREY, ORANGE, panels, short
from raystab.results.result import Result

SETS, NAMED, _POINTS = 50, 12, 5000


def member_tables(selection: Result) -> list[dict[str, Any]]:
    """For each set, its name and a row for each member, likeliest first."""
    ranked, found = selection.ranked, []
    for name, part in ranked[ranked["selected"]].groupby("group", sort=False):
        rows = []
        for at, feature, share in part[["feature", "share"]].itertuples():
            r, place = (selection.features[at].get(key) for key in ("correlation", "place"))
            where = [f"{place[0]}:{place[1]:,}"] if isinstance(place, tuple) else []
            rows.append(
                [printable(feature), f"{share:.0%}", "" if r is None else f"{r:.2f}", *where]
            )
        if len(rows) > 1:
            header = ["member", "share", "correlation with the first"]
            header += ["place"] * (max(map(len, rows)) > len(header))
            found.append({"name": printable(name), "header": header, "rows": rows})
    return found[:SETS]


def figures(selection: Result) -> dict[str, Figure]:
    mapped = any(feature.get("place") for feature in selection.features)
    return {"genome": genome(selection)} if mapped else {}


def genome(selection: Result) -> Figure:
    """Each variant's own association, and below it the evidence given all the others."""
    places = {j: f["place"] for j, f in enumerate(selection.features) if f.get("place")}
    table = pd.DataFrame(places.values(), places, ["chromosome", "position"]).join(selection.table)
    spans = table.groupby("chromosome", sort=False)["position"].agg(["min", "max"]) / 1e6
    lengths = spans["max"] - spans["min"]
    several, starts = len(spans) > 1, (lengths + lengths.sum() / 100).cumsum() - lengths
    x = table["position"] / 1e6 + several * table["chromosome"].map(starts - spans["min"])
    chances = np.array([selection.features[j].get("chance", 0) for j in table.index])
    heights = (
        (-np.log10(table["marginal_q"].clip(1e-300)), "alone: -log10 of marginal q"),
        (chances, "posterior chance") if chances.any() else (table["statistic"], "statistic"),
    )
    figure, axes = panels(2, 1, (9.2, 2.3))
    chosen, odd = table["selected"].to_numpy(), pd.factorize(table["chromosome"])[0] % 2 == 1
    for ax, (y, label) in zip(axes, heights, strict=True):
        for which, colour in ((~chosen & ~odd, GREY), (~chosen & odd, "#c9ced4"), (chosen, BLUE)):
            ax.plot(x[which], y[which], ".", ms=4, color=colour, rasterized=which.sum() > _POINTS)
        ax.set(ylabel=label)
        ax.margins(y=0.15)
        if several:
            ax.set_xticks(
                starts + lengths / 2, [short(name, 6) for name in spans.index], fontsize=7
            )
    axes[1].set_xlabel("chromosome" if several else f"chromosome {short(spans.index[0])}, Mb")
    ranked = selection.ranked
    leaders = ranked[ranked["selected"]].drop_duplicates("group").index.intersection(table.index)
    for j in leaders[:NAMED]:
        point = x[j], heights[0][0][j]
        axes[0].annotate(
            short(table["feature"][j], 14), point, fontsize=7, color=ORANGE, va="bottom"
        )
    return figure
