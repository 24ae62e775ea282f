"""8-bit codes of the unit vectors: a quarter of their size, and a bound on what that loses.

Each dimension's range is cut into 255 steps, so a vector is about centre + step × code. A row of
codes fills whole cache lines, and ends in a float32: half the squared length of step × code.
"""

import numpy as np

from nearword.index.arrays import Array, Floats, norms

SMALL_VOCABULARY = 5000
"""Up to this many words get no codes: numpy scans them quickly, and loading numba takes 0.4 s."""

CACHE_LINE = 64
# Each code ends in a float32: the part of its distance that does not depend on the query.
_OWN_TERM_BYTES = 4


def width(dimension: int) -> int:
    """The bytes in one row of codes."""
    return -(-(dimension + _OWN_TERM_BYTES) // CACHE_LINE) * CACHE_LINE


def scales(unit: Floats) -> Floats:
    """Two rows: the centre of each dimension, and its step.

    They span the extremes. Clipping the outliers would give finer steps, but outliers are often the
    commonest words.
    """
    low, high = unit.min(axis=0), unit.max(axis=0)
    return np.stack([(low + high) / 2, np.maximum((high - low) / 254, 1e-12)])


def encode(unit: Floats, scales: Floats) -> tuple[Array, float]:
    """The rows of codes, and the furthest that any vector lies from its code."""
    centre, steps = scales
    offsets = unit - centre
    levels = np.rint(offsets / steps).clip(-127, 127)
    codes = np.zeros((len(unit), width(len(steps))), np.int8)
    codes[:, : len(steps)] = levels
    levels *= steps
    codes.view(np.float32)[:, -1] = norms(levels) ** 2 / 2
    return codes, float(norms(offsets - levels).max())
