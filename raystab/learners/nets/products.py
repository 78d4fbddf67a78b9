"""Batched products of small matrices."""

import numpy as np
import torch
from torch import Tensor


def matmul(a: Tensor, b: Tensor, out: Tensor | None = None) -> Tensor:
    """On a CPU, NumPy's OpenBLAS has kernels for small matrices that torch's MKL lacks."""
    if not a.is_cpu:
        return torch.matmul(a, b, out=out)
    with np.errstate(all="ignore"):  # a setting that diverges shows it by its loss
        return torch.from_numpy(
            np.matmul(a.numpy(), b.numpy(), out=None if out is None else out.numpy())
        )
