from pathlib import Path

import numpy as np
import pytest
from helpers import KINDS, LASSO, outcome_of, table
from matplotlib.figure import Figure

import raystab

NAMES = {
    "a": "<img src=x onerror=document.title=1>",
    "b": "{{ 7 * 7 }} $\\frac{$",
    "c": "\u5e74\u9f62\x07",
}


def opened(page, result, count):
    result.save("run")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path("run/report.html").resolve().as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert (
        page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * count
    )
    return page.locator("body").inner_text()


@pytest.mark.system
def test_names_stay_text_and_the_page_works_offline(page):
    x, y = table()
    x = x.assign(twin=x["a"], site=["<i>p</i>", "_q", "$r"] * 66 + ["_q"] * 2).rename(columns=NAMES)
    text = opened(
        page,
        raystab.select(
            x, (y + 2 * (x["site"] == "_q")).rename("</title><script>1</script>"), config=LASSO
        ),
        6,
    )
    assert f"at least one of these: {NAMES['a']}, twin" in text
    assert NAMES["b"] in text
    assert page.title() == "raystab: </title><script>1</script>"
    assert "model-X knockoffs" in text and "Panning for gold" in text
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 380


@pytest.mark.system
def test_an_empty_result_of_10000_features_says_why_and_stays_small(page):
    x = np.random.default_rng(0).standard_normal((2, 40, 10_000))
    text = opened(page, raystab.select(x[0], np.arange(40.0), knockoffs=x[1], config=LASSO), 5)
    assert "Why the list is empty" in text
    assert len(text) < 10_000
    assert Path("run/report.html").stat().st_size < 1_000_000


@pytest.mark.system
def test_the_page_of_several_outcomes_leads_to_each(page):
    x, y = table()
    ys = {"<b>y</b> #1": y, "high": y > 0}
    text = opened(page, raystab.select_many(x.rename(columns=NAMES), ys, config=LASSO), 1)
    assert "<b>y</b> #1" in text and NAMES["a"] in text
    page.locator("a").first.click()
    assert page.locator("h1").inner_text() == "What matters for <b>y</b> #1"


@pytest.mark.parametrize("kind", KINDS)
def test_figures_and_the_notebook_view(kind):
    x, y = table()
    result = raystab.select(x, outcome_of(kind, y), config=LASSO)
    figures = result.figures()
    assert [name for name in figures if name != "curves"] == [
        "forest",
        "effects",
        "importance",
        "discoveries",
        "losses",
        "agreement",
    ]
    assert all(isinstance(figure, Figure) for figure in figures.values())
    assert result._repr_html_().startswith("<iframe sandbox")
