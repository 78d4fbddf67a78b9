"""Independent random streams from one seed."""

import hashlib

import numpy as np


def substream_seed(seed: int, *purpose: object) -> int:
    """A seed for one purpose. Hashing keeps it apart from any stream that made the user's data."""
    label = "/".join(map(str, ("raystab", seed, *purpose)))
    return int.from_bytes(hashlib.sha256(label.encode()).digest()[:7])


def stream(seed: int, *purpose: object) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(substream_seed(seed, *purpose)))
