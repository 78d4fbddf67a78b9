"""The scale on which the default learner scores a hypothesis."""

import numpy as np

SIZE_BONUS = 0.2


def with_size(chances: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The size of an effect, against the noise, orders those whose chances have all reached 1."""
    return chances * (1 + SIZE_BONUS * np.tanh(sizes))
