"""Why a list is empty, and what would help."""

from math import ceil
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from raystab.results.result import Result

SIGNAL, SHARED, FEW_ROWS = 0.05, 5, 100


def why_empty(result: "Result") -> str:
    sentences = [f"Nothing is selected at q = {result.fdr:g}.", _signal(result), _filter(result)]
    if stuck := int((~result.table["resolved"]).sum()):
        sentences.append(f"Features too like the others to be found alone: {stuck}.")
    sentences.append("The ranking is a hint, and carries no guarantee.")
    sentences.append("raystab plan TABLE estimates how many rows an effect of a given size needs.")
    return " ".join(filter(None, sentences))


def _signal(result: "Result") -> str:
    if (p := result.signal_p) is None:
        return "More rows would help."
    rows = result.about.get("dependence")
    count, what = result.about["rows"], "rows"
    if rows and rows["subject"]:
        count, what = rows["subjects"], "subjects"
    if p > SIGNAL:
        if count < FEW_ROWS:
            return f"{count} {what} are too few to tell if there is a signal (signal_p = {p:.2g})."
        return (
            f"There is no sign of a signal (signal_p = {p:.2g}); a weak one would need more {what}."
        )
    told = f"The columns do tell about the outcome (signal_p = {p:.2g})"
    if (associated := int((result.table["marginal_q"] <= result.fdr).sum())) < SHARED:
        return f"{told}, but {count:,} {what} are too few to say which."
    return (
        f"{told}, but the signal is shared among many: {associated:,} are associated on their own "
        "(marginal_q), and none adds enough to the others. Testing them in groups can help."
    )


def _filter(result: "Result") -> str:
    statistic, draws = result.tested().statistic, 1 if result.exact else result.draws
    needed = ceil(1 / (result.fdr * result.copies * draws) - 1e-9)
    leading = int(np.sum(statistic > max(0, -statistic.min())))
    if not 0 < leading < needed:
        return ""
    return (
        f"With these copies and draws a list needs at least {needed} members, and the number that "
        f"lead every knockoff is {leading}. If you expect so few signals, plan the analysis with "
        f"more knockoffs.{'copies' if result.exact else 'draws'}."
    )
