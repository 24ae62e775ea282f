"""Sign bits: one bit for each value of a vector, which tell cheaply whether a row may be near.

This is RaBitQ (Gao and Long, 2024). A vector is centred and randomly rotated, which gives r. With
the query treated alike, q·r is about `gain` × (q · the signs of r), where gain = |r|² / Σ|r_i|.
The rotation makes the error of that estimate random, with a known spread, whatever the data.

Each row's bits, its gain, and its own term |r|² / 2 are stored twice. The walk reads one row at a
time from `LINES`, and the scan reads `BLOCK` rows side by side from `BLOCKS`.
"""

import math

import numpy as np

from nearword.index.arrays import Array, Floats, norms
from nearword.index.search import codes

LINES = "sign-lines.u8"
BLOCKS = "sign-blocks.u8"
ROTATION = "sign-rotation.f32"
"""The centre, and then the random factors, 1 or -1, of each stage of the rotation."""

BLOCK = 64
_FACTOR_BYTES = 8  # the gain and the own term, as float32
_MAX_DIMENSION = 8192  # beyond it, the scan's 16-bit sums get too coarse


def are_useful(dimension: int) -> bool:
    """A code that fits one cache line is read as fast as the signs would be."""
    return codes.width(dimension) > codes.CACHE_LINE and dimension <= _MAX_DIMENSION


def bits(dimension: int) -> int:
    return -(-dimension // 64) * 64


def row_bytes(dimension: int) -> int:
    return bits(dimension) // 8 + _FACTOR_BYTES


def line_bytes(dimension: int) -> int:
    """Padded, so that a row lies in as few cache lines as it can."""
    size = row_bytes(dimension)
    return min(1 << (size - 1).bit_length(), -(-size // codes.CACHE_LINE) * codes.CACHE_LINE)


def stages(dimension: int) -> int:
    """Each stage mixes values in pairs. Half of them reach every value; the rest even that out."""
    return 2 * math.ceil(math.log2(bits(dimension)))


def rotation(unit: Floats, rng: np.random.Generator) -> Floats:
    dimension = unit.shape[1]
    table: Floats = rng.choice([-1, 1], (1 + stages(dimension), bits(dimension))).astype(np.float32)
    table[0] = np.pad(unit.mean(axis=0, dtype=np.float64), (0, bits(dimension) - dimension))
    return table


def encode(rotated: Floats) -> tuple[Array, Array]:
    """The lines and the blocks of rotated rows. The last block is filled up with zeros."""
    count, width = rotated.shape
    squares = norms(rotated) ** 2
    gains = squares / np.maximum(np.abs(rotated).sum(axis=1), 1e-30)
    factors = np.stack([gains, squares / 2], axis=1).astype("<f4")
    packed = np.packbits(rotated > 0, axis=1, bitorder="little")
    lines = np.zeros((count, line_bytes(width)), np.uint8)
    lines[:, : row_bytes(width)] = np.hstack([packed, factors.view(np.uint8)])

    def side_by_side(table: Array) -> Array:
        blocks = np.pad(table, ((0, -count % BLOCK), (0, 0))).reshape(-1, BLOCK, table.shape[1])
        return blocks.transpose(0, 2, 1).reshape(len(blocks), -1).copy().view(np.uint8)

    return lines, np.hstack([side_by_side(packed), side_by_side(factors)])


def scan_visits(size: int, dimension: int) -> int:
    """How many visits of a walk take as long as a scan of the signs. Both wait for memory."""
    return size * row_bytes(dimension) // (4 * (line_bytes(dimension) + 32))
