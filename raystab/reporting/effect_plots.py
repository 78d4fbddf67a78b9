"""Plots of what is estimated after the selection."""

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from raystab.estimates.records import Curve, Effect, Performance
from raystab.reporting.canvas import BLUE, GREY, ORANGE, panels, short, styled
from raystab.reporting.sizes import Scale, clearest
from raystab.results.result import Result
from raystab.results.tables import marked

ROWS, LEVELS, CURVES = 40, 5, 12


def figures(selection: Result) -> dict[str, Figure]:
    """Those for which there is something to show."""
    found, drawn = selection.estimated, {}
    if found and found.effects:
        drawn["forest"] = forest(selection, found.effects)
    if found and found.curves:
        drawn["curves"] = curves(selection, found.curves[:CURVES])
    return drawn


def judgements(selection: Result) -> dict[str, Figure]:
    """The only ones that depend on the folds or on another cohort."""
    found = selection.estimated
    judged = {
        "calibration": found and found.performance,
        "calibration_in_cohort": found and found.validated and found.validated["performance"],
    }
    with styled():
        return {n: calibration(p) for n, p in judged.items() if p and _varies(p)}


def _varies(performance: Performance) -> bool:
    """A constant prediction has no slope. Nor has a perfect one."""
    score = performance["scores"][0]
    return len(performance["predicted"]) > 1 and (
        score["calibration_slope"] is not None or score["value"] == 1
    )


def _ratios(axis: Axis, low: float, high: float) -> None:
    """Ticks for a logarithmic axis, as plain numbers."""
    steps = (1, 2, 5) if high < 60 * low else (1,)
    axis.set_major_locator(
        MaxNLocator(5, steps=[1, 2, 5]) if high < 6 * low else LogLocator(subs=steps)
    )
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(NullLocator())


def forest(selection: Result, effects: list[Effect]) -> Figure:
    """Per standard deviation, so that features in different units can be compared."""
    outcome, first = selection.about["outcome"], clearest(selection)
    scale, rows = Scale.of(outcome), []
    for j, lead in first.items():
        rows += [e for e in effects if (e["feature"], e["output"]) == (j, lead["output"])][:LEVELS]
    rows = rows[:ROWS]
    figure, (ax,) = panels(1, 1, (5, 1.25 + 0.27 * len(rows)))
    steps, places = np.array([row["step"] for row in rows]), np.arange(len(rows))
    ends = np.array([[r["effect"], r["low"], r["high"], r["refit"]] for r in rows]).T
    middle, low, high, refit = scale.shown(ends * steps)
    ax.axvline(float(scale.ratio), color=GREY, linewidth=0.8)
    ax.hlines(places, low, high, BLUE, linewidth=1.5)
    ax.plot(refit, places, "|", color=ORANGE, ms=9, label="plain refit")
    ax.plot(middle, places, "s", color=BLUE, ms=5, label="allowing for selection (95%)")
    ax.set_yticks(places, [_label(selection, row) for row in rows])
    ax.set_ylim(len(rows) - 0.5, -0.5)
    per = "\nper standard deviation" * any(row["by_spread"] for row in rows)
    ax.set_xlabel(short(scale.name, 36) + per)
    if scale.ratio:
        ax.set_xscale("log")
        _ratios(ax.xaxis, *ax.get_xlim())
    figure.legend(loc="outside upper right", ncols=2, fontsize=8)
    return figure


def _label(selection: Result, row: Effect) -> str:
    per = row["unit"] if row["step"] == 1 else f"per {row['step']:g}"
    name = marked(row["output"], selection.about["outcome"])
    notes = [short(per.replace(" against ", " v "), 20)] * (not row["by_spread"])
    notes += [f"for {short(name, 14)}"] * bool(name)
    notes += ["curved"] * any(c["feature"] == row["feature"] for c in selection.fitted().curves)
    feature = short(selection.features[row["feature"]]["feature"])
    return feature + f" ({', '.join(notes)})" * bool(notes)


def curves(selection: Result, found: list[Curve]) -> Figure:
    outcome = selection.about["outcome"]
    scale, (figure, axes) = Scale.of(outcome), panels(len(found), 3, (2.8, 2.4))
    for ax, curve in zip(axes, found, strict=True):
        x, (y, low, high) = curve["x"], scale.shown([curve["y"], curve["low"], curve["high"]])
        ax.axhline(float(scale.ratio), color=GREY, linewidth=0.6)
        ax.fill_between(x, low, high, color=BLUE, alpha=0.18, linewidth=0)
        ax.plot(x, y, "o-" if len(x) <= 12 else "-", color=BLUE, ms=3)
        name = marked(curve["output"], outcome)
        ax.set_xlabel(short(selection.features[curve["feature"]]["feature"]))
        ax.set_ylabel(short(scale.name) + f" of {short(name, 12)}" * bool(name))
        ax.locator_params(nbins=4)
        if curve["levels"]:
            ax.set_xticks(x, [short(curve["levels"][round(at)], 8) for at in x])
        if scale.ratio:  # a band's far ends would flatten the curve
            ax.set(yscale="log", ylim=(max(low.min(), y.min() / 20), min(high.max(), y.max() * 20)))
            _ratios(ax.yaxis, *ax.get_ylim())
    return figure


def calibration(performance: Performance) -> Figure:
    figure, (ax,) = panels(1, 1, (4, 3.3))
    ax.set_title("held-out folds" if performance["folds"] else "another cohort", fontsize=9)
    x, what = performance["predicted"], short(performance["calibrated"], 40)
    errors = 1.96 * np.array(performance["errors"])
    ax.axline((x[0], x[0]), slope=1, color=GREY, linewidth=0.8)
    ax.errorbar(x, performance["observed"], errors, fmt="o", color=BLUE, ms=4, lw=1)
    ax.set(xlabel=f"predicted {what}", ylabel=f"observed {what}")
    return figure
