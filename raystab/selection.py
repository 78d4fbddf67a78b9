"""The result of a search, as users hold it."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from raystab.reporting.report import notebook_view, render
from raystab.results.folder import RunFolder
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
        return notebook_view(self)

    def __repr__(self) -> str:
        names = self.selected
        listed = ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")
        return f"Selection({len(names)} of {len(self.features)} at q={self.fdr:g}: [{listed}])"


def load(folder: str | PathLike[str]) -> Selection:
    """The result stored in a run folder."""
    return RunFolder(Path(folder)).read_result(Selection)
