"""The four ensembles. Each gives the pool's rows weights, from blinded values alone."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import get_args

import numpy as np
from scipy import sparse

from raystab.base.errors import RunError
from raystab.base.streams import stream
from raystab.config import Rule
from raystab.search.pool import DrawRows, Pool

RULES: tuple[Rule, ...] = get_args(Rule)
SKETCH_COLUMNS = 1024
FAMILY_TEMPERATURE = 0.01


@dataclass(frozen=True)
class Ensembles:
    """Blinded. The first axis follows RULES."""

    weights: np.ndarray  # (rules, rows)
    scores: np.ndarray  # (rules, K, groups)
    wins: np.ndarray  # (rules, K, groups): the weight of the members in which a slot leads


def ensemble(
    pool: Pool,
    draw: int,
    groups: np.ndarray,
    size: int,
    quantile: float,
    rules: Collection[Rule] = RULES,
) -> Ensembles:
    """Rules apply within a family. Families then mix by their best losses.

    Only the blocks that `rules` need are read, and the other rules get zeros.
    """
    rows = pool.rows(draw)
    families = _families(rows)
    if not families:
        raise RunError("Every setting diverged. Lower search.learning_rate.")
    best = np.array([rows.loss[family[0]] for family in families])
    mix = np.exp(-(best - best.min()) / (FAMILY_TEMPERATURE * abs(best.min()) + 1e-12))
    weights = {rule: np.zeros(len(rows.loss)) for rule in RULES}
    weights["best"][families[best.argmin()][0]] = 1
    for family, share in zip(families, mix / mix.sum(), strict=True):
        weights["average"][family] = share / len(family)
        weights["top_m"][family[:size]] = share / len(family[:size])
        if "leverage" in rules:
            good = np.sort(family[: int(np.ceil(quantile * len(family)))])
            h = leverages(_sketch(pool, draw, good, len(rows.loss))) + 1e-12
            weights["leverage"][good] = share * h / h.sum()
    table = np.array([weight * (rule in rules) for rule, weight in weights.items()])
    total = sparse.csr_array((np.ones(len(groups), np.float32), (np.arange(len(groups)), groups)))
    scores = wins = np.zeros(())
    for numbers, importances in pool.scan(draw, table.sum(axis=0) > 0):
        count, slots, p = importances.shape
        if groups.max() + 1 < p or (groups != np.arange(p)).any():
            importances = (importances.reshape(-1, p) @ total).reshape(count, slots, -1)
        leads = (importances == importances.max(axis=1, keepdims=True)) & (importances > 0)
        scores = scores + np.tensordot(table[:, numbers], importances, 1)
        wins = wins + np.tensordot(table[:, numbers], leads, 1)
    # Rounding hides the order of summation, which follows the timing of the blocks.
    return Ensembles(table, scores.astype(np.float32).astype(float), wins)


def _families(rows: DrawRows) -> list[np.ndarray]:
    """Each family's rows, best first. A setting that diverged at any epoch is left out."""
    sound = ~np.isin(rows.setting, rows.setting[~np.isfinite(rows.loss)])
    family = np.array([setting.family for setting in rows.settings])[rows.setting]
    order = np.argsort(rows.loss, kind="stable")
    return [order[(sound & (family == name))[order]] for name in np.unique(family[sound])]


def _sketch(pool: Pool, draw: int, numbers: np.ndarray, rows: int) -> np.ndarray:
    """The rows' importances. Wide ones are folded by a count sketch, which keeps inner products."""
    out = fold = None
    for found, importances in pool.scan(draw, np.isin(np.arange(rows), numbers)):
        flat = importances.reshape(len(found), -1)
        if out is None:
            rng, width = stream(0, "sketch"), flat.shape[1]
            signs = rng.choice(np.array([-1, 1], np.float32), width)
            fold = sparse.csr_array(
                (signs, (np.arange(width), rng.permutation(width) % SKETCH_COLUMNS))
            )
            out = np.empty((len(numbers), fold.shape[1]), np.float32)
        out[np.searchsorted(numbers, found)] = flat @ fold
    assert out is not None
    return out


def leverages(z: np.ndarray) -> np.ndarray:
    """h_i = sum_k U_ik^2 d_k^2 / (d_k^2 + g), from the smaller Gram matrix.

    g is next to 0, as in the paper, where rows outnumber columns. Otherwise that would make every
    leverage 1, and g is the median d^2.
    """
    if len(z) <= z.shape[1]:
        squares, vectors = np.linalg.eigh(z.astype(float) @ z.T.astype(float))
        squares = squares.clip(0)
        return vectors**2 @ (
            squares / (squares + np.median(squares) + 1e-10 * squares[-1] + 1e-300)
        )
    parts = np.array_split(z, -(-len(z) // 4096))
    wide = (part.astype(float) for part in parts)  # one array, so that BLAS does half the work
    squares, vectors = np.linalg.eigh(sum(part.T @ part for part in wide))
    whiten = vectors / np.sqrt(squares.clip(0) + 1e-10 * squares[-1] + 1e-300)
    return np.concatenate([np.sum((part @ whiten) ** 2, axis=1) for part in parts])
