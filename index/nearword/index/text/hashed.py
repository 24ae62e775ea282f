"""A fixed direction for each unknown word. Users store these, so they must never change."""

from collections.abc import Sequence
from hashlib import shake_128

import numpy as np

from nearword.index.arrays import Floats, normalised
from nearword.index.text.tokeniser import identity


def directions(words: Sequence[str], dimension: int) -> Floats:
    """A unit vector for each word. Those of different words are all but perpendicular."""
    digests = [shake_128(identity(word).encode()).digest(2 * dimension) for word in words]
    numbers = np.frombuffer(b"".join(digests), "<i2").reshape(-1, dimension)
    # The half makes the range symmetric, and no number zero.
    return normalised(numbers.astype(np.float32) + 0.5)
