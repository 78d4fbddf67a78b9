"""How large a search is. It follows from the table's shape and q, never from y."""

from math import ceil

import numpy as np

from raystab.base.errors import InputError
from raystab.base.runs import LONG_ROWS
from raystab.config import Config
from raystab.learners import catalogue
from raystab.search.screening import room
from raystab.table.columns import Columns
from raystab.table.rows import Rows

# Work is counted in cells. On one core, ten million take about two seconds.
SEARCH_CELLS, FEWEST_DRAWS, MOST_DRAWS = 11_000_000, 12, 100
TRIAL_CELLS = 10_000_000  # beside which Ray's cost for a trial is small
MOST_COPIES = 20
_FIXED_CELLS, _FIXED_ROWS = 50_000, 150  # the least that a draw, and a column, cost
_SLOT_BYTES, _CODED_BYTES = 50, 10  # that a trial needs for each cell of each slot


def draw_cells(features: Columns) -> int:
    return _FIXED_CELLS + max(len(features.values), _FIXED_ROWS) * len(features.owner)


def settled(config: Config, features: Columns, one_draw: bool = False) -> Config:
    """With each `auto` resolved, for these features.

    Only the default learner is cheap enough to be run on many draws unasked.
    """
    search, knockoffs = config.search, config.knockoffs
    families = catalogue.families(search).values()
    if not all(family.stacked for family in families):
        if search.method == "optuna":
            raise InputError(
                "search.method=optuna searches a net. Set search.learner to deeplink or mlp."
            )
        if search.importance != "builtin":
            raise InputError("search.importance applies to the learners deeplink and mlp.")
    pooled, draws = knockoffs.combine == "pooled", knockoffs.draws
    if draws == "auto":
        many = pooled and search.learner == "auto" and not one_draw
        draws = (
            int(np.clip(SEARCH_CELLS // draw_cells(features), FEWEST_DRAWS, MOST_DRAWS))
            if many
            else 1
        )
    chosen = {
        "knockoffs.copies": (
            knockoffs.copies,
            _copies(config.fdr, len(features.names), draws if pooled else 1),
        ),
        "knockoffs.draws": (knockoffs.draws, draws),
        "ensemble.size": (config.ensemble.size, max(family.members for family in families)),
    }
    return config.updated({name: value for name, (now, value) in chosen.items() if now == "auto"})


def _copies(fdr: float, features: int, draws: int) -> int:
    """A list has at least 1 / (q M D) members, and more copies cost power.

    So M is the least that lets one feature be found, or up to three with a single draw.
    """
    fewest = int(np.clip(round(features / 15), 1, 3)) if draws == 1 else 1
    return min(MOST_COPIES, ceil(1 / (fdr * fewest * draws) - 1e-9))


def fewest_draws(config: Config) -> int:
    """For a search that is repeated. A list can still have one member. `config` is settled."""
    least = ceil(1 / (config.fdr * int(config.knockoffs.copies)) - 1e-9)
    return min(int(config.knockoffs.draws), max(FEWEST_DRAWS, least))


def draws_per_trial(config: Config, cells: int, workers: int) -> int:
    """0 where the draws alone cannot keep the workers busy, so that each pack is a trial."""
    draws = int(config.knockoffs.draws)
    if draws == 1 or draws < workers or config.search.method != "grid":
        return 0
    most = TRIAL_CELLS // cells if config.search.learner == "auto" else 1
    turns = ceil(draws / (workers * max(1, most)))
    return ceil(draws / (workers * turns))


def is_coded(config: Config, rows: Rows) -> bool:
    """Whether the learners get a long table in a byte a cell. Whitening would need it in full."""
    return config.search.learner == "auto" and rows.independent and rows.count > LONG_ROWS


def trial_bytes(config: Config, cells: int, rows: Rows) -> int:
    """The default learner has a byte for each cell of a wide table, and a working set."""
    n, auto = rows.count, config.search.learner == "auto"
    working = min(cells, n * room(n)) if auto else cells
    each = _CODED_BYTES if is_coded(config, rows) else _SLOT_BYTES
    return (int(config.knockoffs.copies) + 1) * (cells + each * working)
