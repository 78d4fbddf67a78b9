"""The report's plots, as matplotlib figures that need no pyplot."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from raystab.reporting import effect_plots, sets
from raystab.reporting.canvas import BLUE, GREY, ORANGE, panels, short, styled
from raystab.reporting.wording import hypotheses
from raystab.results.records import Member, least_loss
from raystab.results.result import Result
from raystab.search.ensembles import RULES

SHAPES, BARS, NAMED = 12, 18, 8
_ADJUSTED = {
    "binary": "excess chance of {last}",
    "multiclass": "excess chance of the class",
    "survival": "excess events per row",
}


def figures(selection: Result) -> dict[str, Figure]:
    with styled():
        return (
            effect_plots.figures(selection)
            | effect_plots.judgements(selection)
            | sets.figures(selection)
            | {
                plot.__name__: plot(selection)
                for plot in (effects, importance, discoveries, losses, agreement)
            }
        )


def _leaders(selection: Result, count: int) -> list[dict[str, Any]]:
    return hypotheses(selection, selection.ranked.head(40 * count))[:count]


def effects(selection: Result) -> Figure:
    """The outcome against each discovery, or against the best-ranked features if there is none."""
    rows = [row for row in _leaders(selection, SHAPES) if row["selected"]] or _leaders(selection, 4)
    figure, axes = panels(len(rows), 3, (2.6, 2.1))
    classes = selection.about["outcome"]["classes"]
    for ax, row in zip(axes, rows, strict=True):
        ax.set_xlabel(short(row["feature"]))
        ax.axhline(0, color=GREY, linewidth=0.6)
        ax.locator_params(nbins=4)
        shape = selection.features[row["at"]]["shape"]
        if not shape or not shape["positions"]:
            continue
        labels = isinstance(shape["positions"][0], str)
        x = range(len(shape["positions"])) if labels else shape["positions"]
        for k, (means, errors) in enumerate(zip(shape["means"], shape["errors"], strict=True)):
            several = len(shape["means"]) > 1
            colour, label = (f"C{k}", " " + short(classes[k], 14)) if several else (BLUE, None)
            ax.errorbar(
                x, means, errors, fmt="o" if labels else "o-", ms=3, lw=1, color=colour, label=label
            )
        if labels:
            names = [short(name, 8) for name in shape["positions"]]
            ax.set_xticks(
                x, names, rotation=90 * (len(names) > 4), fontsize=8 if len(names) < 13 else 4.5
            )
    if selection.about["outcome"]["kind"] == "multiclass":
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    outcome = selection.about["outcome"]
    what = _ADJUSTED.get(outcome["kind"], "{name}, in standard scores")
    last = short(outcome["classes"][-1]) if outcome["classes"] else ""
    figure.supylabel(what.format(name=short(outcome["name"], 14), last=last), fontsize=9)
    return figure


def importance(selection: Result) -> Figure:
    figure, (pairs, ranks) = panels(2, 2)
    scores = selection.scores[RULES.index(selection.config.ensemble.rule)].mean(axis=0)
    result = selection.tested()
    colours, many = np.where(result.selected, BLUE, GREY), len(result.selected) > 500
    pairs.scatter(scores[1:].max(axis=0), scores[0], s=14, c=colours, linewidths=0, rasterized=many)
    pairs.axline((0, 0), slope=1, color=GREY, linewidth=0.6)
    pairs.set(xlabel="importance of the best knockoff", ylabel="importance of the real feature")
    pairs.set_xlim(-0.03 * scores.max(), 1.05 * scores.max() + 1e-9)
    _name_points(pairs, selection, scores[1:].max(axis=0), scores[0], result.selected)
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


def _name_points(
    ax: Axes, selection: Result, x: np.ndarray, y: np.ndarray, selected: np.ndarray
) -> None:
    """The highest discoveries, named in a column beside them."""
    named = [h for h in np.argsort(-y, kind="stable") if selected[h]][:NAMED]
    for place, h in enumerate(named):
        members = np.flatnonzero(selection.hypotheses == h)
        name = short(selection.features[members[0]]["feature"], 18) + " ..." * (len(members) > 1)
        line = {"arrowstyle": "-", "color": GREY, "lw": 0.4, "relpos": (0, 0.5)}
        where = 0.3, 0.97 - 0.055 * place
        ax.annotate(name, (x[h], y[h]), where, textcoords=ax.transAxes, size=8, arrowprops=line)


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
    ax.set_ylim(-0.05, max(1.05, ax.get_ylim()[1]))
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
            setting["family"] if depth is None else f"depth {short(depth)}", []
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
    by_epoch.xaxis.set_major_locator(MaxNLocator(integer=True))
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
    ax.set_yticks(places, [short(row["group"]) for row in rows], fontsize=8)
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
