"""The result of a search, as users hold it."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from raystab.reporting import outcomes
from raystab.reporting.report import notebook_view, render
from raystab.results.folder import RunFolder
from raystab.results.outcomes import Results
from raystab.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Selection(Result):
    """A `Result` that can draw and store itself."""

    def save(self, folder: str | PathLike[str]) -> None:
        """Write a run folder, which `raystab.load` opens. The folder must be new or empty."""
        run = RunFolder(Path(folder))
        run.require_empty()
        run.write_result(self, render(self))

    def figures(self) -> dict[str, "Figure"]:
        """The report's plots, by name."""
        from raystab.reporting.plots import figures  # matplotlib is slow to import

        return figures(self)

    def _repr_html_(self) -> str:
        return notebook_view(render(self))

    def __repr__(self) -> str:
        names = self.selected
        listed = ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")
        return f"Selection({len(names)} of {len(self.features)} at q={self.fdr:g}: [{listed}])"


class Selections(Results[Selection]):
    """A mapping from each outcome to its `Selection`, which can draw and store itself."""

    def save(self, folder: str | PathLike[str]) -> None:
        """Write a folder for each outcome, with the joint table and report beside them."""
        run = RunFolder(Path(folder))
        run.require_empty()
        for selection, own in zip(
            self.values(), run.claim_outcomes(list(self)).values(), strict=True
        ):
            selection.save(own.path)
        run.write_results(self, outcomes.render(self))

    def figures(self) -> dict[str, "Figure"]:
        return outcomes.figures(self)

    def _repr_html_(self) -> str:
        return notebook_view(outcomes.render(self, linked=False))

    def __repr__(self) -> str:
        counts = ", ".join(f"{name!r}: {n}" for name, n in self.counts["selected"].items())
        return f"Selections(discoveries at q={self.fdr:g}: {{{counts}}})"


def load(folder: str | PathLike[str]) -> Any:
    """The `Selection` stored in a run folder, or the `Selections` of several outcomes."""
    run = RunFolder(Path(folder))
    if parts := run.outcomes:
        return Selections({name: part.read_result(Selection) for name, part in parts.items()})
    return run.read_result(Selection)
