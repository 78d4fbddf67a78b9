"""A check on a Gaussian likelihood, which is too sure where a rare value meets a rare outcome."""

import numpy as np

AGREEMENT = 0.75  # the least share of the Gaussian exponent that the true one must reach
_GRID = 8  # values to a standard deviation


def rests_on_few_rows(effect: np.ndarray, response: np.ndarray, candidates: int) -> bool:
    """Whether shuffled rows would match the effect (C, n) far more often than a Gaussian says.

    With f and r standardised, Chernoff's bound on that chance has the exponent

        max over a of  a f'r - sum_i log mean_j exp(a f_i r_j),

    which for Gaussian r is (f'r)^2 / 2n. A match too close for any of the candidates' pairs passes.
    """
    axis = np.linalg.eigh(effect @ effect.T)[1][:, -1]
    f, r = ((v - v.mean()) / (v.std() + 1e-12) for v in (axis @ effect, axis @ response))
    (fs, rows), (rs, counts) = (np.unique(np.rint(v * _GRID), return_counts=True) for v in (f, r))
    products, fit = np.outer(fs, rs) / _GRID**2, np.rint(f * _GRID) @ np.rint(r * _GRID) / _GRID**2
    tilts, top = fit / len(r) * np.geomspace(0.05, 2, 12), np.max(np.sign(fit) * products, axis=1)
    tops = np.abs(tilts)[:, None] * top  # taken out of each mean, so that none overflows
    means = np.exp(tilts[:, None, None] * products - tops[:, :, None]) @ counts / len(r)
    exponent = np.max(tilts * fit - (np.log(means) + tops) @ rows)
    return bool(exponent < min(AGREEMENT * fit**2 / (2 * len(r)), 2 * np.log(candidates) + 3))
