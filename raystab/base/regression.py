"""A quick sparse linear fit, for when only its residual matters."""

import numpy as np
from scipy import linalg

MOST_CHOSEN = 40


def forward_fit(x: np.ndarray, y: np.ndarray, given: np.ndarray) -> tuple[list[int], np.ndarray]:
    """Forward selection among the rows of x (I, n) for y (C, n), while the gain is beyond chance.

    Gives the rows chosen, and the slopes on `given` followed by them.
    """
    n, basis = x.shape[1], linalg.orth(given.T, 1e-5).T.astype(x.dtype)
    left = (y - y @ basis.T @ basis).astype(x.dtype)
    norms = np.einsum("in,in->i", x, x)
    free = norms - np.sum((x @ basis.T) ** 2, axis=1)
    fits, chosen = x @ left.T, []
    for _ in range(min(MOST_CHOSEN, n // 8)):
        gain = np.sum(fits**2, axis=1) / np.where(free > 1e-3 * norms + 1e-9, free, np.inf)
        best = int(gain.argmax())
        if gain[best] <= (len(y) + 2 * np.log(len(x))) * np.mean(left**2) + 1e-9:
            break
        new = x[best] - basis @ x[best] @ basis
        new /= np.linalg.norm(new)
        along, slopes = x @ new, left @ new
        left, fits = left - np.outer(slopes, new), fits - np.outer(along, slopes)
        basis, free = np.vstack([basis, new]), free - along**2
        chosen.append(best)
    design = np.vstack([given, x[chosen]]).astype(float)
    return chosen, np.linalg.lstsq(design.T, y.T, rcond=1e-5)[0].T
