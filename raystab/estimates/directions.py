"""Which way an effect goes, in words that name the levels."""

import numpy as np

from raystab.table.outcomes import Outcome

CLEAR = 2.0  # standard errors
_RIDGE = 0.01  # so that duplicates, which are one variable, share their slope
_APART = 0.7  # the share of the differences between classes that one class must account for


def own_signs(x: np.ndarray, y: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """The sign of each of a group's columns given the others, and taken alone. 0 is unclear.

    `share` of the rows are independent.
    """
    x = x / np.linalg.norm(x, axis=0).clip(1e-9)
    alone = np.where(x.T @ y > 0, 1, -1)
    if x.shape[1] == 1:
        return alone, alone
    solver = np.linalg.solve(x.T @ x + _RIDGE * np.eye(x.shape[1]), x.T)
    slopes = solver @ y
    noise = np.sqrt(np.mean((y - x @ slopes) ** 2) / share)
    own = np.sign(slopes) * (np.abs(slopes) > CLEAR * noise * np.linalg.norm(solver, axis=1))
    return own.astype(int), alone * (np.abs(x.T @ y) > CLEAR * noise)


def in_words(sign: int, levels: list[object], outcome: Outcome) -> str:
    """For an outcome that is not multiclass. `levels` are the feature's, if it has labels."""
    if outcome.kind == "binary":
        top = outcome.classes[-1]
        where = f"where {outcome.name} is {top}" if top.lower() in _BARE else f"in {top}"
        if not levels:
            return f"{'higher' if sign > 0 else 'lower'} {where}"
        return f"{_toward(sign, levels)} is more common {where}"
    if not levels:
        return f"{_response(outcome)} {'rises' if sign > 0 else 'falls'} with it"
    return f"{_response(outcome)} is higher with {_toward(sign, levels)}"


_BARE = {"1", "2", "true", "yes", "y"}


def _toward(sign: int, levels: list[object]) -> str:
    end = levels[-1 if sign > 0 else 0]
    return str(end) if len(levels) == 2 else f"a level nearer {end}"


def _response(outcome: Outcome) -> str:
    if outcome.kind == "binary":
        return f"the chance that {outcome.name} is {outcome.classes[-1]}"
    if outcome.kind == "ordered" and not outcome.classes[-1].replace(".", "").isdigit():
        return f"{outcome.name} (toward {outcome.classes[-1]})"
    return "the hazard" if outcome.kind == "survival" else outcome.name


def by_class(column: np.ndarray, outcome: Outcome, levels: list[object]) -> str:
    """The class that a feature marks or, if no one class stands apart, its two extremes."""
    codes = outcome.values.astype(int)
    counts = np.bincount(codes, minlength=len(outcome.classes)).clip(1)
    means = np.bincount(codes, column - column.mean(), len(counts)) / counts
    apart = means**2 * counts / (1 - counts / counts.sum())
    names = [f"class {name}" if name.isdigit() else name for name in outcome.classes]
    higher, lower, highest, lowest = "higher", "lower", "highest", "lowest"
    if levels:
        higher, lower = (f"{_toward(sign, levels)} is more common" for sign in (1, -1))
        highest, lowest = f"{_toward(1, levels)} is commonest", "rarest"
    if apart.max() >= _APART * np.sum(means**2 * counts):
        return f"{higher if means[apart.argmax()] > 0 else lower} in {names[apart.argmax()]}"
    return f"{highest} in {names[means.argmax()]}, {lowest} in {names[means.argmin()]}"


def by_level(
    values: np.ndarray, levels: list[object], partial: np.ndarray, outcome: Outcome
) -> str:
    """For a category: the levels at which the adjusted outcome is most surely high, and low."""
    present = ~np.isnan(values)
    codes, partial = values[present].astype(int), partial[present] - partial[present].mean(axis=0)
    counts = np.bincount(codes, minlength=len(levels))
    sums = np.array([np.bincount(codes, column, len(levels)) for column in partial.T])
    means = sums / (counts + 5)  # a rare level is extreme by chance
    if len(means) > 1:
        best, level = np.unravel_index(means.argmax(), means.shape)
        return f"{levels[level]} is more common in {outcome.classes[best]}"
    high, low = levels[means.argmax()], levels[means.argmin()]
    return f"{_response(outcome)} is highest with {high}, lowest with {low}"
