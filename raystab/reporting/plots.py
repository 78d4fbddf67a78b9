"""The report's plots, as matplotlib figures that need no pyplot."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from raystab.base.errors import printable
from raystab.reporting.wording import hypotheses
from raystab.results.records import Member, least_loss
from raystab.results.result import Result
from raystab.search.ensembles import RULES

BLUE, GREY, ORANGE = "#1f5fa8", "#9aa3ad", "#d9730d"
SHAPES, BARS = 12, 18
_STYLE: Any = {
    "text.parse_math": False,  # a name with dollar signs is not a formula
    "svg.fonttype": "none",
    "svg.hashsalt": "raystab",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE):
        yield


def panels(
    count: int, columns: int, size: tuple[float, float] = (4.6, 3.4)
) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def _short(name: object, length: int = 26) -> str:
    text = printable(name)
    return text if len(text) <= length else text[: length - 1] + "\u2026"


def figures(selection: Result) -> dict[str, Figure]:
    with styled():
        return {
            plot.__name__: plot(selection)
            for plot in (effects, importance, discoveries, losses, agreement)
        }


def _leaders(selection: Result, count: int) -> list[dict[str, Any]]:
    return hypotheses(selection, selection.ranked.head(40 * count))[:count]


def effects(selection: Result) -> Figure:
    """The outcome against each discovery, or against the best-ranked features if there is none."""
    rows = [row for row in _leaders(selection, SHAPES) if row["selected"]] or _leaders(selection, 4)
    figure, axes = panels(len(rows), 4, (2.3, 2.0))
    classes = selection.about["outcome"]["classes"]
    for ax, row in zip(axes, rows, strict=True):
        ax.set_title(_short(row["feature"]), fontsize=9)
        ax.axhline(0, color=GREY, linewidth=0.6)
        ax.locator_params(nbins=4)
        shape = selection.features[row["at"]]["shape"]
        if not shape or not shape["positions"]:
            continue
        labels = isinstance(shape["positions"][0], str)
        x = range(len(shape["positions"])) if labels else shape["positions"]
        for k, (means, errors) in enumerate(zip(shape["means"], shape["errors"], strict=True)):
            several = len(shape["means"]) > 1
            colour, label = (f"C{k}", " " + _short(classes[k], 14)) if several else (BLUE, None)
            ax.errorbar(
                x, means, errors, fmt="o" if labels else "o-", ms=3, lw=1, color=colour, label=label
            )
        if labels:
            names = [_short(name, 8) for name in shape["positions"]]
            ax.set_xticks(
                x, names, rotation=90 * (len(names) > 4), fontsize=8 if len(names) < 13 else 4.5
            )
    if selection.about["outcome"]["kind"] == "multiclass":
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    figure.supylabel("adjusted outcome", fontsize=9)
    return figure


def importance(selection: Result) -> Figure:
    figure, (pairs, ranks) = panels(2, 2)
    scores = selection.scores[RULES.index(selection.config.ensemble.rule)].mean(axis=0)
    result = selection.filtered()
    colours, many = np.where(result.selected, BLUE, GREY), len(result.selected) > 500
    pairs.scatter(scores[1:].max(axis=0), scores[0], s=14, c=colours, linewidths=0, rasterized=many)
    pairs.axline((0, 0), slope=1, color=GREY, linewidth=0.6)
    pairs.set(xlabel="importance of the best knockoff", ylabel="importance of the real feature")
    pairs.set_xlim(-0.03 * scores.max(), 1.05 * scores.max() + 1e-9)
    order = np.argsort(-np.abs(result.statistic))[: max(40, 2 * result.selected.sum())]
    ranks.vlines(
        1 + np.arange(len(order)),
        0,
        result.statistic[order],
        colors=colours[order].tolist(),
        linewidth=min(6, 160 / len(order)),
    )
    ranks.axhline(0, color=GREY, linewidth=0.6)
    if result.selected.any():
        threshold = result.statistic[result.selected].min()
        ranks.hlines(
            [threshold, -threshold] if selection.draws == 1 else [threshold],
            0,
            len(order) + 1,
            ORANGE,
            "dashed",
            linewidth=1,
            label="threshold",
        )
        ranks.legend()
    ranks.set(xlabel="rank", ylabel="statistic (below 0: a knockoff won)")
    ranks.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def discoveries(selection: Result) -> Figure:
    figure, (ax,) = panels(1, 1)
    levels = np.union1d(
        np.linspace(0.01, max(0.3, min(0.99, 1.5 * selection.fdr)), 30), [selection.fdr]
    )
    for k, rule in enumerate(RULES):
        primary = rule == selection.config.ensemble.rule
        counts = [selection.filtered(rule, q).selected.sum() for q in levels]
        style: Any = (
            {"color": BLUE, "lw": 2.2, "zorder": 3}
            if primary
            else {"color": GREY, "lw": 1, "ls": ["-", "--", "-.", ":"][k]}
        )
        ax.step(levels, counts, where="post", label=rule + " (configured)" * primary, **style)
    ax.axvline(selection.fdr, color=ORANGE, linestyle="dashed", linewidth=1)
    ax.set(xlabel="target false discovery rate", ylabel="discoveries")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend()
    return figure


def losses(selection: Result) -> Figure:
    """Of the first draw. Orange marks the members of the configured ensemble."""
    rule = selection.config.ensemble.rule
    sound = [s for s in selection.settings if s["draw"] == 0 and None not in s["losses"]]
    searched = len({str(s["params"]["lambda"]) for s in sound if "lambda" in s["params"]}) > 1
    figure, axes = panels(1 + searched, 1 + searched)
    by_epoch, by_lambda = axes[0], axes[-1]
    kinds: dict[str, list[Member]] = {}
    for setting in sound:
        depth = setting["params"].get("depth")
        kinds.setdefault(
            setting["family"] if depth is None else f"depth {_short(depth)}", []
        ).append(setting)
    many = sum(len(s["losses"]) for s in sound) > 3000
    for colour, (name, settings) in zip(
        [BLUE, "C2", "C4", "C9", "C5"] * len(kinds), kinds.items(), strict=False
    ):
        for setting in settings:
            curve = np.array(setting["losses"])
            by_epoch.plot(
                1 + np.arange(len(curve)), curve, color=colour, lw=0.8, alpha=0.7, rasterized=many
            )
            members = np.array(setting["members"].get(rule, range(len(curve))), dtype=int)
            if setting["weights"][rule] > 1e-4:
                by_epoch.plot(
                    1 + members, curve[members], ".", color=ORANGE, ms=4, zorder=3, rasterized=many
                )
        if not searched:
            by_epoch.plot([], [], color=colour, lw=1, label=name)
            continue
        points = sorted(
            (np.log10(s["params"]["lambda"]), least_loss(s), s["weights"][rule])
            for s in settings
            if isinstance(s["params"].get("lambda"), int | float) and s["params"]["lambda"] > 0
        )
        if points:
            x, y, weight = np.array(points).T
            by_lambda.plot(x, y, ".-", color=colour, lw=1, label=name)
            by_lambda.plot(x[weight > 1e-4], y[weight > 1e-4], "o", color=ORANGE, mfc="none")
        else:
            by_lambda.axhline(min(least_loss(s) for s in settings), color=colour, lw=1, label=name)
    values = np.concatenate([s["losses"] for s in sound])
    low, high = values.min(), np.quantile(values, 0.95)
    by_epoch.set(
        xlabel="epoch",
        ylabel="CV loss",
        ylim=(low - 0.05 * (high - low) - 1e-6, high + 0.05 * (high - low) + 1e-6),
    )
    if searched:
        by_lambda.set(xlabel="log10 of lambda", ylabel="least CV loss")
    by_lambda.legend()
    return figure


def agreement(selection: Result) -> Figure:
    """Across draws, around the end of the list. With one draw, across the ensemble's members."""
    figure, (ax,) = panels(1, 1)
    end = max(BARS, int(selection.filtered().selected.sum()) + BARS // 3)
    rows, several = _leaders(selection, end)[-BARS:], selection.draws > 1
    places = range(len(rows))
    shares = [row["frequency" if several else "agreement"] for row in rows]
    ax.barh(places, shares, color=[BLUE if row["selected"] else GREY for row in rows])
    if selection.firmness is not None:
        reruns = selection.firmness[selection.groups[[row["at"] for row in rows]]]
        ax.plot(reruns, places, "o", ms=4, color=ORANGE, clip_on=False)
    ax.set_yticks(places, [_short(row["group"]) for row in rows], fontsize=8)
    for label, row in zip(ax.get_yticklabels(), rows, strict=True):
        label.set_color(ORANGE if row["edge"] else "black")
    ax.set(xlim=(0, 1), ylim=(len(rows) - 0.4, -0.6))
    ax.set_xlabel(
        "share of draws (bars) and of reruns (dots)"
        if selection.firmness is not None
        else "share of draws"
        if several
        else "share of models that put the real one first"
    )
    return figure
