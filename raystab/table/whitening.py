"""Generalised least squares for dependent rows: a subject effect, and noise that lingers."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from raystab.base.regression import forward_fit
from raystab.table.turning import BAND_ROWS, Turning


@dataclass(frozen=True)
class Whitening:
    """The inverse root of the noise's covariance. Without a turning it changes nothing."""

    turning: Turning | None = None
    weights: np.ndarray | None = None  # of each turned row

    @classmethod
    def fit(cls, turning: Turning, y: np.ndarray, given: np.ndarray, x: np.ndarray) -> "Whitening":
        """For the noise that is left in y (C, n) by the rows of `given` and the best rows of x."""
        y = y - y.mean(axis=1, keepdims=True)
        used, left = _informative(turning, y), y
        for last in (False, False, True):
            size = np.linalg.norm(turning.turn(left), axis=0)
            spread = turning.envelope(size[None])[0]
            slowest = spread[turning.contrasts[turning.bands[turning.contrasts].argmin()]]
            spread[turning.levels] = spread[turning.levels].clip(slowest)  # no negative variance
            weights = used / spread
            white = cls(turning, weights * np.sqrt(len(size)) / np.linalg.norm(weights * size))
            if not last:
                chosen, slopes = forward_fit(white(x), white(y), white(given))
                left = y - slopes @ np.vstack([given, x[chosen]])
        return white

    @property
    def share(self) -> float:
        """Of the rows' degrees of freedom that are left."""
        return 1.0 if self.weights is None else float(np.mean(self.weights > 0))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if self.turning is None or self.weights is None:
            return x
        weights = self.weights.astype(x.dtype)

        def weighted(rows: np.ndarray, at: int) -> np.ndarray:
            turned = fft.dct(rows, norm="ortho") * weights[at : at + rows.shape[1]]
            return fft.idct(turned, norm="ortho")

        return self.turning.each(x, weighted)

    def keep_size(self, x: np.ndarray) -> None:
        """Whiten in place, with each row of x as long as it was."""
        if self.turning is not None:
            white = self(x)
            before, after = (np.einsum("...n,...n->...", a, a) for a in (x, white))
            np.multiply(white, np.sqrt(before / after.clip(1e-4 * before + 1e-9))[..., None], out=x)


def is_of_subjects(turning: Turning, y: np.ndarray) -> bool:
    """Whether y (C, n) belongs to the subject and not to the row, as a diagnosis does."""
    if len(turning.sizes) < 2:
        return False
    within = np.sum((y - turning.spread(turning.means(y))) ** 2, axis=0)
    steady = turning.means(within)[turning.sizes > 1] < 1e-9
    variance = within.sum() / len(turning.contrasts)
    return bool(steady.mean() >= 0.8 and variance < 0.15 * y.var(axis=1).sum())


def _informative(turning: Turning, y: np.ndarray) -> np.ndarray:
    """Which turned rows can tell of an effect. Matching fixes the levels, as a case per pair."""
    used, squares = np.ones(y.shape[1]), np.sum(turning.turn(y) ** 2, axis=0)
    if is_of_subjects(turning, y):
        used[turning.contrasts] = 0
    elif len(turning.sizes) >= BAND_ROWS:
        used[turning.levels] = (
            squares[turning.levels].mean() > squares[turning.contrasts].mean() / 4
        )
    return used
