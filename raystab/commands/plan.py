"""`raystab plan`: how many rows would a study of such columns need?"""

import itertools
from pathlib import Path

import pandas as pd

from raystab.base.errors import InputError
from raystab.base.files import write_csv, write_text
from raystab.commands.common import local_folder
from raystab.config import Config
from raystab.planning import RATIOS, ROWS, SLOPES, Pilot, plan, rows_needed
from raystab.reporting import terminal
from raystab.reporting.canvas import GREY, panels, styled, svg
from raystab.reporting.terminal import say
from raystab.results.folder import RunFolder
from raystab.table import limits
from raystab.table.arrangement import arrange_either
from raystab.table.inputs import read_inputs

POWER = 0.8
_EFFECTS = {"binary": "odds ratio", "survival": "hazard ratio", "count": "rate ratio"}
_LEVELS = {
    "binary": ", {:.0%} of them cases,",
    "survival": ", {:.0%} of them with an event,",
    "count": ", with a mean count of {:.3g},",
}


def run(
    config: Config,
    out: str | None,
    rows: list[float],
    effects: list[float],
    signals: list[float],
    replicates: int,
) -> None:
    if config.search.needs_tune:
        raise InputError("raystab plan repeats the search hundreds of times, so it takes a grid.")
    pilot, source = _pilot(config)
    effects = sorted(set(effects or (SLOPES if pilot.kind == "continuous" else RATIOS)))
    counts = signals or [min(k, -(-pilot.features // share)) for k, share in ((5, 4), (20, 2))]
    if any(n % 1 or not 30 <= n <= limits.MAX_ROWS for n in rows):
        raise InputError(f"--rows takes whole numbers from 30 to {limits.MAX_ROWS:,}.")
    if any(k % 1 or not 1 <= k <= pilot.features for k in counts):
        raise InputError(f"--signals takes whole numbers from 1 to {pilot.features}, the features.")
    if not all(0 < effect <= 100 and pilot.coefficient(effect) for effect in effects):
        raise InputError(f"--effects takes a {_effect(pilot)} above 0 that is some effect.")
    names = (f"plan-{i}".removesuffix("-1") for i in itertools.count(1))
    folder = local_folder(out or next(name for name in names if not Path(name).exists()))
    RunFolder(folder).require_empty()
    sizes, numbers = (sorted(set(map(int, given))) for given in (rows or ROWS, counts))
    with terminal.progress_bar("Simulating studies") as progress:
        table = plan(pilot, sizes, effects, numbers, replicates, progress)
    sentence = _sentence(pilot, table, source)
    write_csv(folder / "power.csv", table)
    write_text(folder / "power.svg", _plot(pilot, table))
    write_text(folder / "sentence.txt", sentence + "\n")
    say()
    say(f"Power at a false discovery rate of {config.fdr:g}, by the number of rows", "bold")
    terminal.table(
        ["signals", _effect(pilot), *map(str, sizes), f"rows for {POWER:.0%}"],
        [
            (count, f"{effect:g}", *(f"{p:.2f}" for p in curve["power"]), _needed(curve))
            for (count, effect), curve in table.groupby(["signals", "effect"])
        ],
    )
    say(sentence)
    say()
    say(f"Plot:    {folder / 'power.svg'}")
    say(f"Table:   {folder / 'power.csv'}")


def _pilot(config: Config) -> tuple[Pilot, str]:
    """With a phrase for where it comes from."""
    found, rows, outcome = arrange_either(*read_inputs(config.data), config)
    terminal.show_columns(found.features, found.covariates, found.left_out)
    if outcome and outcome.kind == "multiclass":
        say("The plan is for the rarest class against the rest.")
    if not rows.independent:
        say("The pilot's rows are dependent. The plan is for independent subjects, a row each.")
    pilot = Pilot.of(found.features, found.covariates, rows, outcome, config)
    return pilot, f"a pilot of {len(pilot.likeness.pilot.values):,} observations"


def _effect(pilot: Pilot) -> str:
    return _EFFECTS.get(pilot.kind, "slope")


def _needed(curve: pd.DataFrame) -> str:
    rows = rows_needed(curve, POWER)
    least, most = curve["rows"].iloc[[0, -1]]
    return f"over {most:,}" if rows is None else f"{rows:,}" + " or fewer" * bool(rows == least)


def _sentence(pilot: Pilot, table: pd.DataFrame, source: str) -> str:
    """For the fewest signals, and the middle effect or else the next that reaches the power."""
    count = int(table["signals"].min())
    curves = [curve for _, curve in table[table["signals"] == count].groupby("effect")]
    curves.sort(key=lambda curve: abs(pilot.coefficient(curve["effect"].iloc[0])))
    curve = next((c for c in curves[(len(curves) - 1) // 2 :] if rows_needed(c, POWER)), curves[-1])
    rows = rows_needed(curve, POWER) or curve["rows"].iloc[-1]
    power = POWER if rows_needed(curve, POWER) else curve["power"].iloc[-1]
    if rows == curve["rows"].iloc[0]:
        power = curve["power"].iloc[0]
    effect = f"{curve['effect'].iloc[0]:g}"
    size = (
        f"a slope of {effect} residual standard deviations"
        if pilot.kind == "continuous"
        else f"{'an' if pilot.kind == 'binary' else 'a'} {_effect(pilot)} of {effect}"
    )
    return (
        f"With {rows:,} observations{_LEVELS.get(pilot.kind, ',').format(pilot.level)} knockoff "
        f"selection at a false discovery rate of {pilot.config.fdr:g} has {power:.0%} power to "
        f"find each of {count} signal{'s' * (count > 1)} among {pilot.features:,} features, "
        f"for {size} per standard deviation of the feature, in simulations that keep the "
        f"distributions and correlations of {source}."
    )


def _plot(pilot: Pilot, table: pd.DataFrame) -> str:
    with styled():
        parts = table.groupby("signals")
        figure, axes = panels(len(parts), 3, (4, 3.2))
        for ax, (count, part) in zip(axes, parts, strict=True):
            ax.axhline(POWER, color=GREY, linewidth=0.6, linestyle="dashed")
            for effect, curve in part.groupby("effect"):
                errors = curve["error"].fillna(0)
                ax.errorbar(
                    curve["rows"], curve["power"], errors, fmt="o-", ms=3, label=f"{effect:g}"
                )
            ax.set(xscale="log", xlabel="rows", ylabel="power", ylim=(-0.03, 1.03))
            ax.set_title(f"{count} of {pilot.features:,} features are signals", fontsize=9)
            ax.set_xticks(sizes := part["rows"].unique(), [f"{n:,}" for n in sizes])
            ax.minorticks_off()
        title = f"{_effect(pilot)} per standard deviation"
        handles = axes[0].get_legend_handles_labels()
        figure.legend(*handles, title=title, loc="outside lower center", ncols=6)
    return svg(figure)
