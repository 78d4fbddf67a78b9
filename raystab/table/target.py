"""The outcome as learners see it: the same numbers whatever its units or class labels."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import erfcx

from raystab.config import OutcomeKind


@dataclass(frozen=True)
class Target:
    """Rows are on the last axis."""

    kind: OutcomeKind  # names the loss
    values: np.ndarray  # float32: y; 0 or 1; a row per class; or time rank and event
    outputs: int  # of a model with that loss
    strata: np.ndarray  # what folds spread evenly
    latent: np.ndarray  # (responses, n): the outcome as uncorrelated Gaussian responses
    censored: np.ndarray  # (n,) bool: the response lies somewhere above `latent`

    def uncensored(self) -> "Target":
        """With a censored latent value at its mean above the bound, so that rows can be mixed."""
        above = np.sqrt(2 / np.pi) / erfcx(self.latent / np.sqrt(2))
        latent = np.where(self.censored, above, self.latent)
        return replace(self, latent=latent, censored=np.zeros_like(self.censored))

    def take(self, rows: np.ndarray) -> "Target":
        values, latent = self.values.take(rows, axis=1), self.latent.take(rows, axis=1)
        return Target(
            self.kind, values, self.outputs, self.strata[rows], latent, self.censored[rows]
        )
