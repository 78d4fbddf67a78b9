"""Simulated data sets with known signals and a known covariance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from raystab.base.streams import stream

Rng = np.random.Generator
Response = Callable[[np.ndarray, Rng], np.ndarray]


@dataclass(frozen=True)
class Sample:
    x: np.ndarray
    y: np.ndarray
    signals: np.ndarray  # bool, one per column
    covariance: np.ndarray


def autoregressive(n: int, p: int, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    covariance = 0.5 ** np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    return rng.standard_normal((n, p)) @ np.linalg.cholesky(covariance).T, covariance


def three_factors(n: int, p: int, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    loadings = rng.standard_normal((3, p))
    x = rng.standard_normal((n, 3)) @ loadings + rng.standard_normal((n, p))
    return x, loadings.T @ loadings + np.eye(p)


def unit_norm_factors(n: int, p: int, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    x, covariance = three_factors(n, p, rng)
    norms = np.linalg.norm(x, axis=0)
    return x / norms, covariance / np.outer(norms, norms)


def genotypes(n: int, p: int, rng: Rng) -> np.ndarray:
    """(n, p) int8 counts of an allele, in linkage that a hot spot breaks now and then."""
    links = np.where(rng.random(p) < 0.03, 0.3, 1 - rng.exponential(0.015, p).clip(max=0.5))
    cuts, counts = ndtri(np.repeat(rng.uniform(0.05, 0.5, p), 3)[:p]), np.empty((p, n), np.int8)
    haplotypes = rng.standard_normal((2, n))
    for j, link in enumerate(links):
        haplotypes = link * haplotypes + np.sqrt(1 - link**2) * rng.standard_normal((2, n))
        counts[j] = np.sum(haplotypes < cuts[j], axis=0)
    return counts.T


SHAPES = (lambda z: z, np.square, lambda z: np.sin(2 * z), np.abs, np.sign)


def unit_variance(z: np.ndarray) -> np.ndarray:
    return (z - z.mean(axis=0)) / z.std(axis=0).clip(1e-12)


def linear(z: np.ndarray, rng: Rng) -> np.ndarray:
    """The sum of the columns, with random signs."""
    return z @ rng.choice([-1.0, 1.0], z.shape[1])


def _shaped(z: np.ndarray, rng: Rng, first: int = 0) -> np.ndarray:
    shapes = SHAPES[first:]
    terms = [shapes[j % len(shapes)](column) for j, column in enumerate(z.T)]
    return linear(unit_variance(np.column_stack(terms)), rng)


def _products(z: np.ndarray, rng: Rng, order: int = 2) -> np.ndarray:
    return linear(z.reshape(len(z), -1, order).prod(axis=2), rng)


def _mixed(z: np.ndarray, rng: Rng) -> np.ndarray:
    curves = _shaped(z[:, 8:16], rng, first=1)
    return 0.25 * linear(z[:, :8], rng) + 0.35 * curves + 0.5 * _products(z[:, 16:], rng)


def _steps(z: np.ndarray, rng: Rng) -> np.ndarray:
    return 0.25 * linear(unit_variance(1.0 * (z > rng.uniform(-1.3, 1.3, z.shape[1]))), rng)


def _two_sums(z: np.ndarray, rng: Rng) -> np.ndarray:
    u, v = (unit_variance(linear(half, rng)) for half in np.split(z, 2, axis=1))
    return u * v + np.abs(u)


def _normal(mean: np.ndarray, rng: Rng) -> np.ndarray:
    return mean + rng.standard_normal(len(mean))


def _student(mean: np.ndarray, rng: Rng) -> np.ndarray:
    return mean + rng.standard_t(2, len(mean))


def _bernoulli(log_odds: np.ndarray, rng: Rng) -> np.ndarray:
    return 1.0 * (log_odds + rng.logistic(size=len(log_odds)) > 0)


@dataclass(frozen=True)
class Design:
    n: int
    p: int
    signals: int
    mean: Response  # of the signal columns
    noise: Response = _normal
    features: Callable[[int, int, Rng], tuple[np.ndarray, np.ndarray]] = autoregressive

    def sample(self, rng: Rng) -> Sample:
        x, covariance = self.features(self.n, self.p, rng)
        columns = rng.choice(self.p, self.signals, replace=False)
        y = self.noise(self.mean(x[:, columns], rng), rng)
        return Sample(x, y, np.isin(np.arange(self.p), columns), covariance)


def _linear(amplitude: float, offset: float = 0) -> Response:
    return lambda z, rng: offset + amplitude * linear(z, rng)


def factor_design(amplitude: float, unit_norm: bool = True) -> Design:
    """The simulation of Gyawali et al."""
    features = unit_norm_factors if unit_norm else three_factors
    return Design(1000, 500, 25, _linear(amplitude), features=features)


DESIGNS = {
    "weak": Design(500, 200, 30, _linear(0.16)),
    "logistic": Design(600, 200, 20, _linear(0.42), _bernoulli),
    "cubic": Design(200, 100, 10, lambda z, rng: (3.5 * linear(z, rng)) ** 3 / 2),
    "additive": Design(600, 100, 20, lambda z, rng: 0.3 * _shaped(z, rng)),
    "pairs": Design(1000, 100, 20, lambda z, rng: 0.6 * _products(z, rng)),
    "mixed": Design(800, 200, 24, _mixed),
    "factor": factor_design(10),
    "wide": Design(150, 800, 12, _linear(0.8)),
    "few": Design(300, 100, 3, _linear(1.0)),
    "triples": Design(1500, 60, 12, lambda z, rng: 0.8 * _products(z, rng, 3)),
    "heavy": Design(500, 150, 20, _linear(0.35), _student),
    "thresholds": Design(700, 150, 20, _steps),
    "unbalanced": Design(1200, 150, 15, _linear(0.5, -3.5), _bernoulli),
    "ridge": Design(600, 100, 12, lambda z, rng: 0.8 * np.abs(linear(z, rng))),
    "two_sums": Design(600, 120, 16, _two_sums),
    "one": Design(300, 100, 1, _linear(0.3)),
    "two": Design(300, 100, 2, _linear(0.3)),
    "dense": Design(500, 200, 100, _linear(0.1)),
    "noise": Design(400, 100, 0, _linear(0)),
}


def simulate(design: str, replicate: int) -> Sample:
    return DESIGNS[design].sample(stream(replicate, "design", design))


def power_and_fdp(selected: np.ndarray, signals: np.ndarray) -> tuple[float, float]:
    found = int((selected & signals).sum())
    return found / max(1, signals.sum()), (selected.sum() - found) / max(1, selected.sum())


def mean_jaccard(selections: list[set]) -> float:
    """Over all pairs. Two empty selections agree."""
    pairs = [(a, b) for i, a in enumerate(selections) for b in selections[:i]]
    return float(np.mean([len(a & b) / len(a | b) if a | b else 1.0 for a, b in pairs]))
