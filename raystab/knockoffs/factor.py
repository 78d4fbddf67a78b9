"""Knockoffs from a model with a few hidden causes: linear factors, or DeepLINK's autoencoder."""

from dataclasses import dataclass

import numpy as np

from raystab.knockoffs.covariance import principal_loadings


@dataclass(frozen=True)
class FactorSampler:
    """X = F L' + E. Draw f given x; then each copy is L f + Psi^(1/2) eps."""

    copies: int
    loadings: np.ndarray  # L, (p, r)
    own: np.ndarray  # the diagonal of Psi

    @classmethod
    def fit(cls, z: np.ndarray, rank: int, copies: int) -> "FactorSampler":
        """Factor analysis of centred columns by EM, from the principal components."""
        variance = np.mean(z * z, axis=0)
        loadings = principal_loadings(z, rank)
        model = cls(copies, loadings, (variance - np.sum(loadings**2, axis=1)).clip(0.01))
        for _ in range(10):
            means, spread = model._posterior(z)
            cross = z.T @ means / len(z)
            loadings = cross @ np.linalg.inv(means.T @ means / len(z) + spread)
            model = cls(copies, loadings, (variance - np.sum(loadings * cross, axis=1)).clip(1e-3))
        return model

    def _posterior(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaled = self.loadings / self.own[:, None]
        spread = np.linalg.inv(np.eye(scaled.shape[1]) + self.loadings.T @ scaled)
        return z @ scaled @ spread, spread

    def sample(self, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        means, spread = self._posterior(z)
        factors = means + rng.standard_normal(means.shape) @ np.linalg.cholesky(spread).T
        noise = rng.standard_normal((self.copies, *z.shape))
        return factors @ self.loadings.T + noise * np.sqrt(self.own)


@dataclass(frozen=True)
class AutoencoderSampler:
    """p -> r -> p with an ELU. A copy is the reconstruction plus noise of one pooled variance."""

    copies: int
    reconstruction: np.ndarray

    @classmethod
    def fit(cls, z: np.ndarray, rank: int, copies: int) -> "AutoencoderSampler":
        import torch

        x = torch.tensor(z, dtype=torch.float32)
        # The start is the principal components, shifted onto the linear part of the ELU.
        loadings = torch.tensor(principal_loadings(z, rank), dtype=torch.float32)
        shift = torch.full((loadings.shape[1],), 2.0)
        weights = [loadings / loadings.square().sum(0), shift, loadings.T, -shift @ loadings.T]
        encoder, inner, decoder, outer = weights = [w.clone().requires_grad_() for w in weights]
        optimiser = torch.optim.Adam(
            [{"params": [encoder], "lr": 0.02 / z.shape[1]}, {"params": weights[1:]}], lr=0.005
        )
        for _ in range(200):
            optimiser.zero_grad()
            fitted = torch.nn.functional.elu(x @ encoder + inner) @ decoder + outer
            (fitted - x).square().mean().backward()
            optimiser.step()
        return cls(copies, fitted.detach().double().numpy())

    def sample(self, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        spread = np.std(z - self.reconstruction)
        return self.reconstruction + spread * rng.standard_normal((self.copies, *z.shape))
