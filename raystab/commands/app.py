"""The command line. Heavy imports wait inside the commands, so that `--help` is instant."""

import atexit
import gc
import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from raystab.base.addresses import redact
from raystab.base.errors import InputError, RunError, printable

if TYPE_CHECKING:
    from raystab.config import Config

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    help="""Which columns of a table matter for an outcome, at a controlled false discovery rate?

    \b
    Examples:
      raystab demo
      raystab run cohort.csv --target diagnosis --covariates age,sex --out runs/first
      raystab check cohort.csv --target diagnosis
      raystab show runs/first
      raystab predict runs/first new.csv
      raystab plan pilot.csv --target diagnosis
    """,
)

Table = Annotated[
    str | None,
    Argument(
        help="Text, Excel, Parquet, .h5ad, PLINK, SPSS, Stata or SAS; a path or a bucket URI."
    ),
]
Target = Annotated[
    list[str] | None,
    Option(metavar="COL", help="The outcome, or the time for survival; may be repeated."),
]
Event = Annotated[
    str | None, Option(metavar="COL", help="For survival: 1 for an event, 0 if censored.")
]
EventValue = Annotated[
    list[str] | None,
    Option(metavar="V", help="The value of --event that is an event; the others are censored."),
]
Exposure = Annotated[
    str | None, Option(metavar="COL", help="For a count: the time or size that it is a rate of.")
]
Covariates = Annotated[
    list[str] | None, Option(metavar="A,B", help="Always in the model, never tested.")
]
Subject = Annotated[
    str | None,
    Option(metavar="COL", help="Whose row it is: a patient or a family. none: independent rows."),
]
Time = Annotated[
    str | None, Option(metavar="COL", help="When the row was measured, in a series or a subject.")
]
Ignore = Annotated[list[str] | None, Option(metavar="A,B", help="Columns to leave out.")]
OutcomeFile = Annotated[
    str | None, Option(metavar="FILE", help="A sample sheet, with the outcome or covariates.")
]
Id = Annotated[
    str | None,
    Option("--id", metavar="COL", help="The identifiers that join them, in either file."),
]
Fdr = Annotated[
    float | None, Option(metavar="Q", help="The target false discovery rate. [default: 0.1]")
]
Seed = Annotated[
    int | None, Option(metavar="N", help="The same seed gives the same result. [default: 0]")
]
ConfigFile = Annotated[
    str | None, Option("--config", metavar="FILE", help="YAML, or a ready configuration's name.")
]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a key; may be repeated.")
]
Out = Annotated[str, Option(metavar="DIR", help="A new folder, or the folder of a run to resume.")]
Exact = Annotated[
    bool,
    Option("--exact", help="Keep the finite-sample theorem, at a cost in power and stability."),
]
Folder = Annotated[str, Argument(help="The --out of a run.")]
RESUME = " Finished work is kept, and the same command resumes."
_SEVERAL = {"allow_extra_args": True}  # so that `--set a=1 b=2` works


def _refuse_extra(context: typer.Context) -> None:
    """In our words, since the parser's own would quote an address with its secrets."""
    if context.args:
        raise InputError(f"Unexpected argument: {redact(context.args[0])}")


def _configured(context: typer.Context) -> tuple["Config", list[str]]:
    """The file, then --set, then the named options; and all targets, of which it has the first."""
    import csv

    from raystab.config import load_config, parse_assignments

    given: dict[str, Any] = dict(context.params)
    words = [*(given["changes"] or []), *context.args]
    if (
        "=" in (given["table"] or "")
        and words
        and not Path(given["table"]).exists()
        and "://" not in given["table"]
    ):
        words.append(given.pop("table"))
    changes = parse_assignments(words)
    for name in ("covariates", "ignore"):
        given[name] = [
            c.strip() for row in csv.reader(given.get(name) or []) for c in row if c.strip()
        ] or None
    given["event_value"] = list(given.get("event_value") or []) or None
    roles = ("event", "event_value", "exposure", "covariates", "subject", "time", "ignore", "id")
    keys = {name: f"data.{name}" for name in roles}
    keys |= {
        "table": "data.path",
        "outcome_file": "data.outcome_path",
        "fdr": "fdr",
        "seed": "seed",
    }
    changes |= {key: given[name] for name, key in keys.items() if given.get(name) is not None}
    if given.get("exact"):
        changes["knockoffs.combine"] = "evalues"
    config, targets = load_config(given["config"]), list(dict.fromkeys(given["target"] or []))
    config = config.updated(changes)
    if len(targets) > 1 and config.data.event:
        raise InputError("--event goes with one --target. Make a run for each survival outcome.")
    return config.updated({"data.target": targets[0]} if targets else {}), targets


def _for_target(config: "Config", target: str, targets: list[str]) -> "Config":
    """With the other targets left out."""
    others = [name for name in targets if name != target]
    return config.updated({"data.target": target, "data.ignore": config.data.ignore + others})


@app.command(context_settings=_SEVERAL)
def run(
    context: typer.Context,
    out: Out,
    table: Table = None,
    target: Target = None,
    event: Event = None,
    event_value: EventValue = None,
    exposure: Exposure = None,
    covariates: Covariates = None,
    subject: Subject = None,
    time: Time = None,
    ignore: Ignore = None,
    outcome_file: OutcomeFile = None,
    id: Id = None,
    fdr: Fdr = None,
    exact: Exact = False,
    seed: Seed = None,
    config: ConfigFile = None,
    changes: Changes = None,
    validate: Annotated[
        str | None,
        Option(
            metavar="TABLE", help="Another cohort, on which to judge the list and its predictor."
        ),
    ] = None,
) -> None:
    """Select features; write selection.csv and report.html; log to MLflow.

    \b
    Examples:
      raystab run cohort.xlsx --target diagnosis --covariates age,sex --out runs/a
      raystab run trial.csv --target time --event died --fdr 0.2 --out runs/b
      raystab run genes.csv.gz --outcome-file traits.csv --id mouse --target bmi --out runs/c
      raystab run cohort.csv --target y --config deeplink --set search.epochs=50 --out runs/d
    """
    configured, targets = _configured(context)
    from raystab.commands import run as command

    try:
        command.run(configured, out, targets, validate)
    except KeyboardInterrupt:
        print(f"raystab: Interrupted.{RESUME}", file=sys.stderr)
        raise


@app.command(context_settings=_SEVERAL)
def demo(context: typer.Context, out: Out = "runs/demo") -> None:
    """Run on the breast cancer table that scikit-learn ships."""
    _refuse_extra(context)
    from raystab.commands import run as command
    from raystab.config import load_config

    command.run(load_config("demo"), out)


@app.command(context_settings=_SEVERAL)
def check(
    context: typer.Context,
    table: Table = None,
    target: Target = None,
    event: Event = None,
    event_value: EventValue = None,
    exposure: Exposure = None,
    covariates: Covariates = None,
    subject: Subject = None,
    time: Time = None,
    ignore: Ignore = None,
    outcome_file: OutcomeFile = None,
    id: Id = None,
    fdr: Fdr = None,
    exact: Exact = False,
    seed: Seed = None,
    config: ConfigFile = None,
    changes: Changes = None,
    replicates: Annotated[
        int, Option(min=0, metavar="N", help="Of planted signals; 0 skips them.")
    ] = 20,
) -> None:
    """Can this table get trustworthy knockoffs? Exits with 1 if not.

    The outcome's values are not used, so checking first leaves the guarantee whole.

    \b
    Example:
      raystab check cohort.csv --target diagnosis --covariates age,sex
    """
    configured, targets = _configured(context)
    from raystab.commands import check as command

    each = [_for_target(configured, name, targets) for name in targets] or [configured]
    raise typer.Exit(0 if all([command.check(one, replicates) for one in each]) else 1)


@app.command(context_settings=_SEVERAL)
def plan(
    context: typer.Context,
    table: Table = None,
    target: Target = None,
    event: Event = None,
    event_value: EventValue = None,
    exposure: Exposure = None,
    covariates: Covariates = None,
    subject: Subject = None,
    ignore: Ignore = None,
    outcome_file: OutcomeFile = None,
    id: Id = None,
    fdr: Fdr = None,
    exact: Exact = False,
    seed: Seed = None,
    config: ConfigFile = None,
    changes: Changes = None,
    rows: Annotated[
        str, Option(metavar="N,N", help="Sizes of the study. [default: 100 to 1600, doubling]")
    ] = "",
    effects: Annotated[
        str,
        Option(
            metavar="E,E",
            help="Per standard deviation: ratios, or slopes against the noise. "
            "[default: 1.3,1.6,2 or 0.15,0.25,0.4]",
        ),
    ] = "",
    signals: Annotated[
        str, Option(metavar="K,K", help="How many features matter. [default: 5,20]")
    ] = "",
    replicates: Annotated[
        int, Option(min=2, metavar="N", help="The most simulated studies for each figure.")
    ] = 20,
    out: Annotated[
        str | None, Option(metavar="DIR", help="A new folder. [default: plan, plan-2, ...]")
    ] = None,
) -> None:
    """How many rows would a study need? Power, from the columns of a pilot table.

    Of the outcome it uses only the kind, and the share of cases or events.

    \b
    Example:
      raystab plan pilot.csv --target diagnosis --effects 1.5,2 --signals 10 --out runs/plan
    """
    configured, targets = _configured(context)
    configured = _for_target(configured, targets[0], targets) if targets else configured
    grid = [
        _numbers(text, name)
        for name, text in dict(rows=rows, effects=effects, signals=signals).items()
    ]
    from raystab.commands import plan as command

    command.run(configured, out, grid[0], grid[1], grid[2], replicates)


def _numbers(text: str, option: str) -> list[float]:
    try:
        return [float(word) for word in text.split(",") if word.strip()]
    except ValueError:
        raise InputError(
            f"--{option} takes numbers between commas, not {redact(text)!r}."
        ) from None


@app.command(context_settings=_SEVERAL)
def predict(
    context: typer.Context,
    folder: Folder,
    table: Annotated[str, Argument(help="New rows, in any format that run reads.")],
    out: Annotated[
        str | None, Option(metavar="FILE", help="A new CSV file. [default: TABLE-predictions.csv]")
    ] = None,
    by: Annotated[
        float | None, Option(metavar="T", help="For survival: give the chance of an event by T.")
    ] = None,
    outcome_file: OutcomeFile = None,
    id: Id = None,
    subject: Subject = None,
    changes: Changes = None,
) -> None:
    """Predict new rows from a run's discoveries and covariates.

    If the table has the outcome, also judge the predictions and test which discoveries replicate.

    \b
    Example:
      raystab predict runs/first second-cohort.xlsx
    """
    from raystab.config import parse_assignments

    keys = parse_assignments([*(changes or []), *context.args])
    if other := [key for key in keys if not key.startswith("data.")]:
        raise InputError(f"predict takes only keys of data, such as data.sheet, not {other[0]!r}.")
    named = {"outcome_path": outcome_file, "id": id, "subject": subject}
    keys = {key.removeprefix("data."): value for key, value in keys.items()}
    from raystab.commands import predict as command

    command.predict(folder, table, out, by, keys | {k: v for k, v in named.items() if v})


@app.command(context_settings=_SEVERAL)
def show(
    context: typer.Context,
    folder: Folder,
    fdr: Annotated[float | None, Option(metavar="Q", help="Explore another target.")] = None,
    ensemble: Annotated[
        str | None, Option(metavar="RULE", help="Explore best, average, top_m or leverage.")
    ] = None,
    size: Annotated[int | None, Option(metavar="M", help="Explore another size of top_m.")] = None,
    everything: Annotated[bool, Option("--all", help="List every feature.")] = False,
) -> None:
    """Print a stored result, or the progress of a running search.

    \b
    Example:
      raystab show runs/first --fdr 0.2 --ensemble leverage
    """
    _refuse_extra(context)
    from raystab.commands import show as command

    command.show(folder, fdr, ensemble, size, everything)


@app.command(context_settings=_SEVERAL)
def log(
    context: typer.Context,
    folder: Folder,
    uri: Annotated[str | None, Option(help="Where to, if not where the run tried.")] = None,
    experiment: Annotated[
        str | None, Option(metavar="NAME", help="The experiment, if not the run's own.")
    ] = None,
) -> None:
    """Log a stored run to MLflow. Repeating this adds nothing."""
    _refuse_extra(context)
    from raystab.commands import log as command

    raise typer.Exit(0 if command.log(folder, uri, experiment) else 1)


@app.command(context_settings=_SEVERAL)
def instability(
    context: typer.Context,
    out: Annotated[str, Option(metavar="DIR", help="A new folder.")],
    table: Table = None,
    target: Target = None,
    ignore: Ignore = None,
    seed: Seed = None,
    config: ConfigFile = None,
    changes: Changes = None,
    seeds: Annotated[int, Option(min=2, metavar="N", help="How many nets to train.")] = 5,
) -> None:
    """How much do a plain net's attributions change with its seed, and does averaging help?

    \b
    Example:
      raystab instability cohort.csv --target y --set search.importance=deeplift --out runs/i
    """
    configured, targets = _configured(context)
    if len(targets) > 1:
        raise InputError("instability takes one --target.")
    from raystab.commands import instability as command

    command.instability(configured, seeds, out)


@app.command(context_settings=_SEVERAL)
def experiment(
    context: typer.Context,
    name: Annotated[str, Argument(help="images, simulation, tables, cubic or wind.")],
    out: Out,
    size: Annotated[str, Option(help="reduced, for two cores, or paper.")] = "reduced",
    data: Annotated[Path | None, Option(metavar="DIR", help="Holds the data sets.")] = None,
    config: Annotated[str | None, Option(metavar="FILE", help="In place of the ready one.")] = None,
    changes: Changes = None,
) -> None:
    """Reproduce an experiment of the two papers, on Ray.

    \b
    Example:
      raystab experiment cubic --set replicates=5 --out runs/cubic
    """
    from raystab.commands import experiment as command

    command.experiment(name, size, config, [*(changes or []), *context.args], data, out)


def main(arguments: list[str] | None = None) -> None:
    """Exits with 2 for bad input, 1 for a failed run and 130 after Ctrl-C."""
    # The libraries are a million objects, which the collector would walk for seconds.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    sys.setswitchinterval(0.0005)  # or each system call waits 5 ms for the thread importing MLflow
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a name that the terminal lacks
    try:
        app(arguments, prog_name="raystab")
    except (InputError, RunError, OSError) as error:
        resume = "" if isinstance(error, InputError) else RESUME
        text = "\n".join(map(printable, str(error).split("\n")))
        print(f"raystab: {text}{resume}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
