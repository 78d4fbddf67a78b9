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


def short(name: object, length: int = 26) -> str:
    text = printable(name)
    return text if len(text) <= length else text[: length - 1] + "\u2026"


def svg(figure: Figure) -> str:
    buffer = io.StringIO()
    # The browser's fonts draw the text, so a glyph that matplotlib's font lacks does no harm.
    with styled(), warnings.catch_warnings(action="ignore"):
        figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None})
    return buffer.getvalue()
