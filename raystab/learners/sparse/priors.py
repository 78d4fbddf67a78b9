"""What the sparse model believes before it sees y.

A shape is a prior variance for each of a unit's terms, as a multiple of the noise variance and in
units of 1 / n, so that 9 is an effect of three standard errors.
"""

from dataclasses import dataclass, replace

import numpy as np

# A column's terms are itself, its normal score, four ever wigglier curves, and a step.
LINE = np.array([1, 1, 0, 0, 0, 0, 0])
CURVE = np.array([1, 1, 1, 1 / 2, 1 / 6, 1 / 12, 0])
STEP = np.array([0, 0, 0, 0, 0, 0, 1])
LINE_SIZES, CURVE_SIZES, STEP_SIZE, PRODUCT_SIZES = (12, 60, 600), (20, 150), 50, (25, 200)
NOISE_SQUARES, NOISE_ROWS = 0.02, 2  # the noise's inverse chi-squared prior
# With less noise than this, column after column would fit the few rows that lie in the wrong class.
LEAST_NOISE = {"binary": 0.3, "multiclass": 0.3}
AXIS_EFFECTS = 2  # how many effects' worth of belief that all contrasts of classes matter alike


@dataclass(frozen=True)
class Prior:
    """How common each shape is, is learned: these are its Dirichlet's counts."""

    shapes: np.ndarray  # (shapes, terms), the lines first and the step last
    counts: np.ndarray  # (shapes,)
    none: float  # the count for no effect; 0 where the units are a few of countless candidates

    def sparser(self, factor: float) -> "Prior":
        return replace(self, none=self.none * factor)


MAINS = Prior(
    np.vstack([np.outer(LINE_SIZES, LINE), np.outer(CURVE_SIZES, CURVE), STEP_SIZE * STEP]),
    counts=np.repeat([0.5, 0.2, 0.2], [len(LINE_SIZES), len(CURVE_SIZES), 1]),
    none=1,
)
PRODUCTS = Prior(np.outer(PRODUCT_SIZES, [1]), counts=np.full(len(PRODUCT_SIZES), 0.3), none=0)


def locating(candidates: int) -> Prior:
    """For the real table: about three signals are expected among the `candidates`.

    Most lines are straight, which tells a column from its neighbours best. There is no step.
    """
    straight = np.outer((15, 60, 600), np.eye(len(LINE))[0])
    shapes = np.vstack([straight, 60 * LINE, np.outer((30, 200), CURVE)])[:, :-1]
    return Prior(shapes, np.array([0.2, 0.4, 0.1, 0.1, 0.1, 0.1]), 0.3 * candidates)


def product_slots(chance: np.ndarray, pairs: np.ndarray, candidates: int) -> np.ndarray:
    """(pairs, K * K) log prior of each product, from each slot's `chance` (d, K) of a main effect.

    Half the prior is spread evenly, and half goes to the slots that have a main effect.
    """
    parent = 0.5 / (candidates * chance.shape[1]) + 0.5 * chance / max(chance.sum(), 3)
    both = 2 * parent[pairs[:, 0], :, None] * parent[pairs[:, 1], None]
    return np.log(both).reshape(len(pairs), chance.shape[1] ** 2)
