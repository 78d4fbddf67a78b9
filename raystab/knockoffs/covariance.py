"""Estimates of a covariance, and the choice among them by held-out pseudo-likelihood."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from raystab.knockoffs.separation import invert

FLOOR = 1e-4  # the least share of a column's variance that is its own
_RANKS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
_SAMPLE_SHARES = (0.1, 0.25, 0.45, 0.65, 0.8, 0.9, 0.97, 0.995, 1.0)


@dataclass(frozen=True)
class Estimator:
    """A structure of factors and, if `sparse`, links between residuals, mixed with the sample."""

    factors: int = 0
    sparse: bool = False
    sample_share: float = 0.0

    def __str__(self) -> str:
        parts = [f"{self.factors} factors"] * bool(self.factors) + ["sparse links"] * self.sparse
        structure = " and ".join(parts) or "independence"
        if not self.sample_share:
            return structure
        return f"{self.sample_share:.0%} sample covariance, the rest from {structure}"

    def __call__(self, z: np.ndarray) -> np.ndarray:
        """The covariance of the centred columns of z."""
        sample, scale = correlation(z)
        loadings = principal_loadings(z / scale, self.factors)
        return self.mix(sample, self.structure(sample, loadings, len(z))) * np.outer(scale, scale)

    def structure(self, sample: np.ndarray, loadings: np.ndarray, rows: int) -> np.ndarray:
        common = loadings[:, : self.factors] @ loadings[:, : self.factors].T
        own = np.diag(sample - common).clip(FLOOR)
        if not self.sparse:
            return common + np.diag(own)
        residual = (sample - common) / np.sqrt(np.outer(own, own))
        return common + _sparse_links(residual, rows) * np.sqrt(np.outer(own, own))

    def mix(self, sample: np.ndarray, structure: np.ndarray) -> np.ndarray:
        mixed = self.sample_share * sample + (1 - self.sample_share) * structure
        mixed[np.diag_indices_from(mixed)] += FLOOR
        return mixed


def correlation(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of centred columns, with their standard deviations."""
    product = z.T @ z / len(z)
    scale = np.sqrt(np.diag(product)).clip(1e-3)
    product /= np.outer(scale, scale)
    np.fill_diagonal(product, 1)
    return product, scale


def principal_loadings(z: np.ndarray, rank: int) -> np.ndarray:
    """(columns, rank), strongest first, by subspace iteration."""
    if not rank:
        return np.empty((z.shape[1], 0))
    span = np.random.default_rng(0).standard_normal((z.shape[1], rank + 8))
    for _ in range(3):
        span = z.T @ linalg.qr(z @ span, mode="economic", check_finite=False)[0]
    vectors, strength, _ = linalg.svd(span, full_matrices=False, check_finite=False)
    loadings = vectors[:, :rank] * strength[:rank] / np.sqrt(len(z))
    return loadings * np.sign(
        loadings[np.abs(loadings).argmax(axis=0), np.arange(loadings.shape[1])]
    )


def _sparse_links(
    sample: np.ndarray, rows: int, candidates: int = 24, links: int = 12
) -> np.ndarray:
    """Regress each column on a few earlier ones, added one by one while significant."""
    p = len(sample)
    at = np.arange(p)
    near = np.argsort(-np.abs(np.tril(sample, -1)), axis=1, kind="stable")[:, :candidates]
    gram = sample[near[:, :, None], near[:, None]] + 10 * FLOOR * np.eye(near.shape[1])
    target = np.take_along_axis(sample, near, axis=1)
    free, chosen = near < at[:, None], np.zeros(near.shape, dtype=bool)
    left, cross, variance = gram.copy(), target.copy(), np.ones(p)
    for _ in range(links):
        own = np.einsum("jkk->jk", left).clip(FLOOR)
        gain = np.where(free & ~chosen, cross**2 / own, 0)
        j = np.flatnonzero(
            rows * gain.max(axis=1) > (2 * np.log(p) + 2) * variance.clip(10 * FLOOR)
        )
        if not len(j):
            break
        k = gain[j].argmax(axis=1)
        chosen[j, k] = True
        variance[j] -= gain[j, k]
        weight = left[j, k] / own[j, k, None]
        cross[j] -= weight * cross[j, k, None]
        left[j] -= weight[:, :, None] * left[j, k][:, None]
    gram = np.where(chosen[:, :, None] & chosen[:, None], gram, np.eye(near.shape[1]))
    lower = np.eye(p)
    lower[at[:, None], near] -= np.linalg.solve(gram, (target * chosen)[..., None])[..., 0]
    root = linalg.lapack.dtrtri(lower, lower=True)[0] * np.sqrt(variance.clip(FLOOR))
    return root @ root.T


def pseudo_loss(precision: np.ndarray, held_out: np.ndarray) -> float:
    """The mean of Omega_jj r_j^2 - log Omega_jj, with r_j = (Omega x)_j / Omega_jj."""
    own = np.diag(precision)
    return float(np.mean(np.mean((held_out @ precision) ** 2, axis=0) / own - np.log(own)))


def _split(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    held = np.random.default_rng(0).permutation(len(z)) < min(len(z) // 5, 2000)
    z = z / z.std(axis=0).clip(1e-3)
    return z[~held], z[held]


def best_rank(z: np.ndarray) -> int:
    """The number of factors, without a columns-by-columns matrix."""
    train, held_out = _split(z)
    ranks = [0, *(r for r in _RANKS if r <= min(train.shape) / 4)]
    loadings = principal_loadings(train, ranks[-1])
    losses = []
    for rank in ranks:
        common = loadings[:, :rank]
        own = (np.mean(train**2, axis=0) - np.sum(common**2, axis=1)).clip(0.01)
        scaled = common / own[:, None]
        half = scaled @ np.linalg.inv(np.eye(rank) + common.T @ scaled)  # Woodbury
        diagonal = 1 / own - np.sum(half * scaled, axis=1)
        product = held_out / own - (held_out @ half) @ scaled.T
        losses.append(np.mean(np.mean(product**2, axis=0) / diagonal - np.log(diagonal)))
    return ranks[int(np.argmin(losses))]


def best_estimator(z: np.ndarray) -> Estimator:
    """The best structure first, then the share of the sample covariance to mix into it."""
    rank = best_rank(z)
    train, held_out = _split(z)
    sample = train.T @ train / len(train)
    sample[np.diag_indices_from(sample)] = np.diag(sample).clip(0.1)
    scale = np.sqrt(np.diag(sample))
    sample, held_out = sample / np.outer(scale, scale), held_out / scale
    loadings = principal_loadings(train / scale, rank)
    options = [Estimator(rank), *(Estimator(r, True) for r in sorted({0, rank // 4, rank}))]
    structures = {option: option.structure(sample, loadings, len(train)) for option in options}

    def loss(option: Estimator, structure: np.ndarray) -> float:
        return pseudo_loss(invert(option.mix(sample, structure)), held_out)

    losses = {option: loss(option, structure) for option, structure in structures.items()}
    best = min(losses, key=losses.__getitem__)
    structure, least = structures[best], losses[best]
    for share in _SAMPLE_SHARES:
        option = replace(best, sample_share=share)
        if (value := loss(option, structure)) > least:
            break
        best, least = option, value
    return best
