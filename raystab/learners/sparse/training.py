"""The sparse family of `learner: auto`: the schedule by which a chain is run and scored.

The importance of a slot is the posterior chance that it is the real one and has an effect. The
difference between two slots is then Spector and Fithian's masked likelihood ratio, which is the
best order for the filter when the model holds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from raystab.base.chances import with_size
from raystab.base.streams import stream
from raystab.config import Search
from raystab.learners.catalogue import FAMILIES
from raystab.learners.settings import Setting
from raystab.learners.sparse import priors
from raystab.learners.sparse.basis import given_rows, main_terms, normal_scores
from raystab.learners.sparse.chain import Chain
from raystab.learners.sparse.latent import Latent, LeaveOneOut
from raystab.learners.task import Epoch, Task, side_by_side
from raystab.table.columns import standardised

EPOCHS = FAMILIES["sparse"].epochs
PROPOSALS, ALIGNMENTS = 2, 4


@dataclass(frozen=True)
class Schedule:
    """The sweeps of each stage, in the order in which they run."""

    proposal: int  # before each offer of products and steps
    alignment: int  # before each turn of the contrasts, if there are several
    settling: int
    spread: int  # of a second chain, on the size of the errors
    epoch: int

    @classmethod
    def of(cls, sweeps: int) -> "Schedule":
        """`sweeps` are those that count."""
        return cls(sweeps // 16, sweeps // 24, sweeps // 16, sweeps // 4, sweeps // EPOCHS)


def train(task: Task, settings: Sequence[Setting], search: Search, device: str) -> Iterator[Epoch]:
    given = given_rows(task)

    def start(setting: Setting) -> Chain:
        latent = Latent(task.white(task.target.latent), task.target.censored)
        return Chain(
            task,
            latent,
            main_terms(task.x, given),
            given,
            stream(task.seed, "chain", setting.index),
        )

    return side_by_side(_run(start(s), Schedule.of(s.params["sweeps"])) for s in settings)


def _run(chain: Chain, schedule: Schedule) -> Iterator[tuple[float, np.ndarray]]:
    for _ in range(PROPOSALS):
        chain.propose_pairs(chain.average(schedule.proposal).main)
        chain.propose_steps()
    for _ in range(ALIGNMENTS if chain.outputs > 1 else 0):
        chain.align(schedule.alignment)
    task, rows = chain.task, LeaveOneOut(chain.latent)
    chain.average(schedule.settling, rows)
    amounts = task.target.kind == "continuous"
    spread = _spread_chances(chain, rows.errors(), schedule.spread) if amounts else 0.0
    rows = LeaveOneOut(chain.latent)
    for _ in range(EPOCHS):
        chances = chain.average(schedule.epoch, rows)
        importances = with_size(np.maximum(chances.any, spread).T, chances.size)
        yield task.judge(rows.errors()[:, task.judged]), task.divided(importances)


def _spread_chances(chain: Chain, errors: np.ndarray, sweeps: int) -> np.ndarray:
    """Of an effect on the size of the errors, the trace of an interaction that was missed."""
    sizes = normal_scores(standardised(np.abs(errors).T).T).astype(float)
    terms, latent = chain.mains.terms, Latent(sizes, chain.task.target.censored)
    second = Chain(
        chain.task,
        latent,
        terms,
        chain.given,
        chain.rng,
        priors.MAINS.sparser(chain.task.candidates),
    )
    second.average(sweeps // 4)
    return second.average(sweeps).any
