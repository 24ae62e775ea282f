"""Names for the array types, and the small operations that several modules share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Rows = NDArray[np.integer[Any]]


def norms(vectors: Floats) -> Floats:
    """The length of each row."""
    lengths: Floats = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return lengths


def normalised(vectors: Floats) -> Floats:
    """Each row at length 1. A zero row stays zero."""
    return vectors / np.maximum(norms(vectors), np.finfo(vectors.dtype).tiny)[:, None]
