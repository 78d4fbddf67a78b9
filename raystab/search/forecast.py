"""The memory and time that a search will take, from the table's shape alone."""

from dataclasses import dataclass

from raystab.base.errors import InputError
from raystab.config import Config
from raystab.knockoffs.blocks import DENSE_COLUMNS
from raystab.search.sizing import draw_cells, is_coded, trial_bytes
from raystab.table.columns import Columns
from raystab.table.limits import free_memory
from raystab.table.rows import Rows

# Both follow the runs of benchmarks/scaling.py, for each cell.
_STORED_BYTES, _FIT_BYTES = 12, 50  # the samplers, and the fitting of one block
_FIT_SECONDS, _SLOT_SECONDS = 5e-7, 1e-7
_CODED_SHARE = 0.5  # of the fitting's memory and the search's time, in a long table


@dataclass(frozen=True)
class Forecast:
    memory: int  # bytes more on this machine, with one trial at a time
    seconds: float | None  # of one core; None for the learners whose settings decide it

    def describe(self) -> str:
        memory = f"{max(0.1, self.memory / 1e9):.1f} GB more memory"
        if self.seconds is None:
            return f"The search needs about {memory}."
        time = "under a minute" if self.seconds < 60 else f"about {self.seconds / 60:.0f} min"
        return f"The search needs about {memory}, and {time} of one core."


def search_seconds(cells: int, slots: int) -> float:
    """Of the default learner on one core, for the cells of all draws."""
    return _SLOT_SECONDS * slots * cells


def forecast(config: Config, features: Columns, every: Rows, here: bool = True) -> Forecast:
    """Refuses a search that cannot fit. `config` is settled; trials run `here` or on a cluster."""
    slots, draws = int(config.knockoffs.copies) + 1, int(config.knockoffs.draws)
    cells, rows = draw_cells(features), every.count
    eased = _CODED_SHARE if is_coded(config, every) else 1
    stored = min(_STORED_BYTES, 3 * features.values.itemsize) * cells  # narrow cells compress
    fitting = int(eased * _FIT_BYTES * min(cells, rows * DENSE_COLUMNS))
    memory, free = stored + fitting + here * trial_bytes(config, cells, every), free_memory()
    if memory > free:
        share = 0.9 * free / memory
        fewer = ", or lower knockoffs.copies" if slots > 2 else ""
        raise InputError(
            f"The search needs about {memory / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is "
            f"free. About {int(share * rows):,} of the {rows:,} rows would fit, or {share:.0%} of "
            f"the columns. Choose them without looking at the outcome, use a larger machine{fewer}."
        )
    seconds = cells * _FIT_SECONDS + eased * search_seconds(cells * draws, slots)
    return Forecast(memory, seconds if config.search.learner == "auto" else None)
