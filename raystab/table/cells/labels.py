"""Labels: which spellings are one level, and the order of the levels."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from raystab.table.cells.text import DASHES, GAPS, NO_VALUE, plain

BLANK = "blank"  # the lower level of a column of ticks
_NO_ANSWER = NO_VALUE | {"unknown", "not known", "don't know", "refused"}
_TICKS = "x|\u2713|\u2714|\u2611|\u221a|checked"
# The spellings of a lower and a higher level.
_PAIRS = [
    (set(lower.split("|")), set(higher.split("|")))
    for lower, higher in (
        ("no|n|nein|non|false|0|0.0", "yes|y|ja|j|oui|true|1|1.0"),
        ("f|false", "t|true"),
        ("unchecked|\u2610|\u2717|\u2718|-", _TICKS),
        ("female|f|woman", "male|m|man"),
        ("negative|neg|-", "positive|pos|+"),
        ("low|lo", "high|hi"),
        ("absent", "present"),
        ("control|ctrl|controls", "case|cases"),
    )
]
# Of two labels, one of these is the reference, whatever the other is.
_REFERENCE = re.compile(
    r"(no|non|not|un)\b.*|non.+|un(treated|exposed|affected)|controls?|ctrl|healthy|normal|none"
    r"|never|placebo|vehicle|sham|baseline|before|pre|benign|alive|wt|wild[ -]?type|mild|small"
    r"|short|young|early|lower|fail(ed)?|<.*"
)
_ALLELES = re.compile(r"(?i)(([a-z])[/|]?\2\W?)+")
_REGIONS = {"EU", "EMEA", "APAC", "LATAM", "APJ", "MEA", "ANZ", "ASIA"}
_PLACE = re.compile(r"(?i)region|continent|country|market|territory|nation")


def is_ordered(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype) and bool(column.dtype.ordered)


def is_yes_or_no(texts: Iterable[str]) -> bool:
    """Words for yes and no, perhaps among ones and zeros."""
    found = {text.casefold() for text in texts}
    return found <= set.union(*_PAIRS[0]) and any(text.isalpha() for text in found)


def is_tick(texts: pd.Series) -> np.ndarray:
    return texts.astype(str).str.casefold().isin(_TICKS.split("|")).to_numpy()


def _identity(label: str) -> str:
    """Case is a typing habit in "Yes" and "YES", but it carries the meaning in "Aa" and "A/a"."""
    label = label.removesuffix(".")
    habit = len(label) > 2 and not _ALLELES.fullmatch(label)
    return label.casefold() if habit or label.lower() in ("no", "ja", *"ynmftxj") else label


def na_is_a_place(name: object, labels: set[str]) -> bool:
    """North America, or Namibia."""
    codes = bool(labels) and all(label.isupper() and len(label) > 1 for label in labels)
    return codes and bool(labels & _REGIONS or _PLACE.search(str(name)))


def _ranks(keys: set[str]) -> dict[str, tuple[int, str]]:
    """What each label sorts by. Two spellings of one level sort alike."""
    for lower, higher in _PAIRS:
        if keys & lower and keys & higher and len(keys - lower - higher) <= 2:
            merged = {key: (rank, "") for rank, side in enumerate((lower, higher)) for key in side}
            if len(keys - DASHES - lower - higher) == 0 or len(keys & set(merged)) > 2:
                return {key: merged.get(key, (2, key)) for key in keys}
    return {key: (len(keys) != 2 or not _REFERENCE.fullmatch(key.lower()), key) for key in keys}


def as_labels(
    column: pd.Series, changes: list[str] | None = None, *, outcome: bool = False
) -> tuple[np.ndarray, list[object]]:
    """Codes, with NaN for gaps, and the level that each stands for, lowest first.

    `changes` gains a phrase for each merger, and for each label that is taken for a gap.
    """
    if is_ordered(column):
        used = column.cat.remove_unused_categories().cat
        return np.where(used.codes < 0, np.nan, used.codes), list(used.categories)
    codes, cells = pd.factorize(column.to_numpy(object))
    texts = [plain(cell) for cell in cells]
    keys = {text: _identity(text) for text in texts if text not in GAPS}
    done = []
    if "NA" in texts and na_is_a_place(column.name, set(keys)):
        keys["NA"] = "NA"
        done.append("'NA' is a label, not a gap")
    answers = {text: key for text, key in keys.items() if key not in _NO_ANSWER}
    if (
        len(set(answers.values())) > 1
        and not any("+" in key or key.startswith("pos") for key in answers.values())
        and (outcome or (is_yes_or_no(answers.values()) and set(keys) - set(answers) <= DASHES))
    ):
        done += [f"{text!r} is a gap" for text in keys if text not in answers]
        keys = answers
    ranks = _ranks(set(keys.values()))
    spellings: dict[tuple[int, str], dict[str, object]] = {}
    for text, cell in zip(texts, cells, strict=True):
        if text in keys:
            spellings.setdefault(ranks[keys[text]], {})[text] = cell
    order = sorted(spellings)
    levels: list[object] = []
    for found in map(spellings.__getitem__, order):
        text = max(sorted(found), key=lambda text: len(text.removesuffix(".")))
        levels.append(text if isinstance(found[text], str | bytes) else found[text])
        if len(found) > 1:
            done.append(f"{', '.join(map(repr, sorted(found)))} are one label")
    position = {rank: i for i, rank in enumerate(order)}
    recode = [position[ranks[keys[text]]] if text in keys else np.nan for text in texts]
    values = np.array([*recode, np.nan])[codes]
    ticks = {*_TICKS.split("|"), "yes", "y"}
    if not outcome and keys and set(keys.values()) <= ticks and np.isnan(values).any():
        values, levels = 1.0 - np.isnan(values), [BLANK, levels[0]]
        done = ["a tick is yes and a blank is no"]
    if changes is not None:
        changes += done
    return values, levels
