"""What a wide table keeps of each block. Genotypes, counts and gaps compress several times."""

import pickle
from dataclasses import dataclass
from typing import Generic, TypeVar, cast

import numpy as np
import pyarrow as pa

T = TypeVar("T")


@dataclass(frozen=True)
class Packed(Generic[T]):
    """The bytes are an array, which the workers of a node share."""

    content: T | np.ndarray
    size: int = 0  # of the pickle, if `content` is that, compressed

    @classmethod
    def of(cls, thing: T) -> "Packed[T]":
        """As it is, unless compression would halve it."""
        plain = pickle.dumps(thing, protocol=5)
        small = np.frombuffer(pa.compress(plain, "zstd", asbytes=True), np.uint8)
        return cls(small, len(plain)) if 2 * len(small) < len(plain) else cls(thing)

    def opened(self) -> T:
        if not self.size:
            return cast(T, self.content)
        return pickle.loads(pa.decompress(self.content, self.size, "zstd"))
