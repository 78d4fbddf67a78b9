"""Estimates of a covariance, and the choice among them by held-out pseudo-likelihood."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from raystab.knockoffs.links import FLOOR, Links
from raystab.knockoffs.separation import invert
from raystab.table.rows import Rows

_RANKS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
_SAMPLE_SHARES = (0.1, 0.25, 0.45, 0.65, 0.8, 0.9, 0.97, 0.995, 1.0)


@dataclass(frozen=True)
class Structure:
    """Factors, and residuals that are independent or linked."""

    common: np.ndarray  # (p, factors) loadings
    own: np.ndarray  # (p,) the variances of the residuals
    links: Links | None = None

    def covariance(self) -> np.ndarray:
        shared = self.common @ self.common.T
        if self.links is None:
            return shared + np.diag(self.own)
        return shared + self.links.covariance() * np.sqrt(np.outer(self.own, self.own))

    @property
    def near_singular(self) -> bool:
        """Whether the ridge that `Estimator.mix` adds would change the loss."""
        left = self.own if self.links is None else self.own * self.links.variance[self.links.places]
        return bool(left.min() < 100 * FLOOR)

    def loss(self, held_out: np.ndarray) -> float:
        """By Woodbury's identity, without a dense columns-by-columns matrix."""
        scale = sparse.diags_array(self.own**-0.5, format="csr")
        inner = scale @ (scale if self.links is None else self.links.precision() @ scale)
        scaled = inner @ self.common
        half = scaled @ np.linalg.inv(np.eye(scaled.shape[1]) + self.common.T @ scaled)
        return pseudo_loss(
            (inner @ held_out.T - scaled @ (held_out @ half).T).T,
            inner.diagonal() - np.sum(half * scaled, axis=1),
        )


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
        loadings = principal_loadings(z / scale if self.factors else z, self.factors)
        structure = self.structure(sample, loadings, len(z)).covariance()
        return self.mix(sample, structure) * np.outer(scale, scale)

    def structure(self, sample: np.ndarray, loadings: np.ndarray, rows: int) -> Structure:
        common = loadings[:, : self.factors]
        own = (np.diag(sample) - np.sum(common**2, axis=1)).clip(FLOOR)
        if not self.sparse:
            return Structure(common, own)
        residual = sample - common @ common.T
        residual /= np.sqrt(np.outer(own, own))
        return Structure(common, own, Links.fit(residual, rows))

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


def pseudo_loss(product: np.ndarray, diagonal: np.ndarray) -> float:
    """The mean of Omega_jj r_j^2 - log Omega_jj, with r_j = (Omega x)_j / Omega_jj.

    `product` holds Omega x for each held-out row x.
    """
    squares = np.einsum("ij,ij->j", product, product) / len(product)
    return float(np.mean(squares / diagonal - np.log(diagonal)))


def _split(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    held = Rows(len(z)).held_out(min(len(z) // 5, 2000))
    z = z / z.std(axis=0).clip(1e-3)
    return z[~held], z[held]


def best_rank(z: np.ndarray) -> int:
    """The number of factors, without a columns-by-columns matrix."""
    return _best_rank(*_split(z))


def _best_rank(train: np.ndarray, held_out: np.ndarray) -> int:
    ranks = [0, *(r for r in _RANKS if r <= min(train.shape) / 4)]
    loadings = principal_loadings(train, ranks[-1])
    variance = np.mean(train**2, axis=0)
    losses = [
        Structure(common, (variance - np.sum(common**2, axis=1)).clip(0.01)).loss(held_out)
        for common in (loadings[:, :rank] for rank in ranks)
    ]
    return ranks[int(np.argmin(losses))]


def best_estimator(z: np.ndarray) -> Estimator:
    """The best structure first, then the share of the sample covariance to mix into it."""
    train, held_out = _split(z)
    rank = _best_rank(train, held_out)
    sample = train.T @ train / len(train)
    sample[np.diag_indices_from(sample)] = np.diag(sample).clip(0.1)
    scale = np.sqrt(np.diag(sample))
    sample, held_out = sample / np.outer(scale, scale), held_out / scale
    loadings = principal_loadings(train / scale, rank)
    options = [Estimator(rank), *(Estimator(r, True) for r in sorted({0, rank // 4, rank}))]
    structures = {option: option.structure(sample, loadings, len(train)) for option in options}

    def loss(option: Estimator, structure: np.ndarray) -> float:
        precision = invert(option.mix(sample, structure))
        return pseudo_loss(held_out @ precision, np.diag(precision))

    losses = {
        option: loss(option, found.covariance()) if found.near_singular else found.loss(held_out)
        for option, found in structures.items()
    }
    best = min(losses, key=losses.__getitem__)
    structure, least = structures[best].covariance(), losses[best]
    for share in _SAMPLE_SHARES:
        option = replace(best, sample_share=share)
        if (value := loss(option, structure)) > least:
            break
        best, least = option, value
    return best
