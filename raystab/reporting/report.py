"""`report.html`: one file with no script and no outside reference."""

import base64
import html
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from raystab.knockoffs.diagnostics import FLAGGED_SHARE
from raystab.reporting import sizes, wording
from raystab.reporting.references import cited
from raystab.results.folder import Report
from raystab.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RUNNERS_UP, LISTED = 10, 500
_LEAST_PIXELS = 62  # to an inch, below which a figure scrolls sideways and shrinks no further
_TEMPLATES = Environment(
    loader=PackageLoader("raystab.reporting", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)


def render(selection: Result, draft: Report | None = None) -> Report:
    """The `draft`, made before the predictor was judged, lends its figures."""
    from raystab.reporting.effect_plots import judgements
    from raystab.reporting.plots import figures
    from raystab.reporting.sets import member_tables

    ranked, pairs = selection.ranked, selection.pairs
    found, others = (
        sizes.with_effects(selection, wording.hypotheses(selection, part))
        for part in (ranked[ranked["selected"]], ranked[~ranked["selected"]].head(40 * RUNNERS_UP))
    )
    return page(
        "report.html",
        selection.about["outcome"]["name"],
        judgements(selection) if draft else figures(selection),
        draft,
        s=selection,
        about=selection.about,
        estimates=selection.estimated,
        scale=sizes.Scale.of(selection.about["outcome"]),
        dependent=wording.rows_note(selection.about.get("dependence")),
        found=found,
        sets=member_tables(selection),
        runners_up=others[:RUNNERS_UP],
        pairs=sizes.pair_rows(pairs),
        associated=ranked[(ranked["marginal_q"] <= selection.fdr) & ~ranked["selected"]]
        .sort_values("marginal_q", kind="stable")
        .to_dict("records"),
        unresolved=ranked.loc[~ranked["resolved"], "feature"].tolist(),
        limit=FLAGGED_SHARE,
        listed=LISTED,
    )


def page(
    template: str,
    title: str,
    figures: dict[str, "Figure"],
    draft: Report | None = None,
    **values: Any,
) -> Report:
    from raystab.reporting.canvas import inches_wide, svg

    drawn = (draft.figures if draft else {}) | {n: svg(figure) for n, figure in figures.items()}
    images = {
        name: {
            "source": "data:image/svg+xml;base64," + base64.b64encode(text.encode()).decode(),
            "least": int(_LEAST_PIXELS * inches_wide(text)),
        }
        for name, text in drawn.items()
    }
    shared = {"wording": wording, "sizes": sizes, "cited": cited, "images": images}
    return Report(_TEMPLATES.get_template(template).render(title=title, **shared, **values), drawn)


def notebook_view(report: Report) -> str:
    """In a frame, which keeps the report's styles out of the notebook."""
    text = html.escape(report.page)
    return f'<iframe sandbox srcdoc="{text}" style="width:100%;height:720px;border:0"></iframe>'
