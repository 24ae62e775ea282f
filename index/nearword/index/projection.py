"""Lays vectors out in two dimensions, for plots and maps."""

import numpy as np

from nearword.index.arrays import Floats


def plane(vectors: Floats) -> Floats:
    """The first two SVD components of the centred vectors."""
    left, sizes, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    points = np.pad((left * sizes)[:, :2], ((0, 0), (0, max(0, 2 - len(sizes)))))
    return points
