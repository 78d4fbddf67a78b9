"""`raystab show`."""

from raystab.commands.common import local_folder
from raystab.reporting import terminal
from raystab.reporting.terminal import say
from raystab.results.folder import RunFolder
from raystab.results.unblinding import resized
from raystab.selection import load


def show(
    name: str, fdr: float | None, rule: str | None, size: int | None, everything: bool
) -> None:
    folder = local_folder(name)
    stored = RunFolder(folder)
    if parts := stored.outcomes:
        for outcome, part in parts.items():
            say(f"{outcome}", "bold")
            if part.started or part.finished:
                show(str(part.path), fdr, rule, size, everything)
            say("" if part.started or part.finished else "Its search has not started.")
        if all(part.finished for part in parts.values()) and not (fdr or rule or size):
            terminal.show_outcomes(load(folder))
        return
    if stored.started and not stored.finished:
        status, total = stored.journal.status(), stored.run.rows
        share = f" of {total:,} ({status.rows / total:.0%})" if total else ""
        best = "none yet" if status.best_loss is None else f"{status.best_loss:.4g}"
        say(f"The search has not finished: {status.rows:,} pool rows{share}.")
        say(f"Finished settings: {status.finished_settings}. Best CV loss: {best}.")
        say("The features stay blinded until it ends. If it has stopped, repeat its command.")
        return
    selection = load(folder).explore(fdr, rule)  # type: ignore[arg-type]
    if size is not None and size != selection.config.ensemble.size:
        selection = resized(selection, stored.journal.pool(), size)
    outcome = selection.about["outcome"]
    say(
        f"Outcome {outcome['name']}: {outcome['summary']}. "
        f"Ensemble: {selection.config.ensemble.rule}."
    )
    terminal.show_selection(selection, everything)
