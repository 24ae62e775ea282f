"""Adds the sign bits to a version."""

from statistics import NormalDist

import numpy as np

from nearword.index.arrays import Array, Floats
from nearword.index.parallel import ordered_map
from nearword.index.search import graph, kernels, signs
from nearword.index.search.kernels.compiling import compiled
from nearword.index_builder.writer import Writer

FILES = signs.LINES, signs.BLOCKS, signs.ROTATION
_ROWS_AT_ONCE = 16 * signs.BLOCK


def add_signs(writer: Writer, goal: float) -> graph.SignScan | None:
    """Gives the settings of their scan, or None at a dimension where they would not help."""
    unit, (size, dimension) = writer.unit, writer.unit.shape
    if not signs.are_useful(dimension):
        return None
    rotation = signs.rotation(unit, np.random.default_rng(0))
    rotate = compiled(kernels.rotate, rotation, unit, rotation, rotation[0])

    def encode(start: int) -> tuple[Array, Array]:
        rows = unit[start : start + _ROWS_AT_ONCE]
        rotated: Floats = np.empty((len(rows), rotation.shape[1]), np.float32)
        rotate(rotation, rows, rotated, np.empty_like(rotated[0]))
        return signs.encode(rotated)

    for lines, blocks in ordered_map(encode, range(0, size, _ROWS_AT_ONCE)):
        writer.append(signs.LINES, lines)
        writer.append(signs.BLOCKS, blocks)
    writer.append(signs.ROTATION, rotation)
    # Even a row that only just belongs in a ranking is then missed half as often as is allowed.
    z = NormalDist().inv_cdf(1 - (1 - goal) / 2)
    return graph.SignScan(round(z, 2), signs.scan_visits(size, dimension))
