"""Splitting a wide table into blocks of columns that are modelled apart."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.cluster.hierarchy import DisjointSet

from raystab.base.streams import stream
from raystab.hypotheses.groups import members
from raystab.knockoffs.conditioning import residual
from raystab.knockoffs.covariance import best_rank, principal_loadings
from raystab.table.order import Sorted
from raystab.table.rows import Rows

DENSE_COLUMNS = 1200
SMALLEST, LARGEST = 250, 600  # columns in a block; between the two, as many as there are rows
FLANKS, LINKS, REACH = 20, 3, 30
SPANNING = 1.15  # how much stronger a factor must be than the blocks make it alone
_SAMPLE_CELLS, _LINK_ROWS, _FAR = 6_000_000, 400, 3.5


class Block(NamedTuple):
    features: np.ndarray
    flanks: np.ndarray  # the features outside that it is most closely linked to


@dataclass(frozen=True)
class Layout:
    """Given the `factors` and its flanks, a block is independent of the others."""

    blocks: list[Block]
    factors: np.ndarray  # (n, factors)

    def given(self, table: Sorted, block: Block) -> np.ndarray:
        return np.hstack([self.factors, table.take(block.flanks).encoded()[0]])


def lay_out(table: Sorted, groups: np.ndarray, covariates: np.ndarray) -> Layout:
    if table.widths.sum() <= DENSE_COLUMNS:
        return Layout([Block(np.arange(len(groups)), groups[:0])], covariates[:, :0])
    blocks = _blocks(table, groups, covariates)
    factors = _factors(table, covariates, blocks)
    if factors.size:
        blocks = _blocks(table, groups, np.hstack([covariates, factors]))
    return Layout(blocks, factors)


def _blocks(table: Sorted, groups: np.ndarray, given: np.ndarray) -> list[Block]:
    """Join features along their strongest correlations while a block stays small enough."""
    n, widths, along = len(table.rows), table.widths, table.along_genome()
    joined, size = DisjointSet(range(len(widths))), np.clip(n, SMALLEST, LARGEST) / widths.mean()
    links = _strongest_links(table, given, along)
    for group in members(groups):
        for feature in group[1:].tolist():
            joined.merge(int(group[0]), feature)
    for j, k in (links if along is None else _neighbours(links, along)).tolist():
        if not joined.connected(j, k) and joined.subset_size(j) + joined.subset_size(k) <= size:
            joined.merge(j, k)
    labels, label, filled = np.zeros(len(widths), dtype=int), 0, 0
    for subset in map(list, joined.subsets()):
        if filled and filled + widths[subset].sum() > SMALLEST:
            label, filled = label + 1, 0
        labels[subset] = label
        filled += widths[subset].sum()
    cut = links[labels[links[:, 0]] != labels[links[:, 1]]]
    inside, outside = labels[cut.ravel()], cut[:, ::-1].ravel()
    outside = np.where(widths[outside] == 1, outside, -1)
    flanks = (pd.unique(outside[(inside == b) & (outside >= 0)]) for b in range(label + 1))
    most = min(FLANKS, n // 20)
    return [Block(b, f[:most]) for b, f in zip(members(labels), flanks, strict=True)]


def _neighbours(links: np.ndarray, along: np.ndarray) -> np.ndarray:
    """Adjacent variants, in the order of the strongest link that passes between them."""
    strongest = np.full(len(along) - 1, len(links))
    for rank, (low, high) in reversed(list(enumerate(np.sort(along.argsort()[links]).tolist()))):
        strongest[low:high] = rank
    return np.column_stack([along[:-1], along[1:]])[strongest.argsort(kind="stable")]


def _factors(table: Sorted, covariates: np.ndarray, blocks: list[Block]) -> np.ndarray:
    """Those that weaken when each block's rows are shuffled apart: Horn's parallel analysis.

    A factor that lies within a block is left to it, since copies would share all signal along it.
    They are found in some columns, which the order of content makes a random sample, then refined.
    """
    some = np.arange(min(len(table.features), max(DENSE_COLUMNS, _SAMPLE_CELLS // len(table.rows))))
    z, owner = table.take(some).encoded()
    z, rng = residual(z.clip(-_FAR, _FAR, out=z), covariates), stream(0, "factors")
    loadings, count = principal_loadings(z, rank := best_rank(z)), 0
    start, strengths = linalg.qr(z @ loadings, mode="economic")[0], np.sum(loadings**2, axis=0)
    while count < rank:
        apart = residual(z, start[:, :count])
        for columns in (np.isin(owner, block.features) for block in blocks):
            apart[:, columns] = rng.permutation(apart[:, columns])
        alone = np.sum(principal_loadings(apart, rank - count) ** 2, axis=0)
        if not (more := np.argmin(np.append(strengths[count:] > SPANNING * alone, False))):
            break
        count += int(more)
    if not count:
        return start[:, :0]
    start = start[:, :count]
    parts = (part.encoded()[0].clip(-_FAR, _FAR) for part in table.parts())
    return linalg.orth(residual(sum((z @ (z.T @ start) for z in parts), 0 * start), covariates))


def _strongest_links(table: Sorted, given: np.ndarray, along: np.ndarray | None) -> np.ndarray:
    """(links, 2): each feature with the earlier ones that it is closest to, strongest first.

    With a map, it is compared with its neighbours in the genome. Without one, with all others.
    """
    rows = Rows(len(given)).sample(_LINK_ROWS)
    basis, owner = linalg.orth(given[rows]), np.repeat(np.arange(len(table.widths)), table.widths)
    unit = np.vstack([residual(p.encoded()[0], basis).T.astype("f") for p in table.parts(rows)])
    unit /= np.linalg.norm(unit, axis=1, keepdims=True).clip(1e-6)
    reach = len(unit)
    if along is not None:
        columns, reach = along.argsort()[owner].argsort(kind="stable"), REACH
        unit, owner = unit[columns], owner[columns]
    links, strengths = [], []
    for start in range(0, len(unit), 256):
        first = max(0, start - reach)
        near = unit[start : start + 256] @ unit[first : start + 256].T
        np.abs(near, out=near)
        near[:, start - first :] = np.tril(near[:, start - first :], -1)
        at = np.arange(len(near))
        for _ in range(LINKS):
            best = near.argmax(axis=1)
            links.append(np.column_stack([start + at, first + best]))
            strengths.append(near[at, best])
            near[at, best] = 0
    strength = np.concatenate(strengths).round(3)
    order = np.argsort(-strength, kind="stable")
    beyond_chance = strength[order] ** 2 > 2 * np.log(max(reach, 1000)) / len(rows)
    return owner[np.concatenate(links)[order[beyond_chance]]]
