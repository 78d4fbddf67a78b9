"""Drawing the latent values behind ties and gaps, by stochastic EM."""

from dataclasses import replace

import numpy as np

from raystab.base.truncated import truncated_normal
from raystab.knockoffs.conditioning import residual
from raystab.knockoffs.covariance import Estimator
from raystab.knockoffs.margins import Latents
from raystab.knockoffs.separation import invert
from raystab.knockoffs.stand_ins import conditional_means
from raystab.table.columns import Columns

FEW_GAPS = 0.05  # of the cells
_CHUNK = 32


def complete(
    latents: Latents, basis: np.ndarray, wide: bool, rng: np.random.Generator
) -> np.ndarray:
    """(n, D) latent values, each drawn from the model given the rest of its row."""
    z = np.array(latents.start, order="F")
    for _ in range(rounds(latents, wide) if latents.bounds else 0):
        left = np.asfortranarray(residual(z, basis))
        mean = z - left
        _gibbs_sweep(left, mean, rough_precision(left), latents.bounds, rng)
        z[:] = mean + left
    return z


def filled(z: np.ndarray, unknown: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Without draws: each of a few `unknown` cells gets its mean given the rest of its row."""
    left = residual(z, basis)
    return np.where(unknown, z - left + conditional_means(left, unknown, rough_precision(left)), z)


def called(features: Columns, basis: np.ndarray) -> Columns:
    """In a table of genotypes, a variant's few missing calls become the likeliest counts.

    A gap at the mean would pass for variance of its own, and rows with gaps would match badly.
    """
    gaps = np.isnan(features.values)
    if features.kinds.count("ordinal") <= len(features.kinds) / 2 or not gaps.any():
        return features
    counts = (np.isin(features.values, (0, 1, 2)) | gaps).all(axis=0)
    counts &= np.array(features.kinds) != "categorical"
    wanted = gaps & counts & (gaps.mean(axis=0) <= 2 * FEW_GAPS)
    if counts.mean() <= 1 / 2 or not wanted.any():
        return features
    (scores, owner), values = features.encoded(), features.values.copy("F")
    means = filled(scores, gaps[:, owner], basis).round(6)
    for j in np.flatnonzero(wanted.any(axis=0)).tolist():
        seen, at = ~gaps[:, j], np.searchsorted(owner, j)
        cells, places = np.sort(values[seen, j]), np.sort(scores[seen, at])
        values[~seen, j] = cells[np.searchsorted((places[1:] + places[:-1]) / 2, means[~seen, at])]
    return replace(features, values=values)


def rounds(latents: Latents, wide: bool) -> int:
    """One of the many blocks of a `wide` table gets the fewest."""
    hidden = np.mean([np.mean(high - low > 0.3) for low, high in latents.bounds.values()])
    return 4 if hidden < 0.1 else 12 if wide else int(np.clip(6e7 / latents.start.size, 12, 40))


def rough_precision(left: np.ndarray) -> np.ndarray:
    """Unshrunk, the model would learn its own draws by heart and the copies come to equal X."""
    n, d = left.shape
    share = max(0.3, 1 - 0.5 * d / n)
    return invert(Estimator(factors=min(5, d // 10, n // 10), sample_share=share)(left))


def _gibbs_sweep(
    left: np.ndarray,
    mean: np.ndarray,
    precision: np.ndarray,
    bounds: dict[int, tuple[np.ndarray, np.ndarray]],
    rng: np.random.Generator,
) -> None:
    """Redraw each bounded column of the residuals `left`. A chunk shares one large product."""
    columns = list(bounds)
    for start in range(0, len(columns), _CHUNK):
        chunk = columns[start : start + _CHUNK]
        pulls, moves = precision[chunk] @ left.T, np.zeros((len(chunk), len(left)))
        for i, k in enumerate(chunk):
            spread = precision[k, k] ** -0.5
            centre = left[:, k] - (pulls[i] + precision[k, chunk[:i]] @ moves[:i]) * spread**2
            low, high = ((edge - mean[:, k] - centre) / spread for edge in bounds[k])
            moves[i] = centre + spread * truncated_normal(low, high, rng) - left[:, k]
            left[:, k] += moves[i]
