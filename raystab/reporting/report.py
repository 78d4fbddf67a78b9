"""`report.html`: one file with no script and no outside reference."""

import base64
import html
import io
import warnings
from importlib.resources import files
from typing import TYPE_CHECKING

from jinja2 import Environment, StrictUndefined

from raystab.knockoffs.diagnostics import FLAGGED_SHARE
from raystab.reporting import wording
from raystab.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RUNNERS_UP, LISTED = 10, 500


def render(selection: Result) -> str:
    from raystab.reporting.plots import figures

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    template = environment.from_string(
        files("raystab.reporting").joinpath("report.html").read_text("utf-8")
    )
    ranked = selection.ranked
    return template.render(
        s=selection,
        about=selection.about,
        wording=wording,
        dependent=wording.rows_note(selection.about.get("dependence")),
        found=wording.hypotheses(selection, ranked[ranked["selected"]]),
        runners_up=wording.hypotheses(selection, ranked[~ranked["selected"]].head(40 * RUNNERS_UP))[
            :RUNNERS_UP
        ],
        associated=ranked[(ranked["marginal_q"] <= selection.fdr) & ~ranked["selected"]]
        .sort_values("marginal_q", kind="stable")
        .to_dict("records"),
        unresolved=ranked.loc[~ranked["resolved"], "feature"].tolist(),
        images={name: _image(figure) for name, figure in figures(selection).items()},
        limit=FLAGGED_SHARE,
        listed=LISTED,
    )


def _image(figure: "Figure") -> str:
    from raystab.reporting.plots import styled

    buffer = io.BytesIO()
    # The browser's fonts draw the text, so a glyph that matplotlib's font lacks does no harm.
    with styled(), warnings.catch_warnings(action="ignore"):
        figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def notebook_view(selection: Result) -> str:
    """In a frame, which keeps the report's styles out of the notebook."""
    page = html.escape(render(selection))
    return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:720px;border:0"></iframe>'
