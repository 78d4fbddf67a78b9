"""What all plots share. Figures need no pyplot."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from raystab.base.errors import printable

BLUE, GREY, ORANGE = "#1f5fa8", "#9aa3ad", "#d9730d"
_POINTS = 72  # to an inch
_STYLE: Any = {
    "text.parse_math": False,  # a name with dollar signs is not a formula
    "savefig.format": "svg",  # by which text is measured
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


def short(name: object, length: int = 26) -> str:
    text = printable(name)
    return text if len(text) <= length else text[: length - 1] + "\u2026"


def svg(figure: Figure) -> str:
    buffer = io.StringIO()
    # The browser's fonts draw the text, so a glyph that matplotlib's font lacks does no harm.
    with styled(), warnings.catch_warnings(action="ignore"):
        if layout := figure.get_layout_engine():  # `savefig` would draw all of it to lay it out
            figure.set_dpi(_POINTS)
            layout.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None})
    return buffer.getvalue()


def inches_wide(drawn: str) -> float:
    return float(drawn.partition(' width="')[2].partition("pt")[0]) / _POINTS
